"""An app's counts over time, for charts and metrics."""

from collections import defaultdict
from functools import reduce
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
from models.issues import IssueIndex
from models.reviews.review import MAX_COMPLAINT_RATING
from models.time import DAY_US
from streams.store.schema import activity, predictions, reviews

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
    """`complaints` leaves out those of issues that are known or fixed. `bare` are the ratings without text."""

    reviews: Ints
    stars: Ints
    complaints: Ints
    others: Ints
    bare_complaints: Ints
    bare_others: Ints

    def usual_per_day(self, steps: Steps) -> Floats:
        """For each step, the complaints a day that the detector's rule finds usual. NaN while it would be learning."""
        days, day_of_step = np.unique(steps.starts_us // DAY_US, return_inverse=True)
        parts = {
            (True, False): self.complaints - self.bare_complaints,
            (False, False): self.others - self.bare_others,
            (True, True): self.bare_complaints,
            (False, True): self.bare_others,
        }
        totals = np.array([np.bincount(day_of_step, counts) for counts in parts.values()], np.int64).T.tolist()
        volume, usual = Volume(), []
        for last_us, counts in zip(((days + 1) * DAY_US - 1).tolist(), totals, strict=True):
            for (is_complaint, is_bare), count in zip(parts, counts, strict=True):
                if count:
                    volume.add(last_us, False, is_complaint, count, is_bare)
                    volume.bare_until_us = last_us if is_bare else volume.bare_until_us
            usual.append(volume.usual_per_day(last_us))
        return np.array(usual, float)[day_of_step]


def _counts_by_step() -> Select[str]:
    """Each step sums its own range of the index. GROUP BY would first sort every review, and take three times as long.

    A subquery gives one value, so the counts come as one text.
    """
    step_us, end_us = bindparam("step_us", type_=BigInteger), bindparam("end_us", type_=BigInteger)
    starts = select(cast(bindparam("start_us"), BigInteger).label("at_us")).cte(recursive=True)
    starts = starts.union_all(select(starts.c.at_us + step_us).where(starts.c.at_us + step_us < end_us))
    rating, at_us, is_bare = reviews.c.rating, reviews.c.counted_at_us, reviews.c.is_bare
    is_low = rating <= MAX_COMPLAINT_RATING
    counts = func.count(), func.coalesce(func.sum(rating), 0), func.count().filter(is_low)
    bare = func.count().filter(is_bare), func.count().filter(is_bare, is_low)
    in_step = select(
        reduce(lambda text, more: text + " " + more, (cast(n, Text) + "" for n in (*counts, *bare)))
    ).where(reviews.c.app_id == bindparam("app_id"), at_us >= starts.c.at_us, at_us < starts.c.at_us + step_us)
    return select(in_step.scalar_subquery()).select_from(starts).order_by(starts.c.at_us)


_COUNTS_BY_STEP = _counts_by_step()


def of_reviews(db: Connection, app_id: str, issues: IssueIndex, steps: Steps) -> ReviewCounts:
    """As the detector counts: each review once, at its `counted_at_us`, with its newest rating."""
    rows = db.scalars(_COUNTS_BY_STEP, {"app_id": app_id, "end_us": steps.end_us, **steps._asdict()})
    every, stars, low, bare, bare_low = np.array([row.split() for row in rows], np.int64).T
    return ReviewCounts(every, stars, low - _excused(db, app_id, issues, steps), every - low, bare_low, bare - bare_low)


def _excused(db: Connection, app_id: str, issues: IssueIndex, steps: Steps) -> Ints:
    counts, marked = np.zeros(steps.length, np.int64), {i.id: i for i in issues.current() if i.is_known or i.fixed_in}
    if marked:
        filed, at_us = predictions.c, reviews.c.counted_at_us
        query = (
            select(filed.issue_id, reviews.c.app_version, steps.place(at_us), func.count())
            .join_from(predictions, reviews, (reviews.c.app_id == app_id) & (reviews.c.review_id == filed.review_id))
            .where(filed.app_id == app_id, filed.issue_id.in_(marked), filed.updated_at_us >= steps.start_us)
            .where(steps.cover(at_us), reviews.c.rating <= MAX_COMPLAINT_RATING, ~reviews.c.is_bare)
        )
        for issue_id, version, place, count in db.execute(query.group_by("issue_id", "app_version", "place")):
            counts[place] += count * marked[issue_id].excuses(version)
    return counts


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
        db.scalar(select(func.min(reviews.c.counted_at_us)).where(reviews.c.app_id == app_id)),
        db.scalar(select(func.min(activity.c.slot_us)).where(activity.c.app_id == app_id)),
    )
