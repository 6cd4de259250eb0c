"""What is fed in: real reviews, and simulated app events."""

from functools import cached_property

import numpy as np
import polars as pl

from models.events.actions import ACTIONS
from models.reviews.review import MAX_COMPLAINT_RATING
from streams.simulator import App, Release, Scenario, simulate

_DAYS = 21
# What an app with one install an hour gives in those days, with its updates and uninstalls.
_EVENTS_PER_HOURLY_INSTALL = 1_440
_RELEASES = tuple(Release(f"1.{number}", day=5 * number, rollout_days=1) for number in (1, 2, 3))


class Inputs:
    """Every count that is asked for is multiplied by `scale`."""

    def __init__(self, reviews_path, scale):
        self._reviews_path, self._scale = reviews_path, scale

    def scaled(self, count):
        return max(1, round(count * self._scale))

    @cached_property
    def all_reviews(self):
        return pl.read_parquet(self._reviews_path)

    def reviews(self, count=None):
        """The newest."""
        return self.all_reviews.tail(self.scaled(count or self.all_reviews.height))

    def complaints(self, count=None):
        """The newest reviews that get a prediction."""
        has_text = pl.col("text").str.strip_chars() != ""
        complaints = self.all_reviews.filter(pl.col("rating") <= MAX_COMPLAINT_RATING, has_text)
        return complaints.tail(self.scaled(count or complaints.height))

    def events(self, about, apps=20):
        """Three weeks with three releases. The nth app is an nth the size of the first."""
        shares = 1 / np.arange(1, apps + 1)
        hourly = shares / shares.sum() * self.scaled(about) / _EVENTS_PER_HOURLY_INSTALL
        simulated = tuple(
            App(f"simulated.{number}", installs, existing_devices=int(80 * installs), releases=_RELEASES)
            for number, installs in enumerate(hourly.tolist())
        )
        return as_sent(simulate(Scenario(simulated, _DAYS), seed=7))


def as_sent(events):
    """Without repeats, and in the contract's order, so that a peer needs no logic for either."""
    identity = ["at", "action", "app_id", "device_id"]
    ordered = events.unique(identity, maintain_order=True).sort("at", pl.col("action").cast(pl.Enum(ACTIONS)))
    at = pl.col("at").dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    return ordered.select("type", "app_id", "device_id", "action", at, "app_version", "platform")
