"""The pipeline inside an event loop: the part that the embedded monitor and the Faust worker share."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from streams.clock import now_us
from streams.pipeline import Outcome, Pipeline, Span
from streams.records import Batch, Reject, decode_json, split_votes
from streams.store import StoreUnavailable, retention

log = logging.getLogger(__name__)

_SWEEP_INTERVAL_S = 6 * 3600

Listener = Callable[[Outcome, float], None]


class Monitor:
    """Runs one batch at a time, in order of arrival, off the event loop. Listeners get each outcome and its seconds."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.store = pipeline.store
        self.listeners: list[Listener] = []
        self.waiting_records = 0
        self._thread = ThreadPoolExecutor(1, "pipeline")

    async def ingest(
        self,
        values: Sequence[bytes],
        positions: Sequence[int],
        source: str,
        span: Span | None = None,
        notices: Sequence[Reject] = (),
    ) -> Outcome:
        """Return once the JSON records' effects are durable. `notices` join their rejects."""

        def process() -> tuple[Outcome, float]:
            started, received_at_us = time.perf_counter(), now_us()
            decoded = decode_json(values, positions, source, received_at_us)
            batch = Batch(split_votes(decoded.records, received_at_us), [*notices, *decoded.rejects])
            return self.pipeline.process(batch, received_at_us, span), time.perf_counter() - started

        self.waiting_records += len(values)
        try:
            outcome, seconds = await asyncio.wrap_future(self._thread.submit(process))
        finally:
            self.waiting_records -= len(values)
        for listener in self.listeners:
            listener(outcome, seconds)
        return outcome

    async def keep_within(self, limits: retention.Retention) -> None:
        while True:
            try:
                await asyncio.to_thread(retention.sweep, self.store, limits, now_us())
            except StoreUnavailable as error:
                log.warning("retention is put off: %s", error)
            await asyncio.sleep(_SWEEP_INTERVAL_S)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
