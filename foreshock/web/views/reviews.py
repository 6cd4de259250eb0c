"""Complaints: the queue by predicted votes, and each issue's own."""

from datetime import datetime
from typing import Any

from msgspec import Struct, convert
from sqlalchemy import Connection

from foreshock.times import moment
from models.alerts.lifecycle import Severity
from models.issues import Issue as FiledIssue
from models.issues.wording import excerpt
from models.reviews.review import Review
from models.votes import VoteModel
from models.votes.explanation import Driver, Explanation
from streams.alerting.triage import NotFound
from streams.store import browsing, issues, states
from streams.store.statistics import App

QUEUE_CANDIDATES = 10_000
_SIMILAR_REVIEWS = 3


class Complaint(Struct):
    """`votes` is the newest count that was read, if the source gives any."""

    review_id: str
    posted_at: datetime
    rating: int
    text: str
    app_version: str
    votes: int | None
    expected_votes: float


class Similar(Struct):
    """An earlier complaint on a like subject. A count is final after 30 days."""

    review_id: str
    excerpt: str
    similarity: float
    votes: int | None
    final: bool


class QueuedComplaint(Struct):
    """`p_prominent` is the chance of more than 100 votes. `drivers` are its reasons, the strongest first."""

    complaint: Complaint
    p_prominent: float
    prominent: bool
    issue_id: str | None
    issue_title: str | None
    drivers: list[Driver]
    similar: list[Similar]


class Queue(Struct):
    """`validated` says whether final vote counts have tested any of the app's predictions."""

    validated: bool
    complaints: list[QueuedComplaint]


class Issue(Struct):
    """One problem that an app's users write about. `alerting` is the severity of its worst firing alert."""

    issue_id: str
    title: str
    topic: str | None
    phrase: str | None
    reviews: int
    expected_votes: float
    first_seen: datetime
    last_seen: datetime
    versions: dict[str, int]
    quotes: list[str]
    known: bool
    fixed_in: str | None
    alerting: Severity | None


class IssueDetail(Issue):
    """An issue with its complaints, newest first."""

    complaints: list[Complaint]


def queue(db: Connection, app: App, model: VoteModel | None, span_us: int, limit: int) -> Queue:
    """The complaints of the span before the app's clock, but for those of known issues. Reasons need the `model`."""
    state = app.reviews
    known = [issue.id for issue in state.issues.current() if issue.is_known]
    review_ids = browsing.most_backed(db, app.app_id, state.clock_us - span_us, known, QUEUE_CANDIDATES, limit)
    scored = states.load_predictions(db, [(app.app_id, review_id) for review_id in review_ids])
    reasons = {key: model.explain(state.votes, line.prediction) for key, line in scored.items()} if model else {}
    others = {(app.app_id, similar.review_id) for why in reasons.values() for similar in why.similar}
    ledger = states.load_ledger(db, scored.keys() | others)
    votes = {count.review_id: count.votes for count in ledger.counts.values()}

    complaints = []
    for review_id in review_ids:
        key = app.app_id, review_id
        prediction, issue = scored[key].prediction, state.issues.find(scored[key].issue_id)
        why = reasons.get(key) or Explanation(prediction.p_prominent, [], False, [])
        similar = [
            Similar(other.review_id, excerpt(review.body), other.similarity, votes.get(other.review_id), other.final)
            for other in why.similar
            if (review := ledger.reviews.get((app.app_id, other.review_id)))
        ]
        complaints.append(
            QueuedComplaint(
                _complaint(ledger.reviews[key], votes.get(review_id), prediction.expected_votes),
                prediction.p_prominent,
                prediction.prominent,
                issue.id if issue else None,
                issue.title if issue else None,
                why.drivers,
                similar[:_SIMILAR_REVIEWS],
            )
        )
    return Queue(bool(state.votes.accuracy()), complaints)


def issues_of(app: App, span_us: int | None = None) -> list[Issue]:
    """Those with an alert first, then by expected votes. With a span, only those heard of so lately."""
    since_us = app.reviews.clock_us - span_us if span_us else 0
    records = [_record(app, issue) for issue in app.reviews.issues.current() if issue.last_seen_us >= since_us]
    return sorted(
        convert(records, list[Issue]), key=lambda issue: (not issue.alerting, issue.alerting, -issue.expected_votes)
    )


def issue(db: Connection, app: App, issue_id: str, limit: int) -> IssueDetail:
    """An issue that was merged gives the one that took it in."""
    if not (found := app.reviews.issues.find(issue_id)):
        raise NotFound(f"the app has no issue {issue_id}, or it has been retired")
    filed = issues.complaints(db, app.app_id, found.id, limit)
    complaints = [_complaint(one.review, one.votes, one.expected_votes) for one in filed]
    return convert(_record(app, found) | {"complaints": complaints}, IssueDetail)


def _record(app: App, issue: FiledIssue) -> dict[str, Any]:
    severities = [alert.finding.severity for alert in app.reviews.alerts_of(issue.id)]
    return issue.to_record() | {"alerting": min(severities, default=None)}


def _complaint(review: Review, votes: int | None, expected_votes: float) -> Complaint:
    posted_at = moment(review.posted_at_us)
    return Complaint(review.review_id, posted_at, review.rating, review.body, review.app_version, votes, expected_votes)
