"""What the model's errors say: how wide its intervals are, and which apps and categories it misjudges."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from models.events.sequences import Integers
from models.ranking.apps import SIGNIFICANCE, Ratings
from models.ranking.features import Flags, Floats
from models.ranking.model import SizeCurve

_Z = float(stats.norm.isf(SIGNIFICANCE / 2))
_APPS_PER_SIZE = 150
_MOST_SIZES = 5


class CategoryErrors(NamedTuple):
    """How many of a category's judged apps the model misjudges in one direction, against all other categories."""

    category: str
    verdict: str
    apps: int
    misjudged: int
    share: float
    share_elsewhere: float
    p_value: float


def margins(residuals: Floats, ratings: Ratings, devices: Integers) -> SizeCurve:
    """Intervals for the like rate that an app's ratings would settle at, by the app's size.

    They use every app with two ratings or more, as those that pass the proportion test are the easy ones.
    """
    apps = np.flatnonzero(ratings.total >= 2)
    apps = apps[np.argsort(devices[apps], kind="stable")]
    like_rate = ratings.like_rate[apps]
    # A like rate from few ratings is noisy itself, and that part of a residual is no error of the model's.
    errors = residuals[apps] ** 2 - like_rate * (1 - like_rate) / (ratings.total[apps] - 1)
    sizes = np.array_split(np.arange(len(apps)), np.clip(len(apps) // _APPS_PER_SIZE, 1, _MOST_SIZES))
    # The difference can come out near zero by luck, so it counts as no less than its own standard error.
    variances = [max(errors[size].mean(), stats.sem(errors[size])) for size in sizes]
    return SizeCurve(np.array([np.median(devices[apps[size]]) for size in sizes]), _Z * np.sqrt(variances))


def misjudged(residuals: Floats, judged: Flags) -> dict[str, Flags]:
    """The judged apps whose error differs significantly from the average error."""
    distance, limit = residuals - residuals[judged].mean(), _Z * residuals[judged].std()
    return {"overpredicted": judged & (distance > limit), "underpredicted": judged & (distance < -limit)}


def by_category(verdicts: dict[str, Flags], judged: Flags, categories: list[str]) -> list[CategoryErrors]:
    """Most significant first. The test is Fisher's, since the paper's chi-squared fails on small categories."""
    names, codes = np.unique(np.array(categories, object)[judged], return_inverse=True)
    if len(names) < 2:
        return []
    rows = []
    for verdict, flags in verdicts.items():
        tallies = zip(names, np.bincount(codes), np.bincount(codes[flags[judged]], minlength=len(names)), strict=True)
        for name, apps, wrong in tallies:
            others, wrong_elsewhere = judged.sum() - apps, flags.sum() - wrong
            test = stats.fisher_exact([[wrong, apps - wrong], [wrong_elsewhere, others - wrong_elsewhere]])
            rows.append(
                CategoryErrors(
                    name, verdict, int(apps), int(wrong), wrong / apps, wrong_elsewhere / others, test.pvalue
                )
            )
    return sorted(rows, key=lambda row: row.p_value)
