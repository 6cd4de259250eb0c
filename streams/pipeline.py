"""The pipeline that every driver calls: load what a batch touches, run the models, save it all in one transaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import polars as pl
from sqlalchemy import Connection

from models.alerts import Alert
from models.events import LATENESS_US, QualityRules, apply_events
from models.review_stream import Scored, apply_reviews
from models.reviews import Change, VoteCount
from models.time import HOUR_US
from models.votes import VoteModel
from streams import privacy
from streams.records import Batch, Reject, Tally, app_events, encode_json, review_records
from streams.store import Store, alerts, outbox, positions, rejects, states


class Span(NamedTuple):
    """The offsets of one partition that a batch covers; `end` is just past its last."""

    source: str
    start: int
    end: int


class Gap(Exception):
    """The batch starts beyond the stored position. The offsets in between must be applied first."""

    def __init__(self, missing: Span) -> None:
        self.missing = missing


@dataclass(frozen=True)
class Routes:
    """The outbox destinations that get each kind of output."""

    predictions: Sequence[str] = ()
    alerts: Sequence[str] = ()
    rejects: Sequence[str] = ()


@dataclass
class Outcome:
    predictions: list[Scored] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    used: int = 0
    repeated: int = 0

    @property
    def tally(self) -> Tally:
        return Tally(self.used, self.repeated, len(self.rejects))


@dataclass(frozen=True)
class Pipeline:
    """Holds no state of its own, so any worker can take any batch, and a failed batch can simply be tried again."""

    store: Store
    model: VoteModel
    quality_rules: Callable[[str], QualityRules] = lambda app_id: QualityRules()
    routes: Routes = Routes()

    def process(self, batch: Batch, received_at_us: int = 0, span: Span | None = None) -> Outcome:
        """Apply a batch whose counts have been split off. With a `span`, no offset is applied twice or skipped."""
        key = self.store.device_key
        with self.store.transaction() as db:
            if span:
                batch = _advance(db, batch, span)
            outcome = Outcome(rejects=list(batch.rejects))
            is_event = batch.records["type"] == "app_event"
            if not is_event.all():
                self._apply_reviews(db, batch.records.filter(~is_event), outcome)
            if is_event.any():
                self._apply_events(db, batch.records.filter(is_event), key, outcome)
            self._save_outputs(db, outcome, [privacy.conceal(r, key) for r in outcome.rejects], received_at_us)
        return outcome

    def _apply_reviews(self, db: Connection, rows: pl.DataFrame, outcome: Outcome) -> None:
        records = review_records(rows)
        apps = states.REVIEW_STATES.lock(db, rows["app_id"].unique())
        ledger = states.load_ledger(db, {record.key for record in records})
        earlier = states.load_predictions(db, ledger.reviews)

        changes: list[Change] = []
        unknown = []
        for row, (record, carried) in enumerate(zip(records, rows["carried"].to_list(), strict=True)):
            if isinstance(record, VoteCount) and not ledger.knows(record):
                unknown.append(row)
            elif change := ledger.enter(record):
                changes.append(change)
                outcome.used += not carried
            else:
                outcome.repeated += not carried
        result = apply_reviews(apps, earlier, changes, self.model)

        states.save_ledger(db, ledger, dict.fromkeys(change.review.key for change in changes))
        states.save_predictions(db, result.predictions)
        states.REVIEW_STATES.save(db, apps)
        outcome.predictions += result.predictions
        outcome.alerts += result.alerts
        outcome.rejects += _refuse(rows, unknown, "the votes are for a review that has not been seen")

    def _apply_events(self, db: Connection, rows: pl.DataFrame, key: bytes, outcome: Outcome) -> None:
        events = app_events(rows)
        events = events.with_columns(privacy.hash_devices(events, key)).drop("device_id")
        apps = states.EVENT_STATES.lock(db, events["app_id"].unique())
        result = apply_events(apps, states.load_histories(db, events["device"]), events, self.quality_rules)

        states.save_histories(db, result.histories)
        states.add_activity(db, result.activity)
        states.EVENT_STATES.save(db, apps)
        outcome.alerts += result.alerts
        outcome.used += events.height - result.repeated - len(result.late)
        outcome.repeated += result.repeated
        reason = f"the event is more than {LATENESS_US // HOUR_US} hours behind its app's newest event"
        outcome.rejects += _refuse(rows, list(result.late), reason)

    def save_alerts(self, db: Connection, lines: Sequence[Alert]) -> None:
        """Store alert lines and queue their delivery, within the caller's transaction."""
        alerts.save(db, lines)
        _enqueue(db, self.routes.alerts, lines)

    def _save_outputs(self, db: Connection, outcome: Outcome, refused: list[Reject], received_at_us: int) -> None:
        self.save_alerts(db, outcome.alerts)
        _enqueue(db, self.routes.predictions, outcome.predictions)
        rejects.save(db, refused, received_at_us)
        for destination in self.routes.rejects:
            outbox.enqueue(db, destination, [""] * len(refused), [msgspec.json.encode(r) for r in refused])


def _enqueue(db: Connection, destinations: Sequence[str], lines: Sequence[Scored | Alert]) -> None:
    for destination in destinations:
        payloads = [msgspec.json.encode(line.to_record()) for line in lines]
        outbox.enqueue(db, destination, [line.app_id for line in lines], payloads)


def _advance(db: Connection, batch: Batch, span: Span) -> Batch:
    """Move the stored position past the span, and return the part of the batch that is new."""
    next_offset = positions.lock(db, span.source)
    if span.start > next_offset:
        raise Gap(Span(span.source, next_offset, span.start))
    positions.move(db, span.source, max(span.end, next_offset))
    return batch.since(next_offset)


def _refuse(records: pl.DataFrame, rows: list[int], reason: str) -> list[Reject]:
    if not rows:
        return []
    refused = records[rows]
    return [
        Reject(source, position, reason, text)
        for source, position, text in zip(refused["source"], refused["position"], encode_json(refused), strict=True)
    ]
