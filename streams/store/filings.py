"""Stored reviews by their issue and their topics."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, case, func, select, update

from encoders.base import chunks
from encoders.topics import Topics
from models.events.arrays import Ints
from models.reviews.review import Review
from models.time import rfc3339
from streams.store.schema import filings, predictions, reviews
from streams.store.series import Steps
from streams.store.states import split_topics

_IDS_PER_STATEMENT = 5_000


class Filed(Struct, frozen=True):
    review: Review
    topics: Topics
    issue_id: str | None
    #: 0 for a review that gets no prediction.
    expected_votes: float
    #: The newest count that was read, if any.
    votes: int | None

    def to_record(self) -> dict[str, Any]:
        review = self.review
        return {
            "review_id": review.review_id,
            "posted_at": rfc3339(review.posted_at_us),
            "rating": review.rating,
            "text": review.body,
            "app_version": review.app_version,
            "votes": self.votes,
            "expected_votes": self.expected_votes,
            "topics": list(self.topics),
            "issue_id": self.issue_id,
        }


def of_issue(db: Connection, app_id: str, issue_id: str, limit: int | None, offset: int = 0) -> list[Filed]:
    return _newest(db, app_id, filings.c.issue_id == issue_id, limit, offset)


def merged_from(db: Connection, app_id: str, issue_id: str, source_ids: Collection[str]) -> list[Filed]:
    """An issue's reviews that were first filed in one of the sources."""
    return _newest(db, app_id, (filings.c.issue_id == issue_id) & filings.c.merged_from.in_(source_ids), None, 0)


def filed_since(db: Connection, app_id: str, issue_id: str, after_us: int, limit: int) -> list[Filed]:
    """Those that came straight to an issue, after a time."""
    own = filings.c
    chosen = (own.issue_id == issue_id) & own.merged_from.is_(None) & (own.updated_at_us > after_us)
    return _newest(db, app_id, chosen, limit, 0)


def of_topic(db: Connection, app_id: str, topic: str, since_us: int, limit: int, offset: int = 0) -> list[Filed]:
    return _newest(db, app_id, _is_about(topic, since_us), limit, offset)


def count_of_topic(db: Connection, app_id: str, topic: str, since_us: int) -> int:
    return db.scalar(select(func.count()).where(filings.c.app_id == app_id, _is_about(topic, since_us))) or 0


def topic_counts(db: Connection, app_id: str, since_us: int, until_us: int | None = None) -> Counter[str]:
    """The reviews that have each topic, by the time of their newest version."""
    own, counts = filings.c, Counter[str]()
    query = select(own.topics, func.count()).where(own.app_id == app_id, own.updated_at_us >= since_us)
    if until_us is not None:
        query = query.where(own.updated_at_us < until_us)
    for topics, count in db.execute(query.group_by(own.topics)):
        counts.update(dict.fromkeys(split_topics(topics), count))
    return counts


def topic_series(db: Connection, app_id: str, steps: Steps) -> dict[str, Ints]:
    """As `topic_counts`, for each step."""
    own, series = filings.c, defaultdict[str, Ints](lambda: np.zeros(steps.length, np.int64))
    query = select(steps.place(own.updated_at_us), own.topics, func.count())
    query = query.where(own.app_id == app_id, steps.cover(own.updated_at_us))
    for place, topics, count in db.execute(query.group_by("place", own.topics)):
        for topic in split_topics(topics):
            series[topic][place] += count
    return dict(sorted(series.items()))


def refile(db: Connection, app_id: str, review_ids: Sequence[str], issue_id: str, kept: Collection[str] = ()) -> None:
    """They are that issue's own from now on, unless they were merged from one of the issues that are `kept`."""
    origin = filings.c.merged_from
    forgotten = {"merged_from": case((origin.in_(kept), origin))}
    for rows in chunks(len(review_ids), _IDS_PER_STATEMENT):
        for table, more in (filings, forgotten), (predictions, {}):
            chosen = (table.c.app_id == app_id) & table.c.review_id.in_(review_ids[rows])
            db.execute(update(table).where(chosen).values(issue_id=issue_id, **more))


def _is_about(topic: str, since_us: int) -> ColumnElement[bool]:
    """No topic's name is part of another's."""
    return (filings.c.updated_at_us >= since_us) & filings.c.topics.contains(topic, autoescape=True)


def _newest(db: Connection, app_id: str, chosen: ColumnElement[bool], limit: int | None, offset: int) -> list[Filed]:
    """The ids come from an index alone, and only those that are wanted are joined."""
    own = filings.c
    order = own.updated_at_us.desc(), own.review_id.desc()
    ids = select(own.review_id).where(own.app_id == app_id, chosen).order_by(*order).limit(limit).offset(offset)
    wanted = ids.subquery()
    query = (
        select(own.topics, own.issue_id, own.expected_votes, reviews.c.votes)
        .add_columns(*(reviews.c[name] for name in Review.__struct_fields__))
        .join_from(wanted, filings, (own.app_id == app_id) & (own.review_id == wanted.c.review_id))
        .join(reviews, (reviews.c.app_id == app_id) & (reviews.c.review_id == wanted.c.review_id))
    )
    found = [
        Filed(Review(*fields), split_topics(topics), issue_id, expected, votes)
        for topics, issue_id, expected, votes, *fields in db.execute(query)
    ]
    return sorted(found, key=lambda filed: (filed.review.updated_at_us, filed.review.review_id), reverse=True)
