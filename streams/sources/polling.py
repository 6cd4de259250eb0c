"""Poll each source on one worker at a time, and move its cursor only once its records are durable."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl
from sqlalchemy import Connection

from foreshock.errors import ForeshockError
from models.alerts.lifecycle import AlertEvent
from models.time import DAY_US, SECOND_US
from streams import clock
from streams.alerting import notification
from streams.kafka.publishing import Publisher
from streams.pipeline import sending
from streams.pipeline.ingest import RawRecords
from streams.pipeline.live import Monitor
from streams.records import Batch
from streams.sources.base import Source, SourceError
from streams.sources.health import Cursor, Health, read_cursors
from streams.store import StoreUnavailable, outbox

log = logging.getLogger(__name__)

_LEASE_US = 60 * SECOND_US
_RETRY_S = 5


@dataclass(frozen=True)
class Intake:
    """Where sources' records go: to the topics if there is a `publisher`, else straight to the monitor."""

    monitor: Monitor
    publisher: Publisher | None = None

    async def take(self, source: str, batch: Batch, live_from_us: int) -> None:
        """Older records are history, which pages nobody. A topic cannot say so, so they go straight to the store."""
        is_history = (pl.col("at_us") >= live_from_us).cum_sum() == 0
        if (history := batch.records.filter(is_history)).height:
            await self.monitor.ingest_history(Batch(history))
        async for chunk in sending.paced([batch.records.filter(~is_history)]):
            if self.publisher:
                await sending.publish(self.publisher, chunk)
            else:
                await self.monitor.ingest(RawRecords(chunk["json"].to_list(), range(1, chunk.height + 1), source))
        if batch.rejects:
            await self.monitor.ingest(RawRecords([], [], source, notices=batch.rejects))


class _LeaseLost(Exception):
    pass


@dataclass
class Poller:
    source: Source
    intake: Intake
    announce: Callable[[AlertEvent], None] = lambda alert: None
    now_us: Callable[[], int] = clock.now_us
    _holder: str = field(default_factory=lambda: secrets.token_hex(8), init=False)
    _has_polled: bool = field(default=False, init=False)

    async def run(self) -> None:
        while True:
            try:
                pause_s = await self.poll_if_due()
            except StoreUnavailable as error:
                log.warning("%s is put off: %s", self.source.name, error)
                pause_s = _RETRY_S
            await asyncio.sleep(pause_s)

    async def poll_if_due(self) -> float:
        """Return the seconds until it is worth calling again."""
        try:
            cursor = await asyncio.to_thread(self._claim)
            # A restart is how mended settings arrive.
            if self.now_us() >= cursor.health.next_poll_at_us or (
                cursor.health.needs_a_person and not self._has_polled
            ):
                self._has_polled = True
                await self._keeping_lease(self._poll(cursor))
        except _LeaseLost:
            return _RETRY_S
        finally:
            await asyncio.to_thread(self._release)
        return max(0, cursor.health.next_poll_at_us - self.now_us()) / SECOND_US

    async def _poll(self, cursor: Cursor) -> None:
        source, health, now_us = self.source, cursor.health, self.now_us()
        if health.app_id != source.app_id:
            # Under its new name the app has none of what the source has given so far.
            health.app_id, health.succeeded_at_us, cursor.position = source.app_id, None, b""
        # At first a source gives all that it has, and an incident of last month must wake nobody.
        live_from_us = 0 if health.succeeded_at_us else now_us - DAY_US
        failure, has_news = None, False
        try:
            async for step in source.poll(cursor.position, now_us):
                await self.intake.take(source.name, step.batch, live_from_us)
                times_us = step.batch.records.filter(pl.col("type") != "votes")["at_us"]
                has_news |= len(times_us) > 0
                health.received(times_us[-1] if len(times_us) else 0, now_us)
                if step.position and step.position != cursor.position:
                    cursor.position = step.position
                    await asyncio.to_thread(self._save, cursor)
        except _LeaseLost:
            raise
        except ForeshockError as error:
            failure = error if isinstance(error, SourceError) else SourceError(str(error))
        except Exception as error:
            # An answer that nobody foresaw must not stop the monitor, and its text may hold a secret.
            log.exception("%s failed unexpectedly", source.name)
            failure = SourceError(f"an unexpected {type(error).__name__}: see the log")
        if failure and (not health.failures or str(failure) != health.error):
            log.warning("%s failed: %s", source.name, failure)
        health.polled(failure, self.now_us(), source.config.every_seconds)
        events = health.judge(self.now_us(), source.config.silent_after_hours, source.config.silent_severity)
        await asyncio.to_thread(self._save, cursor, events)
        if source.store and not (failure or has_news):
            note = self.intake.monitor.pipeline.note_no_news
            events += await asyncio.to_thread(note, source.app_id, source.store, health.newest_record_us, now_us)
        for event in events:
            self.announce(event)

    async def _keeping_lease(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_LEASE_US / SECOND_US / 4))[0]:
                with suppress(StoreUnavailable):
                    await asyncio.to_thread(self._claim)
            task.result()
        finally:
            task.cancel()

    def _claim(self) -> Cursor:
        with self.intake.monitor.store.transaction() as db:
            self._hold(db)
            cursor = read_cursors(db).get(self.source.name)
        return cursor or Cursor(Health(self.source.name, self.source.app_id, self.now_us()))

    def _save(self, cursor: Cursor, events: Sequence[AlertEvent] = ()) -> None:
        with self.intake.monitor.store.transaction() as db:
            self._hold(db)
            cursor.save(db)
            if events:
                self.intake.monitor.pipeline.save_alerts(db, events, self.now_us())
            elif own := cursor.health.alerts.open:
                notification.revise(db, own[0], self.now_us())

    def _hold(self, db: Connection) -> None:
        now_us = self.now_us()
        if not outbox.take_lease(db, f"source:{self.source.name}", self._holder, now_us, now_us + _LEASE_US):
            raise _LeaseLost

    def _release(self) -> None:
        with suppress(StoreUnavailable), self.intake.monitor.store.transaction() as db:
            outbox.release_leases(db, self._holder)
