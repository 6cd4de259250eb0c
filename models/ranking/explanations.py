"""Which patterns a model's ranking rests on."""

from typing import NamedTuple

import numpy as np

from models.events.sequences import Integers
from models.ranking.features import Floats
from models.ranking.metrics import correlations
from models.ranking.model import LikeRateModel


class Influence(NamedTuple):
    pattern: str
    # +1 if more of the pattern raises an app's quality in the model, and -1 if it lowers it.
    sign: int
    # Its share of all the movement in the model's predictions.
    importance: float
    # The pattern alone against the observed like rate.
    pearson_r: float
    p_value: float


def influences(model: LikeRateModel, counts: Integers, like_rate: Floats) -> list[Influence]:
    """The patterns that move these apps' predictions, the most important first."""
    features, moves = model.scaling(counts), model.contributions(counts)
    moves = moves - moves.mean(axis=0)
    movement, signs = np.abs(moves).mean(axis=0), np.where((moves * features).sum(axis=0) < 0, -1, 1)
    r, p_value = correlations(features, like_rate)
    return [
        Influence(model.scaling.names[i], int(signs[i]), movement[i] / movement.sum(), r[i], p_value[i])
        for i in np.argsort(-movement, kind="stable")
        if movement[i] > 0
    ]


def reasons(model: LikeRateModel, counts: Integers) -> list[str]:
    """For each app, the pattern that moves it most, such as "high SD-U lowers it"."""
    features, moves = model.scaling(counts), model.contributions(counts)
    return [
        f"{'high' if features[app, i] > 0 else 'low'} {model.scaling.names[i]} "
        f"{'raises' if moves[app, i] > 0 else 'lowers'} it"
        if moves[app, i]
        else ""
        for app, i in enumerate(np.abs(moves).argmax(axis=1))
    ]
