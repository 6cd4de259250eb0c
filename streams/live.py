"""The pipeline inside an event loop: the part that the embedded monitor and the Faust worker share."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from operator import add
from typing import NamedTuple, Self

import polars as pl

from encoders.errors import ForeshockError
from streams.clock import now_us
from streams.pipeline import Gap, Outcome, Pipeline, Span
from streams.records import Batch, Reject, decode_json, encode_json, split_votes
from streams.store import StoreUnavailable, retention

log = logging.getLogger(__name__)

UNHEALTHY_AFTER_S = 60
_SWEEP_INTERVAL_S = 6 * 3600
# A transaction locks its apps and delays a shutdown, so it takes no more reviews than encode in about this time.
_ENCODING_BUDGET_S = 2
_MIN_REVIEWS, _MAX_REVIEWS = 8, 10_000
_PROBE = ["Since the last update the app closes whenever I open a note, and what I had written is gone."] * _MIN_REVIEWS

Listener = Callable[[Outcome, float], None]


class _Piece(NamedTuple):
    batch: Batch
    received_at_us: int
    span: Span | None

    def halves(self) -> tuple[Self, Self]:
        positions = self.batch.records["position"].unique(maintain_order=True)
        middle = positions[len(positions) // 2]
        rejects = [reject for reject in self.batch.rejects if reject.position < middle]
        first = Batch(self.batch.records.filter(pl.col("position") < middle), rejects)
        return (
            self._replace(batch=first, span=self.span and self.span._replace(end=middle)),
            self._replace(batch=self.batch.since(middle), span=self.span and self.span._replace(start=middle)),
        )


class Monitor:
    """Runs one batch at a time, in order of arrival, off the event loop. Listeners get each outcome and its seconds."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.store = pipeline.store
        self.listeners: list[Listener] = []
        self.waiting_records = 0
        self._thread = ThreadPoolExecutor(1, "pipeline")
        self._closing = False
        self._progress_at_s = time.monotonic()

    @property
    def is_healthy(self) -> bool:
        """Nothing waits, or a transaction has lately ended."""
        return not self.waiting_records or time.monotonic() - self._progress_at_s < UNHEALTHY_AFTER_S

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
            return self._apply(_Piece(batch, received_at_us, span)), time.perf_counter() - started

        if not self.waiting_records:
            self._progress_at_s = time.monotonic()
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
                await asyncio.to_thread(retention.sweep, self.store, limits, now_us(), lambda: self._closing)
            except StoreUnavailable as error:
                log.warning("retention is put off: %s", error)
            await asyncio.sleep(_SWEEP_INTERVAL_S)

    def close(self) -> None:
        self._closing = True
        self._thread.shutdown(cancel_futures=True)

    def _apply(self, piece: _Piece) -> Outcome:
        """Halve a piece that is too large, or that raises, until a record at fault stands alone."""
        if self._closing:
            raise StoreUnavailable("the monitor is stopping")
        self._progress_at_s = time.monotonic()
        records = piece.batch.records
        reviews = (records["type"] == "review").sum()
        if reviews <= _MIN_REVIEWS or reviews <= self._reviews_per_transaction:
            try:
                return self.pipeline.process(*piece)
            except (Gap, ForeshockError):
                raise
            except Exception:
                # An encoder that fails on everything is no record's fault, so that stops the monitor instead.
                self.pipeline.model.encoder.encode(_PROBE)
                if records.is_empty():
                    raise
                if records["position"].n_unique() == 1:
                    return self._try_once_more(piece)
        first, second = (vars(self._apply(half)).values() for half in piece.halves())
        return Outcome(*map(add, first, second))

    def _try_once_more(self, piece: _Piece) -> Outcome:
        try:
            return self.pipeline.process(*piece)
        except (Gap, ForeshockError):
            raise
        except Exception as error:
            record = piece.batch.records.head(1)
            source, position = record.select("source", "position").row(0)
            log.exception("rejecting %s:%d, which cannot be processed", source, position)
            reject = Reject(source, position, f"processing failed with {type(error).__name__}", encode_json(record)[0])
            return self.pipeline.process(*piece._replace(batch=Batch(rejects=[*piece.batch.rejects, reject])))

    @cached_property
    def _reviews_per_transaction(self) -> int:
        started = time.perf_counter()
        self.pipeline.model.encoder.encode(_PROBE)
        return min(_MAX_REVIEWS, int(len(_PROBE) * _ENCODING_BUDGET_S / (time.perf_counter() - started)))
