"""Real review streams played through the pure core, without the vote model or a store."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.issues import Reader
from models.review_stream import AppStream, ReviewOutcome, ReviewState
from models.reviews import Posted, Review
from models.spikes import ReviewRules
from models.votes import load_model


@dataclass
class Player:
    encoder: object
    reader: Reader

    @classmethod
    def load(cls, model):
        encoder = load_model(model, "cpu").encoder
        return cls(encoder, Reader(encoder))

    def read(self, frame):
        """Each review with its gist, oldest first."""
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
        gists = iter(self.reader.gists(texts, self.encoder.encode(texts)))
        return [(review, next(gists) if review.is_complaint else None) for review in reviews]

    def stream(self, app_id, state=None):
        return AppStream(app_id, state or ReviewState(), self.reader, ReviewRules(), ReviewOutcome())


def play(stream, pairs):
    """Each review's issue, and the lines that they fire."""
    stream.outcome.alerts.clear()
    issues = [stream.post(Posted(review), gist) for review, gist in pairs]
    return issues, [line for line in stream.outcome.alerts if line.status == "firing"]


def quantile(values, share):
    return float(np.quantile(values, share, method="lower"))
