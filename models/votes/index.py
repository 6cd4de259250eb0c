"""PPrior's neighbour search, which on a CPU is FAISS's. Distances are squared L2, as FAISS gives them."""

from typing import Any, Protocol

import numpy as np

from encoders.base import Vectors, chunks
from encoders.devices import Device
from models.votes.classes import Floats

_MAX_MATCHES = 1 << 23
_MIN_POINTS_TO_PARTITION = 160_000
_PARTITIONS = 4_000
_PROBED_PARTITIONS = 32
# A review at the very same point must not outvote all others with an infinite weight.
MIN_DISTANCE = 1e-6


class NeighbourIndex(Protocol):
    """Points, each with a count of reviews in every vote class. A search gives each query's votes for every class."""

    points: Vectors
    counts: Vectors

    def vote_within(self, queries: Vectors, radius: float) -> Floats:
        """Every point within the radius votes alike."""

    def vote_nearest(self, queries: Vectors, count: int) -> Floats:
        """The nearest points vote with the inverse of their distance."""


def build_index(points: Vectors, counts: Vectors, device: Device = "cpu") -> NeighbourIndex:
    if device == "cpu":
        return FaissIndex(points, counts)
    from models.votes.gpu_index import TorchIndex

    return TorchIndex(points, counts, device)


class FaissIndex:
    """Exact search, or the paper's `IVF4000,Flat` once there are enough points to train it."""

    def __init__(self, points: Vectors, counts: Vectors) -> None:
        import faiss

        self.points, self.counts = points, counts
        self._index: Any = faiss.IndexFlatL2(points.shape[1])
        if len(points) >= _MIN_POINTS_TO_PARTITION:
            self._index = faiss.index_factory(points.shape[1], f"IVF{_PARTITIONS},Flat")
            self._index.train(points)
            self._index.nprobe = _PROBED_PARTITIONS
        self._index.add(points)

    def vote_within(self, queries: Vectors, radius: float) -> Floats:
        tallies = np.zeros((len(queries), self.counts.shape[1]))
        for rows in chunks(len(queries), _MAX_MATCHES // len(self.points)):
            limits, _, found = self._index.range_search(queries[rows], radius)
            for tally, own in zip(tallies[rows], np.split(found, limits[1:-1].astype(np.intp)), strict=True):
                tally += np.ones(len(own), np.float32) @ self.counts.take(own, axis=0)
        return tallies

    def vote_nearest(self, queries: Vectors, count: int) -> Floats:
        distances, found = self._index.search(queries, min(count, len(self.points)))
        # The probed partitions may hold too few points.
        weights = (found >= 0) / np.sqrt(distances.clip(MIN_DISTANCE), dtype=np.float64)
        return np.asarray(np.einsum("qn,qnc->qc", weights, self.counts[found]))
