"""Play history for a person who is watching: a progress bar, then a summary."""

from collections.abc import Callable
from dataclasses import dataclass, field

from foreshock import terminal
from models.alerts import Alert
from streams.clock import now_us
from streams.pipeline import Outcome, Pipeline
from streams.records import Batch, Reject, Tally
from streams.replay import play


@dataclass
class Summary:
    tally: Tally = field(default_factory=Tally)
    predictions: int = 0
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        self.tally += outcome.tally
        self.predictions += len(outcome.predictions)
        self.alerts += outcome.alerts
        self.rejects += outcome.rejects

    def show(self) -> None:
        alerts = {alert.id for alert in self.alerts}
        pages = {alert.id for alert in self.alerts if alert.severity == "critical"}
        terminal.say(f"{self.tally}.")
        terminal.show_rejects(self.rejects)
        terminal.say(
            f"Predictions: {self.predictions:,}. Alerts: {len(pages):,} critical, {len(alerts - pages):,} warning."
        )


def play_with_progress(pipeline: Pipeline, history: Batch, take: Callable[[Outcome], None] | None = None) -> Summary:
    summary = Summary()
    with terminal.progress("Replaying", history.records.height) as advance:
        for outcome, rows in play(pipeline, history, now_us()):
            summary.add(outcome)
            if take:
                take(outcome)
            advance(rows)
    return summary
