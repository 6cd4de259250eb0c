"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from streams.files import History

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="CSV, JSON, JSON Lines, Parquet or xlsx files, plain or gzipped; folders; or - for standard input.",
        show_default=False,
    ),
]
App = Annotated[str | None, Option(metavar="ID", help="The app, for records that name none.")]
Model = Annotated[str | None, Option(metavar="DIR", help="A vote model's folder, or static or transformer.")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Where the model runs.  [default: auto]")]
Kafka = Annotated[str | None, Option(metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
Store = Annotated[
    str | None, Option(metavar="URL", help="A SQLite file or postgresql:// URL.  [default: foreshock.db]")
]
Host = Annotated[str | None, Option(help="The address to listen on.  [default: 127.0.0.1]")]
Port = Annotated[int | None, Option(help="The port to listen on.  [default: 8750]")]
Notify = Annotated[
    list[str] | None, Option(metavar="URL", help="Send alerts to this webhook or other destination. Can be repeated.")
]

FileReader = Callable[[Sequence[Path]], "History"]


def _reader(
    app: App = None,
    timezone: Annotated[str, Option(metavar="ZONE", help="The zone of times that name none.")] = "UTC",
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="How to read 01/02/2027.  [default: as the file shows]")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="FIELD=NAME", help="A column with an unusual name, as in rating=Sterne.")
    ] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="For text that has no byte-order mark.")] = "utf-8",
) -> FileReader:
    from foreshock import terminal
    from streams.files import ReadOptions, read_history

    pairs = [pair.partition("=") for pair in column or ()]
    if not all(sign for _, sign, _ in pairs):
        raise BadParameter("give FIELD=NAME, as in rating=Sterne", param_hint="--column")
    try:
        columns = {field.strip(): name for field, _, name in pairs}
        reading = ReadOptions(timezone=timezone, dates=dates, columns=columns, encoding=encoding)
    except ValueError as error:
        raise BadParameter(str(error)) from None

    def read(paths: Sequence[Path]) -> "History":
        history = read_history(paths, app, reading)
        for note in (*history.columns, *history.notes):
            terminal.say(note)
        return history

    return read


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading files. Its first parameter, `read: FileReader`, reads by them."""
    shared = inspect.signature(_reader).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def with_reader(**given: Any) -> None:
        command(_reader(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    with_reader.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reader.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_reader
