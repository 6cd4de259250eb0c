"""PPrior's neighbour search on a GPU, where measuring the distance to every point is one product of matrices.

FAISS has no range search on a GPU, and its GPU build brings a second CUDA beside torch's.
"""

from collections.abc import Callable

import numpy as np
import torch

from encoders.base import Vectors, chunks
from encoders.devices import Device
from models.votes.classes import Floats
from models.votes.index import MIN_DISTANCE

_MAX_DISTANCES = 1 << 27


class TorchIndex:
    def __init__(self, points: Vectors, counts: Vectors, device: Device) -> None:
        self.points, self.counts = points, counts
        self._points, self._counts = torch.tensor(points, device=device), torch.tensor(counts, device=device)
        self._squares = self._points.square().sum(1)

    def vote_within(self, queries: Vectors, radius: float) -> Floats:
        return self._tally(queries, lambda distances: distances.lt_(radius) @ self._counts)

    def vote_nearest(self, queries: Vectors, count: int) -> Floats:
        def vote(distances: torch.Tensor) -> torch.Tensor:
            nearest, found = distances.topk(min(count, len(self.points)), largest=False, sorted=False)
            return (nearest.clamp(MIN_DISTANCE).rsqrt()[..., None] * self._counts[found]).sum(1)

        return self._tally(queries, vote)

    def _tally(self, queries: Vectors, vote: Callable[[torch.Tensor], torch.Tensor]) -> Floats:
        placed = torch.tensor(queries, device=self._points.device)
        tallies = placed.new_empty(len(queries), self.counts.shape[1])
        for rows in chunks(len(queries), _MAX_DISTANCES // len(self.points)):
            distances = torch.addmm(self._squares, placed[rows], self._points.T, alpha=-2)
            tallies[rows] = vote(distances.add_(placed[rows].square().sum(1, keepdim=True)))
        return np.asarray(tallies.cpu(), np.float64)
