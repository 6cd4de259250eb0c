"""Fitted regressors as plain arrays, so that they can be saved without pickle and run without scikit-learn."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from models.events.sequences import Integers
from models.ranking.features import Floats


class Linear(Struct, frozen=True, tag="linear"):
    intercept: float
    slopes: Floats

    def suits(self, width: int) -> bool:
        return len(self.slopes) == width

    def predict(self, features: Floats) -> Floats:
        return self.intercept + features @ self.slopes

    def contributions(self, features: Floats) -> Floats:
        """How far each feature moves each app's prediction."""
        return features * self.slopes


class Trees(Struct, frozen=True, tag="trees"):
    """A sum of trees. Their nodes lie end to end, and a leaf is its own child."""

    intercept: float
    roots: Integers
    feature: Integers
    threshold: Floats
    left: Integers
    right: Integers
    value: Floats

    def suits(self, width: int) -> bool:
        """Whether every node is whole, and points only at nodes and features that exist."""
        nodes = len(self.value)
        limits = ((self.roots, nodes), (self.left, nodes), (self.right, nodes), (self.feature, width))
        return all(len(array) == nodes for array in (self.feature, self.threshold, self.left, self.right)) and all(
            indexes.dtype.kind == "i" and 0 <= indexes.min() <= indexes.max() < limit for indexes, limit in limits
        )

    def predict(self, features: Floats) -> Floats:
        predictions: Floats = self.intercept + self.value[self.roots].sum() + self.contributions(features).sum(axis=1)
        return predictions

    def contributions(self, features: Floats) -> Floats:
        """Saabas's attribution: the change in value at each split counts for the feature that it tests."""
        moved = np.zeros(features.size)
        for cells, change in self._steps(features):
            moved += np.bincount(cells, change, features.size)
        return moved.reshape(features.shape)

    def _steps(self, features: Floats) -> Iterator[tuple[Integers, Floats]]:
        """Walk all apps down all trees, a level at a time: the cells of `features` read, and the change in value."""
        apps, width = features.shape
        values = features.ravel()
        nodes, row_starts = np.tile(self.roots, apps), np.repeat(np.arange(apps) * width, len(self.roots))
        while len(nodes):
            cells = row_starts + self.feature[nodes]
            children = np.where(values[cells] <= self.threshold[nodes], self.left[nodes], self.right[nodes])
            yield cells, self.value[children] - self.value[nodes]
            descended = children > nodes
            nodes, row_starts = children[descended], row_starts[descended]


Regressor = Linear | Trees
