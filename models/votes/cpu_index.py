"""PPrior's neighbour search on a CPU, by FAISS."""

from typing import Any

import numpy as np

from encoders.base import Vectors, chunks
from models.votes.classes import Floats
from models.votes.index import MIN_DISTANCE

_MAX_MATCHES = 1 << 23
_MIN_POINTS_TO_PARTITION = 160_000
_PARTITIONS = 4_000
_PROBED_PARTITIONS = 32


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
