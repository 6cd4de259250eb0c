"""Neighbour search with FAISS. Distances are squared L2, as FAISS gives them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from encoders.base import Vectors
from encoders.devices import Device
from models.votes.classes import Floats

_MAX_GPU_NEIGHBOURS = 2_048
_MAX_MATCHES = 1 << 23
_MIN_POINTS_TO_PARTITION = 160_000
_PARTITIONS = 4_000
_PROBED_PARTITIONS = 32
_MIN_PRODUCTS_TO_SHARE = 1 << 25


class Matches(NamedTuple):
    """One entry for each neighbour of each query."""

    queries: NDArray[np.intp]
    points: NDArray[np.intp]
    distances: Vectors


class NeighbourIndex:
    """Points, each with a count of reviews in every vote class."""

    def __init__(self, points: Vectors, counts: Vectors, device: Device = "cpu") -> None:
        self.points, self.counts = points, counts
        self._index = _build(points)
        on_gpu = device == "cuda" and faiss.get_num_gpus() > 0
        self._gpu_index = faiss.index_cpu_to_all_gpus(self._index, ngpu=1) if on_gpu else None

    def within(self, queries: Vectors, radius: float) -> Matches:
        if self._gpu_index:
            return within_by_nearest(self._gpu_index, self._index, queries, radius)
        return _within(self._index, queries, radius)

    def nearest(self, queries: Vectors, count: int) -> Matches:
        return _nearest(self._gpu_index or self._index, queries, count)

    def tally(
        self, queries: Vectors, search: Callable[[Vectors], Matches], weigh: Callable[[Vectors], Vectors]
    ) -> Floats:
        """Each query's votes for every class: its neighbours' counts, weighed by their distances."""
        tallies = np.zeros((len(queries), self.counts.shape[1]))
        step = max(1, _MAX_MATCHES // len(self.points))
        for start in range(0, len(queries), step):
            chunk = tallies[start : start + step]
            matches = search(queries[start : start + step])
            weights = weigh(matches.distances)
            for vote_class, counts in enumerate(self.counts.T):
                chunk[:, vote_class] = np.bincount(matches.queries, weights * counts[matches.points], len(chunk))
        return tallies


def fading(distances: Vectors, radius: float) -> Vectors:
    """A neighbour's weight. It falls to zero at the radius, so that rounding cannot make a vote jump."""
    return np.square(np.maximum(1 - distances / radius, 0))


def within_by_nearest(gpu_index: Any, cpu_index: Any, queries: Vectors, radius: float) -> Matches:
    """A GPU index has no range search. Its nearest points are the answer unless all of them lie within the radius."""
    found = _nearest(gpu_index, queries, _MAX_GPU_NEIGHBOURS)
    inside = found.distances < radius
    crowded = np.bincount(found.queries[inside], minlength=len(queries)) == _MAX_GPU_NEIGHBOURS
    kept = inside & ~crowded[found.queries]
    rest = _within(cpu_index, queries[crowded], radius)
    return Matches(
        np.concatenate([found.queries[kept], np.flatnonzero(crowded)[rest.queries]]),
        np.concatenate([found.points[kept], rest.points]),
        np.concatenate([found.distances[kept], rest.distances]),
    )


def _within(index: Any, queries: Vectors, radius: float) -> Matches:
    with _threads_for(index.ntotal * queries.size):
        limits, distances, points = index.range_search(queries, radius)
    return Matches(np.repeat(np.arange(len(queries)), np.diff(limits.astype(np.intp))), points, distances)


@contextmanager
def _threads_for(products: int) -> Iterator[None]:
    """A small search spends longer waiting for other threads than working, and they spin on after it."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(threads if products >= _MIN_PRODUCTS_TO_SHARE else 1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)


def _nearest(index: Any, queries: Vectors, count: int) -> Matches:
    distances, points = index.search(queries, min(count, index.ntotal))
    found = points >= 0
    return Matches(found.nonzero()[0], points[found], distances[found])


def _build(points: Vectors) -> Any:
    """Exact search, or the paper's `IVF4000,Flat` once there are enough points to train it."""
    index: Any = faiss.IndexFlatL2(points.shape[1])
    if len(points) >= _MIN_POINTS_TO_PARTITION:
        index = faiss.index_factory(points.shape[1], f"IVF{_PARTITIONS},Flat")
        index.train(points)
        index.nprobe = _PROBED_PARTITIONS
    index.add(points)
    return index
