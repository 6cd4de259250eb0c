"""The choices behind a fit. The command line imports them, so this module imports nothing heavy."""

from dataclasses import dataclass
from enum import StrEnum


class FeatureSet(StrEnum):
    UNIT = "unit"
    SEQUENCE_2 = "sequence-2"
    SEQUENCE_3 = "sequence-3"
    SEQUENCE_4 = "sequence-4"
    SEQUENCE_5 = "sequence-5"
    TIMED = "timed"
    COMBINED = "combined"


class Learner(StrEnum):
    """The easiest to explain comes first."""

    LASSO = "lasso"
    RIDGE = "ridge"
    BOOSTED = "boosted"
    FOREST = "forest"


class Metric(StrEnum):
    TAU = "tau"
    MAP = "map"


class Weighting(StrEnum):
    NONE = "none"  # Every rated app counts once.
    FILTERED = "filtered"  # Only apps that pass the proportion test count.
    LOGISTIC = "logistic"  # Those apps, each by the inverse of its chance to pass.
    BOOSTED = "boosted"


@dataclass(frozen=True)
class Recipe:
    features: FeatureSet = FeatureSet.COMBINED
    learner: Learner = Learner.LASSO
    weighting: Weighting = Weighting.LOGISTIC
    tune: Metric = Metric.TAU
    select: bool = True
    normalise: bool = True
    size_apart: bool = True

    def __str__(self) -> str:
        parts = [f"{self.learner} on {self.features}", f"weighting {self.weighting}"]
        return ", ".join(parts + ["size apart"] * self.size_apart + ["not normalised"] * (not self.normalise))
