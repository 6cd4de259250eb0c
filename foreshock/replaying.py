"""Play history for a person who is watching: a progress bar, then a summary."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

import polars as pl

from foreshock import terminal
from models.alerts.lifecycle import AlertEvent
from models.extent import Extent
from streams.clock import now_us
from streams.files.history import History
from streams.pipeline.ingest import IngestBatch
from streams.pipeline.live import Monitor
from streams.pipeline.outcome import Outcome
from streams.pipeline.parallel import worker_pool
from streams.pipeline.replay import batches
from streams.pipeline.transaction import Pipeline
from streams.records import Batch, Reject, Tally


@dataclass
class Summary:
    tally: Tally = field(default_factory=Tally)
    predictions: int = 0
    alerts: list[AlertEvent] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    extent: Extent = field(default_factory=Extent)

    @property
    def span_us(self) -> tuple[int, ...]:
        """The first and last time of a review or an app event, without those that are dated far from the rest."""
        return self.extent.span_us()

    def add(self, outcome: Outcome) -> None:
        self.tally += outcome.tally
        self.predictions += len(outcome.predictions)
        self.alerts += outcome.alerts
        self.rejects += outcome.rejects

    def cover(self, batch: Batch) -> None:
        times_us = batch.records.select(pl.col("at_us").filter(pl.col("type") != "votes")).to_series()
        self.extent.add(times_us.to_numpy())

    def show(self) -> None:
        alerts = {alert.id for alert in self.alerts}
        critical = {alert.id for alert in self.alerts if alert.severity == "critical"}
        terminal.say(f"{self.tally}.")
        terminal.show_rejects(self.rejects)
        terminal.say(
            f"Predictions: {self.predictions:,}. "
            f"Alerts: {len(critical):,} critical, {len(alerts - critical):,} warning."
        )


def play_with_progress(
    pipeline: Pipeline,
    history: History,
    take: Callable[[Outcome], None] | None = None,
    *,
    backfill: bool = False,
) -> Summary:
    """A `backfill` goes into a live store."""
    summary = Summary()

    def apply(batch: Batch) -> Outcome:
        # Beside a running monitor, transactions must be as short as its own.
        return monitor.apply(IngestBatch.of_history(batch)) if backfill else pipeline.process(batch, now_us())

    with ExitStack() as stack:
        pool = stack.enter_context(worker_pool(pipeline.model, cores=pl.thread_pool_size()))
        pipeline = replace(pipeline, pool=pool)
        monitor = stack.enter_context(closing(Monitor(pipeline)))
        advance = stack.enter_context(terminal.progress("Replaying", history.height))
        for batch in batches(history):
            outcome = apply(batch)
            summary.add(outcome)
            if not backfill:
                summary.cover(batch)
            if take:
                take(outcome)
            advance(batch.records.height)
    return summary
