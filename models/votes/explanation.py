"""Why a review got its prediction."""

import numpy as np
from msgspec import Struct

from models.votes.classes import PROMINENT_CLASS
from models.votes.head import Head
from models.votes.memory import VoteMemory
from models.votes.neighbours import SimilarReview
from models.votes.prediction import Prediction

_SIMILAR_REVIEWS = 5
_NOTABLE_FACTOR = 1.2


class Driver(Struct, frozen=True):
    name: str
    factor: float
    sentence: str


class Explanation(Struct, frozen=True):
    p_prominent: float
    # Strongest first.
    drivers: list[Driver]
    # Whether final counts have tested any of this app's predictions.
    validated: bool
    similar: list[SimilarReview]


def explain(head: Head, memory: VoteMemory, prediction: Prediction) -> Explanation:
    factors = head.drivers(np.frombuffer(prediction.inputs, np.float16).astype(np.float64))
    forecast, uncalibrated = (max(p[PROMINENT_CLASS], 1e-9) for p in (prediction.forecast, prediction.uncalibrated))
    factors["how the app's earlier predictions turned out"] = forecast / uncalibrated
    if prediction.early_votes:
        factors[f"its early count of {prediction.early_votes:,}"] = prediction.p_prominent / forecast
    drivers = [_driver(name, factor) for name, factor in factors.items() if _strength(factor) >= _NOTABLE_FACTOR]
    drivers.sort(key=lambda driver: -_strength(driver.factor))
    similar = memory.neighbours.most_similar(prediction, _SIMILAR_REVIEWS)
    return Explanation(prediction.p_prominent, drivers, bool(memory.accuracy()), similar)


def _strength(factor: float) -> float:
    return max(factor, 1 / max(factor, 1e-9))


def _driver(name: str, factor: float) -> Driver:
    """
    >>> _driver("its length", 0.25).sentence
    '4.0 times less likely because of its length'
    """
    direction = "more" if factor > 1 else "less"
    return Driver(name, factor, f"{_strength(factor):,.1f} times {direction} likely because of {name}")
