"""An app's issues, and the complaints that they hold."""

from msgspec import Struct
from sqlalchemy import Connection, select, update

from models.issues import Issue
from models.reviews.review import MAX_COMPLAINT_RATING, Review
from streams.store.schema import filings, predictions, reviews
from streams.store.states import REVIEW_STATES


class Filed(Struct, frozen=True):
    review: Review
    expected_votes: float
    #: The newest count that was read, if any.
    votes: int | None


def of_app(db: Connection, app_id: str) -> list[Issue]:
    """Those with the most expected votes first."""
    state = REVIEW_STATES.read(db, [app_id]).get(app_id)
    return sorted(state.issues.current(), key=lambda issue: -issue.expected_votes) if state else []


def complaints(db: Connection, app_id: str, issue_id: str, limit: int) -> list[Filed]:
    """Newest first. They can still be read after the issue has been retired."""
    same_review = (reviews.c.app_id == predictions.c.app_id) & (reviews.c.review_id == predictions.c.review_id)
    query = (
        select(predictions.c.expected_votes, reviews.c.votes, *(reviews.c[name] for name in Review.__struct_fields__))
        .join_from(predictions, reviews, same_review)
        .where(predictions.c.app_id == app_id, predictions.c.issue_id == issue_id)
        .where(reviews.c.rating <= MAX_COMPLAINT_RATING)
        .order_by(predictions.c.updated_at_us.desc(), predictions.c.review_id)
    )
    return [Filed(Review(*fields), expected, votes) for expected, votes, *fields in db.execute(query.limit(limit))]


def refile(db: Connection, app_id: str, source_id: str, target_id: str) -> None:
    for table in filings, predictions:
        in_source = (table.c.app_id == app_id) & (table.c.issue_id == source_id)
        db.execute(update(table).where(in_source).values(issue_id=target_id))
