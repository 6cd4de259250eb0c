"""What the monitor does by the clock alone: send what has become due, log its troubles, and show that it lives."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from foreshock import troubles
from foreshock.notify.heartbeat import beat
from foreshock.text import plain
from foreshock.troubles import Trouble
from streams.alerting import notification
from streams.clock import now_us
from streams.pipeline.live import Monitor
from streams.store import StoreUnavailable

log = logging.getLogger(__name__)

_ROUND_S, _LONGEST_PAUSE_S, _HEARTBEAT_S = 2, 30, 60


@dataclass
class Watchdog:
    monitor: Monitor
    #: None is every source that the store knows.
    source_names: Collection[str] | None = None
    #: Speaks for a Kafka worker. The monitor's own progress is always checked.
    is_consuming: Callable[[], bool] = lambda: True
    heartbeat_url: str | None = None

    def is_progressing(self) -> bool:
        return self.monitor.is_healthy and self.is_consuming()

    def troubles(self, db: Connection | None) -> list[Trouble]:
        """Without the store, only the worker's own."""
        monitor = self.monitor
        own = troubles.of_worker(self.is_progressing(), monitor.waiting_records, monitor.write_failure)
        return [*own, *(troubles.of_store(db, self.source_names, now_us()) if db else ())]

    async def run(self) -> None:
        logged: set[str] = set()
        beat_at_s = 0.0
        while True:
            is_beat_due = time.monotonic() >= beat_at_s
            if is_beat_due or self.monitor.write_failure:
                await self.monitor.try_writing()
            started_s = time.monotonic()
            found = await asyncio.to_thread(self._go_round)
            # A round reads every open alert, so with thousands of them it comes less often.
            pause_s = min(max(_ROUND_S, 20 * (time.monotonic() - started_s)), _LONGEST_PAUSE_S)
            logged = _log_changes(found, logged)
            if is_beat_due:
                beat_at_s = time.monotonic() + _HEARTBEAT_S
                # A source has an alert of its own, which can reach people.
                if self.heartbeat_url and all(trouble.kind == "source" for trouble in found):
                    await beat(self.heartbeat_url)
            await asyncio.sleep(pause_s)

    def _go_round(self) -> list[Trouble]:
        with suppress(StoreUnavailable):
            notification.reconcile(self.monitor.store, now_us())
        with suppress(StoreUnavailable), self.monitor.store.reading() as db:
            return self.troubles(db)
        return self.troubles(None)


def _log_changes(found: list[Trouble], logged: set[str]) -> set[str]:
    summaries = {trouble.summary for trouble in found}
    for trouble in found:
        if trouble.summary not in logged:
            log.error("%s", plain(str(trouble)))
    for summary in sorted(logged - summaries):
        log.warning("no longer so: %s", plain(summary))
    return summaries
