"""What a file cannot say about itself, and the rows that every format is read into."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
import webencodings
from msgspec import Struct

from streams.records import Reject
from streams.records.checks import FIELDS

POSITION = " position"  # No header can clash with it, as headers are trimmed.
CHUNK_ROWS = 100_000

# Whether the caller knows a column of this name. That is how a header is told from the rows around it.
IsKnown = Callable[[str], bool]


class ReadOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: The zone of times that name none.
    timezone: str = "UTC"
    #: How to read 01/02/2027. Left out, each file's other dates decide.
    dates: Literal["day-first", "month-first"] | None = None
    #: The column for each field that has an unusual name. An empty name leaves the field out.
    columns: dict[str, str] = {}
    #: The encoding of text that has no byte-order mark.
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"there is no time zone {self.timezone!r}: give a name like Europe/Berlin") from None
        if not webencodings.lookup(self.encoding):
            raise ValueError(f"there is no encoding {self.encoding!r}: give a name like windows-1252")
        if unknown := self.columns.keys() - FIELDS:
            raise ValueError(f"there is no field {min(unknown)!r}: choose from {', '.join(FIELDS)}")


class Chunk(NamedTuple):
    """Some rows with their `POSITION`, the rows that could not be parsed, and the names of all columns."""

    table: pl.DataFrame
    rejects: Sequence[Reject]
    header: Sequence[str]
    #: Gives the cells of `table` that are floating-point numbers, if it may have any. It may take a while.
    numbers: Callable[[], pl.DataFrame] | None = None
    #: Whether the rows are records as a topic would carry them, so that no name or value needs a second look.
    is_records: bool = False
