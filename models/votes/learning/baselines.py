"""Simpler ways to predict votes. Each is fitted on the training examples, and gives chances for the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from encoders.base import Vectors
from models.votes.classes import CLASS_COUNT, Floats, Mask, shares
from models.votes.cpu_index import FaissIndex
from models.votes.learning.examples import BATCH_SIZE, Examples, training_steps
from models.votes.paper import PaperSettings

_TREE_TEXT_DIMENSIONS = 32
_FOCUS = 2


@dataclass(frozen=True)
class Dataset:
    examples: Examples
    vectors: Vectors
    training: Mask


Baseline = Callable[[Dataset], Floats]


def length_alone(data: Dataset) -> Floats:
    return _fit_predict(LogisticRegression(), np.log([[len(body)] for body in data.examples.bodies]), data)


def frozen_neighbours(data: Dataset) -> Floats:
    counts = np.eye(CLASS_COUNT, dtype=np.float32)[data.examples.classes[data.training]]
    index = FaissIndex(data.vectors[data.training], counts)
    return shares(index.vote_nearest(data.vectors[~data.training], PaperSettings().neighbours))


def boosted_trees(data: Dataset) -> Floats:
    trees = HistGradientBoostingClassifier(
        learning_rate=0.06, max_leaf_nodes=15, min_samples_leaf=50, l2_regularization=20, early_stopping=False
    )
    return _fit_predict(trees, np.hstack([data.vectors[:, :_TREE_TEXT_DIMENSIONS], data.examples.features]), data)


def classifier(data: Dataset, *, balanced: bool, focus: float) -> Floats:
    """A small network on the default model's inputs, with balanced sampling or focal loss for the rare classes."""
    import torch

    torch.manual_seed(0)
    context = StandardScaler().fit(data.examples.features[data.training]).transform(data.examples.features)
    inputs = torch.tensor(np.hstack([data.vectors, context])).float()
    classes, rows = data.examples.classes, np.flatnonzero(data.training)
    sampling = 1 / np.bincount(classes[rows])[classes[rows]] if balanced else np.ones(len(rows))
    network = torch.nn.Sequential(
        torch.nn.Linear(inputs.shape[1], 96), torch.nn.SiLU(), torch.nn.Linear(96, CLASS_COUNT)
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.3, fused=True)
    steps = training_steps(len(rows))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for batch in np.random.default_rng(0).choice(rows, (steps, BATCH_SIZE), p=sampling / sampling.sum()):
        losses = torch.nn.functional.cross_entropy(
            network(inputs[batch]), torch.tensor(classes[batch]), reduction="none"
        )
        optimizer.zero_grad()
        ((-torch.expm1(-losses)) ** focus * losses).mean().backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    return np.asarray(network(inputs[np.flatnonzero(~data.training)]).detach().double().softmax(1).numpy())


def _fit_predict(estimator: Any, inputs: Floats, data: Dataset) -> Floats:
    estimator.fit(inputs[data.training], data.examples.classes[data.training])
    chances = np.zeros((np.count_nonzero(~data.training), CLASS_COUNT))
    chances[:, estimator.classes_] = estimator.predict_proba(inputs[~data.training])
    return chances


BASELINES: dict[str, Baseline] = {
    "Length alone": length_alone,
    "Frozen encoder, 101 neighbours": frozen_neighbours,
    "Boosted trees": boosted_trees,
}
TORCH_BASELINES: dict[str, Baseline] = {
    "Classifier, balanced sampling": partial(classifier, balanced=True, focus=0),
    "Classifier, focal loss": partial(classifier, balanced=False, focus=_FOCUS),
}
