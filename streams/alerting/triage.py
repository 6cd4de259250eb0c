"""What people do about alerts and issues. Each action takes a batch's locks, so any process may call it."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from foreshock.errors import ForeshockError
from models.alerts.kinds import alert_kind
from models.alerts.paging import WHOLE_APP, Standing, mute_scope
from models.issues import Issue
from models.issues.issue import release_order
from models.reviews.state import ReviewState
from streams.alerting.notification import Pager
from streams.pipeline.table import STREAMS
from streams.store import Store, alerts, issues, mutes
from streams.store.states import REVIEW_STATES, AppStates, State

_MAX_TITLE_CHARS = 120


class NotFound(ForeshockError):
    """There is no such alert, app or issue."""


def acknowledge(store: Store, alert_id: str, now_us: int) -> None:
    """Someone is on it, so its escalation wakes nobody. A further rise or a new cause is a new alert, and does."""
    with store.transaction() as db:
        alerts.lock(db)
        standing = _firing(db, alert_id)
        standing.acknowledged_at_us = standing.acknowledged_at_us or now_us
        alerts.save(db, [standing])


def mute(store: Store, alert_or_app_id: str, until_us: int, now_us: int) -> None:
    """Hold back an alert and later ones about the same thing, or all of an app's. An `until_us` of now unmutes."""
    with store.transaction() as db:
        if standing := alerts.find(db, alert_or_app_id):
            mutes.save(db, standing.line.app_id, mute_scope(standing.line), until_us, now_us)
        elif any(stream.states.read(db, [alert_or_app_id]) for stream in STREAMS.values()):
            mutes.save(db, alert_or_app_id, WHOLE_APP, until_us, now_us)
        else:
            raise NotFound(f"there is no alert or app {alert_or_app_id}")


def resolve(store: Store, alert_id: str, now_us: int) -> None:
    """Its detector remembers the incident, so the same rise does not fire again."""
    with store.transaction() as db:
        line = _firing(db, alert_id).line
        if not (stream := alert_kind(line.kind).stream):
            raise ForeshockError("this alert resolves when its source answers again: mute it instead")
        _resolve(db, STREAMS[stream].states, line.app_id, alert_id, now_us)


def mark_fixed(store: Store, app_id: str, issue_id: str, version: str, now_us: int) -> None:
    """Resolve the issue's alerts. Earlier versions no longer count, and a later one reopens it as a regression."""
    if not release_order(version):
        raise ForeshockError("a version needs a number, such as 4.2.1")
    with _editing(store, app_id) as (db, state):
        issue = _issue(state, issue_id)
        issue.fixed_in, issue.is_known = version, False
        state.spikes.recount(issue)
        Pager().save(db, state.close_issue(app_id, issue.id, f"marked as fixed in {version}"), now_us)


def mark_known(store: Store, app_id: str, issue_id: str, now_us: int, *, known: bool = True) -> None:
    """A known issue is no fault: its alerts resolve and its complaints leave the counts. `known=False` undoes it."""
    with _editing(store, app_id) as (db, state):
        issue = _issue(state, issue_id)
        issue.is_known, issue.fixed_in = known, ""
        state.spikes.recount(issue)
        if known:
            Pager().save(db, state.close_issue(app_id, issue.id, "marked as known, not a fault"), now_us)


def rename(store: Store, app_id: str, issue_id: str, title: str) -> None:
    title = " ".join(title.split())
    if not (0 < len(title) <= _MAX_TITLE_CHARS and title.isprintable()):
        raise ForeshockError(f"a title needs 1 to {_MAX_TITLE_CHARS} printable characters")
    with _editing(store, app_id) as (_, state):
        issue = _issue(state, issue_id)
        issue.title, issue.is_renamed = title, True


def merge(store: Store, app_id: str, source_id: str, target_id: str, now_us: int) -> None:
    """The target takes over the source's complaints, past and future, and its own marks hold for them."""
    with _editing(store, app_id) as (db, state):
        source, target = _issue(state, source_id), _issue(state, target_id)
        if source is target:
            raise ForeshockError(f"{source_id} and {target_id} are one issue already")
        state.issues.merge(source, target)
        state.spikes.recount(target, source.id)
        issues.refile(db, app_id, source.id, target.id)
        if target.is_known:
            Pager().save(db, state.close_issue(app_id, target.id, "merged into a known issue"), now_us)


def _resolve(db: Connection, states: AppStates[State], app_id: str, alert_id: str, now_us: int) -> None:
    state = states.lock(db, [app_id])[app_id]
    # A batch may have resolved it while this waited for the lock.
    found = [alert for alert in state.alerts.open if alert.id == alert_id]
    lines = [state.alerts.resolve(app_id, state.clock_us, alert, "resolved by a person") for alert in found]
    states.save(db, {app_id: state})
    Pager().save(db, lines, now_us)


@contextmanager
def _editing(store: Store, app_id: str) -> Iterator[tuple[Connection, ReviewState]]:
    with store.transaction() as db:
        state = REVIEW_STATES.lock(db, [app_id])[app_id]
        if not state.reviews:
            raise NotFound(f"the store {store.name} has no reviews of {app_id}")
        yield db, state
        REVIEW_STATES.save(db, {app_id: state})


def _issue(state: ReviewState, issue_id: str) -> Issue:
    if issue := state.issues.find(issue_id):
        return issue
    raise NotFound(f"the app has no issue {issue_id}")


def _firing(db: Connection, alert_id: str) -> Standing:
    standing = alerts.find(db, alert_id)
    if standing is None:
        raise NotFound(f"there is no alert {alert_id}")
    if standing.line.status != "firing":
        raise ForeshockError(f"the alert {alert_id} is already resolved")
    return standing
