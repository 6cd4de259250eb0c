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
        # Whoever was paged must not be left with an alert that never ends.
        for state in reviews, events:
            Pager().save(db, state.alerts.resolve_all(app_id, state.clock_us, "the app's data was deleted"), now_us)
        _rewrite_messages(db, app_id, _bare_resolution)
        # A silent source's alert is about the monitor, and ends with the silence.
        db.execute(
            delete(schema.alerts).where(schema.alerts.c.app_id == app_id, schema.alerts.c.kind != "source_silent")
        )
        for table in schema.metadata.sorted_tables:
            if "app_id" in table.c and table not in (schema.outbox, schema.alerts):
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

        # The words from before an edit are known only by their time.
        earlier = [
            row.text for row in state.spikes.recent.rows if row.at_us == review.posted_at_us < review.updated_at_us
        ]
        scrub = _scrubber(" ".join([review.body, *earlier]))
        _scrub_state(state, scrub)
        REVIEW_STATES.save(db, {app_id: state})
        _scrub_alerts(db, app_id, scrub)
        _rewrite_messages(db, app_id, scrub)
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
    alerts = schema.alerts
    for line in db.execute(select(alerts).where(alerts.c.app_id == app_id)).all():
        words = {"title": line.title, "evidence": line.evidence}
        if scrub(words) != words:
            db.execute(update(alerts).where(alerts.c.id == line.id, alerts.c.sequence == line.sequence), scrub(words))


def _bare_resolution(record: dict[str, Any]) -> dict[str, Any] | None:
    return record | {"title": _REMOVED, "evidence": {}} if record.get("status") == "resolved" else None


def _rewrite_messages(db: Connection, app_id: str, rewrite: Scrub) -> None:
    """Those that wait, and those that a destination refused. A message that is rewritten to None is deleted."""
    outbox, rejects = schema.outbox, schema.rejects
    refused = rejects.c.source.startswith("to ") & rejects.c.record.contains(_quoted(app_id), autoescape=True)
    for text, is_own in (outbox.c.payload, outbox.c.app_id == app_id), (rejects.c.record, refused):
        table = text.table
        for row_id, stored in db.execute(select(table.c.id, text).where(is_own)).all():
            record = msgspec.json.decode(stored)
            if (rewritten := rewrite(record)) is None:
                db.execute(delete(table).where(table.c.id == row_id))
            elif rewritten != record:
                data = msgspec.json.encode(rewritten)
                db.execute(
                    update(table).where(table.c.id == row_id), {text.name: data if table is outbox else data.decode()}
                )


def _quoted(name: str) -> str:
    return msgspec.json.encode(name).decode()


def _delete_rejects(db: Connection, *ids: str) -> None:
    """Those that name every one of these ids."""
    record = schema.rejects.c.record
    db.execute(delete(schema.rejects).where(*(record.contains(_quoted(name), autoescape=True) for name in ids)))
