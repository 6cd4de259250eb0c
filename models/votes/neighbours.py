"""An app's own reviews as neighbours: the part of the index that grows live."""

from array import array
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from msgspec import Struct

from encoders.base import Vectors
from models.votes.classes import CLASS_COUNT, class_of
from models.votes.prediction import Prediction
from models.votes.prototypes import biweight

MAX_NEIGHBOURS = 256
_TOPIC_DIMENSIONS = 48
# A prior's weight: the model's forecast counts as much as this many of the app's own reviews at the same point.
_MODEL_WEIGHT = 60.0


class Neighbour(Struct, frozen=True, gc=False, array_like=True):
    posted_at_us: int
    votes: int | None
    final: bool
    topic: bytes


class SimilarReview(Struct, frozen=True):
    review_id: str
    similarity: float
    votes: int | None
    final: bool


class Neighbours(Struct, array_like=True):
    review_ids: list[str] = []
    reviews: list[Neighbour] = []
    # A float32 row for each review: its weight in every class, then its point.
    ballots: bytearray = bytearray()

    def add(self, prediction: Prediction, neighbour: Neighbour, votes: float, weight: float) -> None:
        """Biased reservoir sampling: once full, a review displaces one picked by hash, so most are recent."""
        weights = array("f", [0.0] * CLASS_COUNT)
        weights[class_of(votes)] = weight
        ballot = weights.tobytes() + np.frombuffer(prediction.point, np.float16).astype(np.float32).tobytes()
        slot = self._slot(prediction.review_id)
        self.review_ids[slot : slot + 1] = [prediction.review_id]
        self.reviews[slot : slot + 1] = [neighbour]
        self.ballots[slot * len(ballot) : (slot + 1) * len(ballot)] = ballot

    def blend(self, chances: Sequence[float], point: Vectors, radius: float) -> list[float]:
        """The model's chances, averaged with the kernel-weighted classes of the app's own reviews."""
        ballots = np.frombuffer(self.ballots, np.float32).reshape(-1, CLASS_COUNT + len(point))
        gaps = ballots[:, CLASS_COUNT:] - point
        tally = (biweight(1 - np.einsum("ij,ij->i", gaps, gaps) / radius) @ ballots[:, :CLASS_COUNT]).tolist()
        total = _MODEL_WEIGHT + sum(tally)
        return [(_MODEL_WEIGHT * chance + own) / total for chance, own in zip(chances, tally, strict=True)]

    def most_similar(self, prediction: Prediction, count: int) -> list[SimilarReview]:
        """The earlier reviews that are nearest in topic."""
        topics = np.frombuffer(b"".join([prediction.topic, *(review.topic for review in self.reviews)]), np.int8)
        rows = topics.reshape(1 + len(self.reviews), -1).astype(float)
        squares = np.square(rows).sum(axis=1)
        cosines = (rows[1:] @ rows[0] / np.maximum(np.sqrt(squares[1:] * squares[0]), 1)).round(3).tolist()
        similar = [
            SimilarReview(review_id, cosine, review.votes, review.final)
            for review_id, review, cosine in zip(self.review_ids, self.reviews, cosines, strict=True)
            if review.posted_at_us <= prediction.posted_at_us and review_id != prediction.review_id
        ]
        return sorted(similar, key=lambda review: -review.similarity)[:count]

    def _slot(self, review_id: str) -> int:
        if review_id in self.review_ids:
            return self.review_ids.index(review_id)
        return len(self.reviews) if len(self.reviews) < MAX_NEIGHBOURS else crc32(review_id.encode()) % MAX_NEIGHBOURS


def topic_sketches(vectors: Vectors) -> list[bytes]:
    return [row.tobytes() for row in np.rint(vectors[:, :_TOPIC_DIMENSIONS] * 127).astype(np.int8)]
