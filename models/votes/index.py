"""The interface of PPrior's neighbour search. Distances are squared L2, as FAISS gives them."""

from typing import Protocol

from encoders.base import Vectors
from models.votes.classes import Floats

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
