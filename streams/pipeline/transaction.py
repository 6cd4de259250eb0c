"""The pipeline that every driver calls: load what a batch touches, run the models, save it all in one transaction."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
import polars as pl
from sqlalchemy import Connection

from models.alerts.lifecycle import AlertEvent
from models.alerts.paging import PagingRules, People, Standing, nobody
from models.detectors.quality_drop.rules import QualityRules
from models.detectors.review_spike import ReviewRules
from models.events.actions import LATENESS_US
from models.events.apply import apply_events
from models.reviews.apply import Scored
from models.reviews.review import Change, Posted, VoteCount
from models.time import HOUR_US
from models.votes import VoteModel
from streams.alerting.notification import Pager, Timing
from streams.pipeline.parallel import Shard, WorkerPool
from streams.records import Batch, Reject, Tally, app_events, encode_json, privacy, review_records
from streams.store import Store, outbox, pinning, positions, rejects, states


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
    #: `alerts` get every line as it is. People get only what is decided for them.
    people: People = field(default=nobody, kw_only=True)


@dataclass
class Outcome:
    predictions: list[Scored] = field(default_factory=list)
    alerts: list[AlertEvent] = field(default_factory=list)
    #: What was decided for those lines, and for earlier ones that have reached people only now.
    decisions: list[Standing] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    used: int = 0
    #: The positions of the records that were known already.
    repeats: list[int] = field(default_factory=list)

    @property
    def repeated(self) -> int:
        return len(self.repeats)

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
    review_rules: Callable[[str], ReviewRules] = lambda app_id: ReviewRules()
    paging_rules: PagingRules = field(default_factory=PagingRules)
    #: Decide for people as if each alert were received at its own time.
    is_replay: bool = False
    #: Other processes to share large batches with.
    pool: WorkerPool | None = None

    def process(
        self, batch: Batch, received_at_us: int = 0, spans: Sequence[Span] = (), *, history: bool = False
    ) -> Outcome:
        """Apply a batch whose counts have been split off. Within `spans`, no offset is applied twice or skipped.

        Alerts that are raised on `history` reach nobody, unless they are still firing once their stream is live.
        """
        timing: Timing = "history" if history else "replay" if self.is_replay else "live"
        key = self.store.device_key
        with self.store.transaction() as db:
            # Workers lock in sorted order, so they cannot deadlock.
            for span in sorted(spans):
                batch = _advance(db, batch, span)
            outcome = Outcome(rejects=list(batch.rejects))
            is_event = batch.records["type"] == "app_event"
            alerting: set[str] = set()
            if not is_event.all():
                alerting |= self._apply_reviews(db, batch.records.filter(~is_event), outcome)
            if is_event.any():
                alerting |= self._apply_events(db, batch.records.filter(is_event), key, outcome, bool(spans), history)
            outcome.decisions = self._pager.save(db, outcome.alerts, received_at_us, timing)
            if alerting and timing == "live":
                outcome.decisions += self._pager.catch_up(db, received_at_us, alerting)
            self._save_outputs(db, outcome, [privacy.conceal(r, key) for r in outcome.rejects], received_at_us)
        return outcome

    def _apply_reviews(self, db: Connection, rows: pl.DataFrame, outcome: Outcome) -> set[str]:
        """Return the apps that have an open alert."""
        records = review_records(rows)
        apps = states.REVIEW_STATES.lock(db, rows["app_id"].unique())
        pinning.insist_on(db, self.model)
        ledger = states.load_ledger(db, {record.key for record in records})
        earlier = states.load_predictions(db, ledger.reviews)

        changes: list[Change] = []
        unknown = []
        for row, (carried, position) in enumerate(rows["carried", "position"].iter_rows()):
            record = records[row]
            if isinstance(record, VoteCount) and not ledger.knows(record):
                unknown.append(row)
            elif change := ledger.enter(record):
                changes.append(change)
                outcome.used += not carried
            elif not carried:
                outcome.repeats.append(position)
        # The votes of a better review are only stored.
        heard = [change for change in changes if isinstance(change, Posted) or change.review.is_complaint]
        shard = Shard(apps, {app_id: self.review_rules(app_id) for app_id in apps}, earlier, heard)
        # The database writes the reviews while the models read them.
        with ThreadPoolExecutor(1) as writer:
            saving = writer.submit(states.save_ledger, db, ledger, dict.fromkeys(c.review.key for c in changes))
            result = self._pool.apply(shard)
        saving.result()

        states.save_predictions(db, result.predictions, ledger.reviews)
        states.REVIEW_STATES.save(db, apps)
        outcome.predictions += result.predictions
        outcome.alerts += result.alerts
        outcome.rejects += refuse(rows, unknown, "the votes are for a review that has not been seen")
        return {app_id for app_id, state in apps.items() if state.alerts.open}

    def _apply_events(
        self, db: Connection, rows: pl.DataFrame, key: bytes, outcome: Outcome, by_lane: bool, history: bool
    ) -> set[str]:
        apps = states.EVENT_STATES.lock(db, rows["app_id"].unique())
        for own in rows.partition_by("source") if by_lane else [rows]:
            events = app_events(own)
            events = events.with_columns(privacy.hash_devices(events, key)).drop("device_id")
            histories, lane = states.load_histories(db, events["device"]), own["source"][0] if by_lane else None
            result = apply_events(apps, histories, events, self.quality_rules, lane=lane, backfill=history)

            states.save_histories(db, result.histories)
            states.add_activity(db, result.activity)
            outcome.alerts += result.alerts
            outcome.used += events.height - len(result.repeats) - len(result.late)
            outcome.repeats += own["position"].gather(result.repeats).to_list()
            reason = f"the event is more than {LATENESS_US // HOUR_US} hours behind its app's newest event"
            outcome.rejects += refuse(own, result.late, reason)
        states.EVENT_STATES.save(db, apps)
        return {app_id for app_id, state in apps.items() if state.alerts.open}

    def save_alerts(self, db: Connection, lines: Sequence[AlertEvent], now_us: int = 0) -> list[Standing]:
        """Store alert lines, decide who hears of them and queue their delivery, within the caller's transaction."""
        return self._pager.save(db, lines, now_us or max((line.at_us for line in lines), default=0))

    def catch_up(self, now_us: int) -> list[Standing]:
        """Call every minute or so: an alert that was held back need not wait for its app's next record."""
        with self.store.transaction() as db:
            return self._pager.catch_up(db, now_us)

    @cached_property
    def _pager(self) -> Pager:
        return Pager(self.paging_rules, self.routes.people, self.routes.alerts)

    @cached_property
    def _pool(self) -> WorkerPool:
        return self.pool or WorkerPool(self.model)

    def _save_outputs(self, db: Connection, outcome: Outcome, refused: list[Reject], received_at_us: int) -> None:
        _enqueue(db, self.routes.predictions, outcome.predictions)
        rejects.save(db, refused, received_at_us)
        for destination in self.routes.rejects:
            outbox.enqueue(db, destination, [""] * len(refused), [msgspec.json.encode(r) for r in refused])


def _enqueue(db: Connection, destinations: Sequence[str], lines: Sequence[Scored]) -> None:
    for destination in destinations:
        payloads = [msgspec.json.encode(line.to_record()) for line in lines]
        outbox.enqueue(db, destination, [line.app_id for line in lines], payloads)


def _advance(db: Connection, batch: Batch, span: Span) -> Batch:
    """Move the stored position past the span, and return the part of the batch that is new."""
    next_offset = positions.lock(db, span.source)
    if span.start > next_offset:
        raise Gap(Span(span.source, next_offset, span.start))
    positions.move(db, span.source, max(span.end, next_offset))
    return batch.since(span.source, next_offset) if next_offset > span.start else batch


def refuse(records: pl.DataFrame, rows: list[int], reason: str) -> list[Reject]:
    if not rows:
        return []
    refused = records[rows]
    return [
        Reject(source, position, reason, text)
        for source, position, text in zip(refused["source"], refused["position"], encode_json(refused), strict=True)
    ]
