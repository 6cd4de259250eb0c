"""Training's progress: a bar for each phase at a terminal, and a line for each tenth in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID, TextColumn

from encoders.base import Report

_LOSS_SMOOTHING = 0.95


@contextmanager
def reporting() -> Iterator[Report]:
    console = Console(stderr=True, highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[note]}")
    tasks: dict[str, TaskID] = {}
    losses: dict[str, float] = {}
    tenths: dict[str, int] = {}

    def report(phase: str, done: int, total: int, loss: float | None) -> None:
        if loss is not None:
            losses[phase] = _LOSS_SMOOTHING * losses.get(phase, loss) + (1 - _LOSS_SMOOTHING) * loss
        note = f"loss {losses[phase]:.3f}" if phase in losses else ""
        if phase not in tasks:
            tasks[phase] = bars.add_task(phase, note=note)
        bars.update(tasks[phase], completed=done, total=total, note=note)
        if bars.disable and tenths.get(phase) != (tenth := 10 * done // total):
            tenths[phase] = tenth
            console.print(f"{phase}: {done:,} of {total:,} {note}".rstrip())

    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        yield report
