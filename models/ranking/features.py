"""From pattern counts to the numbers that a model sees."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from models.events.sequences import ACTIONS, ACTIONS_PER_DEVICE, DEVICES, PATTERN_INDEX, Integers

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

# Shrinkage: each app is averaged with this many typical devices, so that the luck of a few does not pass for quality.
PRIOR_DEVICES = 20
CLIP_DEVIATIONS = 3


def feature_values(counts: Integers, names: Sequence[str]) -> Floats:
    """The paper's features, from a table of apps by PATTERNS in which every app has a device."""
    devices = counts[:, PATTERN_INDEX["S"]]
    whole = {
        DEVICES: devices,
        ACTIONS_PER_DEVICE: sum(counts[:, PATTERN_INDEX[action]] for action in ACTIONS) / devices,
    }
    values = np.empty((len(counts), len(names)), np.float32)
    np.divide(counts.take([PATTERN_INDEX.get(name, 0) for name in names], axis=1), devices[:, np.newaxis], out=values)
    for column, name in enumerate(names):
        if name in whole:
            values[:, column] = whole[name]
    return values


class Scaling(Struct, frozen=True):
    """Standardises features. If `normalised`, it also shrinks rates, takes the log of devices and clips outliers."""

    names: tuple[str, ...]
    normalised: bool
    typical: Floats
    centre: Floats
    spread: Floats

    def __post_init__(self) -> None:
        if not set(self.names) <= {DEVICES, ACTIONS_PER_DEVICE, *PATTERN_INDEX}:
            raise ValueError("a feature is unknown")
        if not len(self.names) == len(self.typical) == len(self.centre) == len(self.spread) or self.spread.min() <= 0:
            raise ValueError("each feature needs a typical value, a centre and a positive spread")

    @classmethod
    def fit(cls, counts: Integers, names: Sequence[str], normalised: bool = True) -> Self:
        names = tuple(dict.fromkeys(names))
        typical = feature_values(counts, names).mean(axis=0, dtype=np.float64)
        values = cls(names, normalised, typical, np.zeros(len(names)), np.ones(len(names)))._values(counts)
        spread = values.std(axis=0, dtype=np.float64)
        return cls(names, normalised, typical, values.mean(axis=0, dtype=np.float64), np.where(spread > 0, spread, 1))

    def __call__(self, counts: Integers) -> Floats:
        # Single precision, because that is what the trees' thresholds were chosen on.
        scores = ((self._values(counts) - self.centre) / self.spread).astype(np.float32)
        return scores.clip(-CLIP_DEVIATIONS, CLIP_DEVIATIONS) if self.normalised else scores

    def only(self, columns: Integers) -> Self:
        names = tuple(self.names[column] for column in columns)
        return type(self)(names, self.normalised, self.typical[columns], self.centre[columns], self.spread[columns])

    def _values(self, counts: Integers) -> Floats:
        values = feature_values(counts, self.names)
        if self.normalised:
            devices = counts[:, [PATTERN_INDEX["S"]]]
            values += (self.typical - values) * (PRIOR_DEVICES / (devices + PRIOR_DEVICES))
            values[:, [name == DEVICES for name in self.names]] = np.log(devices)
        return values
