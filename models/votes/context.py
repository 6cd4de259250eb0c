"""What was known about a complaint and its app when it was posted. Training and serving both run this code."""

from collections.abc import Mapping, Sequence
from math import exp, log1p

import numpy as np
from msgspec import Struct

from models.reviews import Change, Posted, Review
from models.time import DAY_US
from models.votes.classes import Floats, lesson

FEATURE_GROUPS = {"its length": 2, "its rating": 1, "how busy the app is": 4, "the app's earlier votes": 2}
FEATURE_COUNT = sum(FEATURE_GROUPS.values())


class Context(Struct, gc=False, array_like=True):
    clock_us: int = 0
    reviews_day: float = 0
    reviews_week: float = 0
    complaints_day: float = 0
    complaints_week: float = 0
    counts: float = 0
    log_votes: float = 0

    def note(self, review: Review) -> None:
        days = max(review.posted_at_us - self.clock_us, 0) / DAY_US
        self.clock_us = max(self.clock_us, review.posted_at_us)
        day, week = exp(-days), exp(-days / 7)
        self.reviews_day = self.reviews_day * day + 1
        self.reviews_week = self.reviews_week * week + 1
        self.complaints_day = self.complaints_day * day + review.is_complaint
        self.complaints_week = self.complaints_week * week + review.is_complaint

    def learn(self, review: Review, votes: float, weight: float) -> None:
        self.counts = self.counts * 0.995 + weight
        self.log_votes = self.log_votes * 0.995 + weight * log1p(votes)

    def features(self, review: Review) -> list[float]:
        rates = self.reviews_day, self.reviews_week, self.complaints_day, self.complaints_week
        return [
            *map(log1p, (len(review.body), len(review.body.encode(errors="replace")))),
            review.rating,
            *map(log1p, rates),
            log1p(self.counts),
            self.log_votes / (self.counts + 5),
        ]


def follow(contexts: Mapping[str, Context], changes: Sequence[Change]) -> Floats:
    """Move each app's context through its changes, and give a row of features for each posted complaint."""
    rows = []
    for change in changes:
        review = change.review
        context = contexts[review.app_id]
        if isinstance(change, Posted):
            if change.replaces is None:
                context.note(review)
            if review.is_complaint:
                rows.append(context.features(review))
        elif review.is_complaint and (taught := lesson(change)):
            context.learn(review, *taught)
    return np.array(rows).reshape(-1, FEATURE_COUNT)
