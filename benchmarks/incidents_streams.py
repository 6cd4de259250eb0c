"""Real review streams replayed through the pure core, without the vote model or a store."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.detectors.protocols import ReviewContext
from models.detectors.review_spike import ReviewRules
from models.issues import IssueEncoder
from models.reviews.apply import AppStream, ReviewOutcome
from models.reviews.review import Posted, Review
from models.reviews.state import ReviewState
from streams.vote_model import load_model


@dataclass
class Player:
    encoder: object
    issue_encoder: IssueEncoder

    @classmethod
    def load(cls, model):
        encoder = load_model(model, "cpu").encoder
        return cls(encoder, IssueEncoder(encoder))

    def read(self, frame):
        """Each review with its embedding, oldest first."""
        rows = frame.sort("posted_at", maintain_order=True).select(
            "app_id",
            "review_id",
            pl.col("posted_at").dt.epoch("us"),
            "rating",
            pl.col("text", "app_version").fill_null(""),
        )
        reviews = [
            Review(app, key, at, at, stars, text.strip(), app_version=version)
            for app, key, at, stars, text, version in rows.iter_rows()
        ]
        texts = [review.body for review in reviews if review.is_complaint]
        embeddings = iter(self.issue_encoder.embeddings(texts, self.encoder.encode(texts)))
        return [(review, next(embeddings) if review.is_complaint else None) for review in reviews]

    def stream(self, app_id, state=None):
        return AppStream(
            app_id, ReviewContext(state or ReviewState(), self.issue_encoder, ReviewRules()), ReviewOutcome()
        )


def play(stream, pairs):
    """Each review's issue, and the alerts that they fire."""
    stream.outcome.alerts.clear()
    issues = []
    for review, embedding in pairs:
        stream.detect(seen := stream.post(Posted(review), embedding, None))
        issues.append(seen.issue)
    return issues, [event for event in stream.outcome.alerts if event.status == "firing"]


def quantile(values, share):
    return float(np.quantile(values, share, method="lower"))
