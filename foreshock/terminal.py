"""What the commands print. Users' text is never read as markup or as control codes."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from foreshock.text import plain
from models.alerts.lifecycle import AlertEvent
from models.time import SECOND_US, rfc3339
from streams.records import Reject

_STYLES = {"critical": "bold red", "warning": "yellow", "resolved": "green"}
_REASONS_SHOWN = 5

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(line: str) -> None:
    console.print(plain(line))


def show_alert(alert: AlertEvent) -> None:
    label = alert.severity if alert.status == "firing" else alert.status
    at = rfc3339(alert.at_us - alert.at_us % SECOND_US)
    rest = plain(f"{alert.kind}  {alert.app_id}: {alert.title}")
    console.print(Text.assemble(f"{at}  ", (f"{label.upper():<10}", _STYLES[label]), rest))


def show_rejects(rejects: Sequence[Reject]) -> None:
    """The commonest reasons, each with the first place where it was met."""

    def fault(reject: Reject) -> str:
        return re.split(r', not "| \(byte ', reject.reason)[0]

    first = {fault(reject): reject for reject in reversed(rejects)}
    for reason, count in Counter(map(fault, rejects)).most_common(_REASONS_SHOWN):
        say(f"  {count:,} rejected like {first[reason].source}:{first[reason].position}: {first[reason].reason}")


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    errors = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)


def outlast_the_reader() -> None:
    """A service goes on in silence when its output is closed, where a command would exit."""
    console.on_broken_pipe = lambda: setattr(console, "quiet", True)  # type: ignore[method-assign]


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # A watched folder says how it read each file, as the commands do.
    logging.getLogger("streams.sources.folder").setLevel(logging.INFO)
    # These warn of every step of an ordinary rebalance.
    for name in ("faust", "mode"):
        logging.getLogger(name).setLevel(logging.ERROR)
