"""How good a set of forecasts is, on both tasks, with bootstrap intervals."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from models.votes.classes import CLASS_COUNT, PROMINENT_CLASS, Floats, Mask
from models.votes.prediction import Decisions
from models.votes.scores import confusion, mcc

_RESAMPLES = 200
_CALIBRATION_BINS = 10
_TOP_SHARE = 0.05


class Forecasts(NamedTuple):
    chances: Floats
    vote_classes: NDArray[np.intp]
    prominent: Mask

    @classmethod
    def decide(cls, chances: Floats, decisions: Decisions) -> Self:
        rows = chances.tolist()
        return cls(chances, np.array([*map(decisions.vote_class, rows)]), np.array([*map(decisions.prominent, rows)]))


class Estimate(Struct, frozen=True):
    """A value and its 95% interval. All are NaN where it is undefined, as when no review is prominent."""

    value: float
    low: float
    high: float


@dataclass
class GainCurve:
    """Reviews by falling score, with equal scores in one step. Sorted once for all resamples."""

    steps: NDArray[np.intp]
    hits: Mask

    @classmethod
    def of(cls, scores: Floats, hits: Mask) -> Self:
        return cls(np.unique(-scores, return_inverse=True)[1], hits)

    def curve(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """How many reviews have been read after each step, and how many hits found."""
        found = self.hits if weights is None else self.hits * weights
        return np.bincount(self.steps, weights).cumsum(dtype=float), np.bincount(self.steps, found).cumsum(dtype=float)

    def average_precision(self, weights: Floats) -> float:
        read, found = self.curve(weights)
        return float(np.diff(found, prepend=0) @ (found / np.maximum(read, 1)) / found[-1])

    def found_in_top(self, weights: Floats) -> float:
        read, found = self.curve(weights)
        return float(np.interp(_TOP_SHARE * read[-1], np.append(0, read), np.append(0, found)) / found[-1])


class Evaluator:
    def __init__(self, forecasts: Forecasts, classes: NDArray[np.intp]) -> None:
        self._forecasts, self._classes, self._prominent = forecasts, classes, classes == PROMINENT_CLASS
        chances = forecasts.chances
        self._rankings = [GainCurve.of(chances[:, each], classes == each) for each in range(CLASS_COUNT)]
        self._likeliest = np.argsort(-chances, axis=1, kind="stable")[:, :2]
        self._confidence = chances.max(axis=1)

    def figures(self, resamples: int = _RESAMPLES) -> dict[str, Estimate]:
        count, random = len(self._classes), np.random.default_rng(0)
        values = self.measure(np.ones(count))
        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(resamples))
        samples = np.array([list(self.measure(draw.astype(float)).values()) for draw in draws])
        return {
            name: Estimate(value, *_interval(column))
            for (name, value), column in zip(values.items(), samples.T, strict=True)
        }

    def measure(self, weights: Floats) -> dict[str, float]:
        """`weights` says how often each review counts."""
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = self._five_class(weights) | self._binary(weights)
        return {name: float(value) if np.isfinite(value) else np.nan for name, value in figures.items()}

    def _five_class(self, weights: Floats) -> dict[str, float]:
        matrix = confusion(self._classes, self._forecasts.vote_classes, CLASS_COUNT, weights)
        right = self._likeliest == self._classes[:, None]
        return {
            "five_class_accuracy": matrix.trace() / matrix.sum(),
            "five_class_macro_f1": np.nanmean(_f1(matrix)),
            "five_class_mcc": float(mcc(matrix)),
            "five_class_top_2_accuracy": weights @ right.any(axis=1) / weights.sum(),
            "five_class_average_precision": np.nanmean([rank.average_precision(weights) for rank in self._rankings]),
            "five_class_calibration_error": _calibration_error(self._confidence, right[:, 0], weights),
        }

    def _binary(self, weights: Floats) -> dict[str, float]:
        matrix = confusion(self._prominent.astype(np.intp), self._forecasts.prominent.astype(np.intp), 2, weights)
        chances, ranking = self._forecasts.chances[:, PROMINENT_CLASS], self._rankings[PROMINENT_CLASS]
        return {
            "binary_accuracy": matrix.trace() / matrix.sum(),
            "binary_f1": _f1(matrix)[1],
            "binary_mcc": float(mcc(matrix)),
            "binary_average_precision": ranking.average_precision(weights),
            "binary_found_in_top_5_percent": ranking.found_in_top(weights),
            "binary_calibration_error": _calibration_error(chances, self._prominent, weights),
            "binary_predicted_over_actual": (weights @ chances) / (weights @ self._prominent),
        }


def _f1(matrix: Floats) -> Floats:
    return np.asarray(2 * matrix.diagonal() / (matrix.sum(axis=0) + matrix.sum(axis=1)))


def _calibration_error(chances: Floats, outcomes: Mask, weights: Floats) -> float:
    """Expected calibration error: the mean gap between chance and outcome, over bins of equal width."""
    bins = np.minimum(chances * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
    return float(np.abs(np.bincount(bins, weights * (chances - outcomes))).sum() / weights.sum())


def _interval(samples: Floats) -> list[float]:
    defined = samples[~np.isnan(samples)]
    return list(np.quantile(defined, [0.025, 0.975]).tolist()) if len(defined) else [np.nan, np.nan]
