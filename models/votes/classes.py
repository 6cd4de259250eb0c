"""The five vote classes, and what a young count says about the final one."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.reviews.review import FINAL_VOTES_AGE_US, Voted
from models.time import DAY_US, HOUR_US

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The most votes in each class but the last.
CLASS_EDGES = (0, 5, 25, 100)
CLASS_NAMES = ("0", "1-5", "6-25", "26-100", "over 100")
CLASS_COUNT = len(CLASS_NAMES)
PROMINENT_CLASS = CLASS_COUNT - 1

# Google Play lists a review for 7 days, so a daily poll reads its last count after day 6. One day is spare.
SETTLED_AGE_US = 5 * DAY_US
PROVISIONAL_WEIGHT = 0.5

# A grid of final counts, for the Bayesian update. Within a class, their prior is a power law.
_TOTALS = np.array([0, 1, 2, 3, 5, 7, 11, 17, 25, 33, 48, 70, 100, 140, 220, 400, 800, 2_000, 6_000, 20_000.0])
_TOTAL_CLASSES = np.searchsorted(CLASS_EDGES, _TOTALS)
_TOTAL_SHARES = np.diff(_TOTALS, prepend=-1) / np.maximum(_TOTALS, 1) ** np.where(CLASS_EDGES[-1] < _TOTALS, 2.4, 1.6)
_TOTAL_SHARES /= np.bincount(_TOTAL_CLASSES, _TOTAL_SHARES)[_TOTAL_CLASSES]
CLASS_MEANS: list[float] = np.bincount(_TOTAL_CLASSES, _TOTAL_SHARES * _TOTALS).tolist()
# The shape of an early count's negative-binomial likelihood. It is overdispersed, as reviews differ in pace.
_PACE_SHAPE = 3.0


def class_of(votes: float) -> int:
    """
    >>> [class_of(votes) for votes in (0, 1, 5, 6, 25, 26, 100, 101)]
    [0, 1, 1, 2, 2, 3, 3, 4]
    """
    return bisect_left(CLASS_EDGES, votes)


def classes_of(votes: NDArray[np.number]) -> NDArray[np.intp]:
    return np.searchsorted(CLASS_EDGES, votes)


def shares(tallies: Floats) -> Floats:
    """Each row's votes for the classes, as chances."""
    return np.asarray(tallies / tallies.sum(axis=1, keepdims=True))


def gathered_share(age_us: int) -> float:
    """The share of its final votes that a review typically has at this age. The curve is assumed, not fitted.

    >>> [round(gathered_share(days * DAY_US), 2) for days in (1, 7, 30)]
    [0.43, 0.7, 1.0]
    """
    return float(min(max(age_us, HOUR_US) / FINAL_VOTES_AGE_US, 1) ** 0.25)


def training_label(voted: Voted) -> tuple[float, float] | None:
    """The votes to learn from a count, and their weight.

    A review's first count after `SETTLED_AGE_US` is projected to day 30 and has part of the weight. The final count
    has the rest.
    """
    had_provisional = (
        voted.replaces is not None and voted.replaces.observed_at_us - voted.review.posted_at_us >= SETTLED_AGE_US
    )
    if voted.is_final:
        return voted.count.votes, 1 - PROVISIONAL_WEIGHT * had_provisional
    if had_provisional or voted.age_us < SETTLED_AGE_US:
        return None
    return voted.count.votes / gathered_share(voted.age_us), PROVISIONAL_WEIGHT


def given_early_votes(chances: Sequence[float], votes: int, age_us: int) -> tuple[list[float], float]:
    """Update the classes' chances by Bayes' rule with a young count, and give the expected final count."""
    totals = np.maximum(_TOTALS, votes)
    means = np.maximum(_TOTALS, 1e-9) * gathered_share(age_us)
    log_fits = votes * np.log(means / (means + _PACE_SHAPE)) - _PACE_SHAPE * np.log1p(means / _PACE_SHAPE)
    log_fits[class_of(votes) > _TOTAL_CLASSES] = -np.inf
    weights = np.exp(log_fits - log_fits.max()) * _TOTAL_SHARES * np.maximum(chances, 1e-6)[_TOTAL_CLASSES]
    weights /= weights.sum()
    return np.bincount(_TOTAL_CLASSES, weights).tolist(), float(weights @ totals)
