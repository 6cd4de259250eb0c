"""PPrior's second phase: draw reviews with like votes together, and push those with unlike votes apart."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from encoders.backbone import Backbone
from encoders.training import Run
from foreshock.errors import ForeshockError

PHASE = "Contrastive training"
NEGATIVES = 4
_TEMPERATURE = 0.1
_LEARNING_RATE = 1e-4


class PairSampler:
    """A positive pair shares a class and is less than `gap` votes apart. A negative pair does neither."""

    def __init__(self, votes: NDArray[np.floating], classes: NDArray[np.intp], gap: float) -> None:
        # In order of votes, an anchor's positives are one range, and its negatives all that lies outside another.
        self._order = np.argsort(votes, kind="stable")
        votes, classes = votes[self._order], classes[self._order]
        near = np.searchsorted(votes, votes - gap, "right"), np.searchsorted(votes, votes + gap, "left")
        same = np.searchsorted(classes, classes, "left"), np.searchsorted(classes, classes, "right")
        self._positives = np.stack([np.maximum(near[0], same[0]), np.minimum(near[1], same[1])], axis=1)
        self._excluded = np.stack([np.minimum(near[0], same[0]), np.maximum(near[1], same[1])], axis=1)
        usable = (np.diff(self._positives)[:, 0] > 1) & (np.diff(self._excluded)[:, 0] < len(votes))
        self._anchors = [np.flatnonzero(usable & (classes == each)) for each in np.unique(classes[usable])]
        if not self._anchors:
            raise ForeshockError(f"no two reviews differ in class and by {gap} votes: train on more history")

    def draw(self, random: np.random.Generator) -> list[int]:
        """An anchor, its positive and its negatives. Each class gives anchors equally often."""
        anchor = random.choice(self._anchors[random.integers(len(self._anchors))])
        start, end = self._positives[anchor]
        positive = random.integers(start, end - 1)
        start, end = self._excluded[anchor]
        negatives = random.integers(len(self._order) - (end - start), size=NEGATIVES)
        rows = [anchor, positive + (positive >= anchor), *(negatives + (negatives >= start) * (end - start))]
        return [int(row) for row in self._order[rows]]


def pair_loss(groups: torch.Tensor) -> torch.Tensor:
    """Equation 3, over groups of an anchor, a positive and negatives.

    Its denominator holds only the negatives, so a dot product could lower it for ever by growing. Cosines cannot.
    """
    similarities = torch.cosine_similarity(groups[:, :1], groups[:, 1:], dim=-1) / _TEMPERATURE
    return (similarities[:, 1:].logsumexp(1) - similarities[:, 0]).mean()


def contrast(
    backbone: Backbone, texts: Sequence[str], pairs: PairSampler, run: Run, steps: int, batch_size: int
) -> None:
    anchors = max(1, batch_size // (2 + NEGATIVES))

    def loss_of(step: int) -> torch.Tensor:
        random = np.random.default_rng(step)
        batch = [texts[row] for _ in range(anchors) for row in pairs.draw(random)]
        return pair_loss(backbone.pool(backbone.tokenize(batch)).reshape(anchors, 2 + NEGATIVES, -1))

    optimizer = torch.optim.AdamW(backbone.network.parameters(), _LEARNING_RATE, fused=True)
    run.train(PHASE, backbone.network, optimizer, loss_of, steps)
