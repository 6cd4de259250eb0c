"""An app's counts over time, for charts and metrics."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Select,
    Text,
    bindparam,
    cast,
    func,
    literal,
    select,
)

from models.detectors.review_spike.volume import Volume
from models.events.activity import COUNTS
from models.events.arrays import Floats, Ints
from models.reviews.review import MAX_COMPLAINT_RATING
from models.time import DAY_US
from streams.store.schema import activity, reviews

RATIO_BASES = {"sd_u": "new_devices", "du": "installs", "ud": "uninstalls"}


class Steps(NamedTuple):
    """Equal spans of time, one after another."""

    start_us: int
    step_us: int
    length: int

    @property
    def end_us(self) -> int:
        return self.start_us + self.length * self.step_us

    @property
    def starts_us(self) -> Ints:
        return np.arange(self.start_us, self.end_us, self.step_us)

    def cover(self, column: Column[int]) -> ColumnElement[bool]:
        return (column >= self.start_us) & (column < self.end_us)

    def place(self, column: Column[int]) -> ColumnElement[int]:
        return ((column - self.start_us) // literal(self.step_us, BigInteger)).label("place")


class ReviewCounts(NamedTuple):
    reviews: Ints
    complaints: Ints
    stars: Ints

    def usual_per_day(self, steps: Steps) -> Floats:
        """For each step, the complaints a day that the detector's rule finds usual. NaN while it would be learning."""
        days, day_of_step = np.unique(steps.starts_us // DAY_US, return_inverse=True)
        totals = (np.bincount(day_of_step, counts).astype(int).tolist() for counts in (self.reviews, self.complaints))
        volume, usual = Volume(), []
        for day, count, complaints in zip(days.tolist(), *totals, strict=True):
            baseline = volume.baseline(day * DAY_US)
            usual.append(baseline.complaints_per_day if baseline else np.nan)
            if count:
                volume.add(day * DAY_US, is_timed=False, is_complaint=True, change=complaints)
                volume.add(day * DAY_US, is_timed=False, is_complaint=False, change=count - complaints)
        return np.array(usual)[day_of_step]


def _counts_by_step() -> Select[str]:
    """Each step sums its own range of the index. GROUP BY would first sort every review, and take three times as long.

    A subquery gives one value, so the three counts come as one text.
    """
    step_us, end_us = bindparam("step_us", type_=BigInteger), bindparam("end_us", type_=BigInteger)
    starts = select(cast(bindparam("start_us"), BigInteger).label("at_us")).cte(recursive=True)
    starts = starts.union_all(select(starts.c.at_us + step_us).where(starts.c.at_us + step_us < end_us))
    rating, posted_at_us = reviews.c.rating, reviews.c.posted_at_us
    counts = func.count(), func.count().filter(rating <= MAX_COMPLAINT_RATING), func.coalesce(func.sum(rating), 0)
    every, complaints, stars = (cast(count, Text) for count in counts)
    in_step = select(every + " " + complaints + " " + stars).where(
        reviews.c.app_id == bindparam("app_id"), posted_at_us >= starts.c.at_us, posted_at_us < starts.c.at_us + step_us
    )
    return select(in_step.scalar_subquery()).select_from(starts).order_by(starts.c.at_us)


_COUNTS_BY_STEP = _counts_by_step()


def of_reviews(db: Connection, app_id: str, steps: Steps) -> ReviewCounts:
    """By the time of posting, with each review's newest rating."""
    rows = db.scalars(_COUNTS_BY_STEP, {"app_id": app_id, "end_us": steps.end_us, **steps._asdict()})
    return ReviewCounts(*np.array([row.split() for row in rows], np.int64).T)


def of_activity(
    db: Connection, app_id: str, steps: Steps, names: tuple[str, ...] = COUNTS
) -> dict[str, dict[str, Ints]]:
    """The named counts of each platform, the busiest first."""
    query = select(activity.c.platform, steps.place(activity.c.slot_us), *(func.sum(activity.c[n]) for n in names))
    query = query.where(activity.c.app_id == app_id, steps.cover(activity.c.slot_us)).group_by("platform", "place")
    counts: dict[str, Ints] = defaultdict(lambda: np.zeros((len(names), steps.length), np.int64))
    for platform, place, *row in db.execute(query):
        counts[platform][:, place] = row
    busiest = sorted(counts, key=lambda platform: (-counts[platform].sum(), platform))
    return {platform: dict(zip(names, counts[platform], strict=True)) for platform in busiest}


def divided(parts: Ints, wholes: Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    return parts / np.where(wholes > 0, wholes, np.nan)


class StartTimes(NamedTuple):
    """When an app's stored reviews begin, and when its activity does."""

    reviews_us: int | None
    events_us: int | None

    @property
    def either_us(self) -> int:
        """0 if neither is stored."""
        return min(filter(None, self), default=0)


def beginnings(db: Connection, app_id: str) -> StartTimes:
    return StartTimes(
        db.scalar(select(func.min(reviews.c.posted_at_us)).where(reviews.c.app_id == app_id)),
        db.scalar(select(func.min(activity.c.slot_us)).where(activity.c.app_id == app_id)),
    )
