"""Delete what the store holds of one app, or of one review's words."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, select, update

from models.review_stream import ReviewState
from streams.paging import Pager
from streams.store import Store, schema, states
from streams.store.states import EVENT_STATES, REVIEW_STATES
from streams.triage import NotFound

_REMOVED = "[removed]"

Scrub = Callable[[Any], Any]


def forget_app(store: Store, app_id: str, now_us: int) -> None:
    with store.transaction() as db:
        reviews, events = REVIEW_STATES.lock(db, [app_id])[app_id], EVENT_STATES.lock(db, [app_id])[app_id]
        if not (reviews.clock_us or events.clock_us):
            raise NotFound(f"the store {store.name} has no app {app_id}")
        db.execute(delete(schema.outbox).where(schema.outbox.c.app_id == app_id))
        # Whoever was paged must not be left with an alert that never ends.
        for state in reviews, events:
            Pager().save(db, state.alerts.resolve_all(app_id, state.clock_us, "the app's data was deleted"), now_us)
        for table in schema.metadata.sorted_tables:
            if "app_id" in table.c and table is not schema.outbox:
                db.execute(delete(table).where(table.c.app_id == app_id))
        _delete_rejects(db, app_id)


def forget_review(store: Store, app_id: str, review_id: str) -> None:
    """Its id, times and stars stay, so that a source which lists it again does not bring the words back."""
    key = app_id, review_id
    with store.transaction() as db:
        state = REVIEW_STATES.lock(db, [app_id])[app_id]
        ledger = states.load_ledger(db, [key])
        if key not in ledger.reviews:
            raise NotFound(f"the store {store.name} has no review {review_id} of {app_id}")
        review = ledger.reviews[key]
        ledger.reviews[key] = msgspec.structs.replace(review, text="", title="", language="", country="")
        states.save_ledger(db, ledger, [key])

        scored = states.load_predictions(db, [key]).get(key)
        if scored and review.is_complaint and (issue := state.issues.find(scored.issue_id)):
            issue.remove(review)
            issue.expect(scored.prediction, -1)
        own = schema.predictions.c
        db.execute(delete(schema.predictions).where(own.app_id == app_id, own.review_id == review_id))

        scrub = _scrubber(review.body)
        _scrub_state(state, scrub)
        REVIEW_STATES.save(db, {app_id: state})
        _scrub_alerts(db, app_id, scrub)
        _delete_rejects(db, app_id, review_id)


def _scrubber(body: str) -> Scrub:
    """Quotes and titles are excerpts of a review, alone or within “marks”."""
    words = " ".join(body.split()).casefold()

    def without(text: str) -> str:
        return _REMOVED if (bare := text.strip("…").casefold()) and bare in words else text

    def scrub(value: Any) -> Any:
        if isinstance(value, dict):
            return value | {name: scrub(value[name]) for name in value.keys() & {"title", "evidence", "quotes"}}
        if isinstance(value, list):
            return list(map(scrub, value))
        return re.sub("(?<=“).*(?=”)", lambda quoted: without(quoted[0]), without(value))

    return scrub


def _scrub_state(state: ReviewState, scrub: Scrub) -> None:
    for issue in state.issues.issues:
        issue.title = issue.title if issue.is_renamed else scrub(issue.title)
    for row in state.spikes.recent.rows:
        row.text = scrub(row.text)
    for alert in state.alerts.open:
        seen = alert.finding
        alert.finding = msgspec.structs.replace(seen, title=scrub(seen.title), evidence=scrub(seen.evidence))


def _scrub_alerts(db: Connection, app_id: str, scrub: Scrub) -> None:
    alerts, outbox = schema.alerts, schema.outbox
    for line in db.execute(select(alerts).where(alerts.c.app_id == app_id)).all():
        words = {"title": line.title, "evidence": line.evidence}
        if scrub(words) != words:
            db.execute(update(alerts).where(alerts.c.id == line.id, alerts.c.sequence == line.sequence), scrub(words))
    for message in db.execute(select(outbox).where(outbox.c.app_id == app_id)).all():
        record = msgspec.json.decode(message.payload)
        if scrub(record) != record:
            db.execute(update(outbox).where(outbox.c.id == message.id), {"payload": msgspec.json.encode(scrub(record))})


def _delete_rejects(db: Connection, *ids: str) -> None:
    """Those that name every one of these ids."""
    quoted = (msgspec.json.encode(name).decode() for name in ids)
    record = schema.rejects.c.record
    db.execute(delete(schema.rejects).where(*(record.contains(text, autoescape=True) for text in quoted)))
