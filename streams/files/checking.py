"""One file's rows as checked records."""

from collections.abc import Iterator, Sequence

import msgspec
import polars as pl
from msgspec import structs

from foreshock.errors import ForeshockError
from streams.files.columns import Columns
from streams.files.dates import Dates
from streams.files.documents import table_of
from streams.files.numbers import Numbers
from streams.files.opening import File
from streams.files.reading import Chunk, ReadOptions
from streams.files.shapes import Row
from streams.files.tables import table_chunks
from streams.records import Batch, Reject, check
from streams.records.checks import FIELDS
from streams.records.privacy import WITHHELD
from streams.records.wire import as_text

# A file that begins with so many bad records is not worth reading on.
_PATIENCE_RECORDS = 20_000


class NoRecords(ForeshockError):
    """The file is sound but empty, as the export of a quiet day is."""


class _Checker:
    def __init__(self, source: str, app_id: str | None, columns: Columns, dates: Dates) -> None:
        self.other_events = 0
        self._source = source
        self._app_id = app_id
        self._columns = columns
        self._dates = dates

    def check(self, chunk: Chunk) -> Batch:
        raw = self._columns.fields(chunk.table, self._app_id)
        self.other_events += chunk.table.height - raw.height

        def original(row: int) -> str:
            """Only the record's own fields, so that no reviewer's name is kept."""
            cells = {name: cell for name, cell in raw.row(row, named=True).items() if name in FIELDS and cell}
            return as_text(msgspec.json.encode(cells, enc_hook=str))

        batch = check(raw, self._source, original, read_times_us=self._dates.read_us)
        unparsed = chunk.rejects
        if "device_id" in raw or not all(map(self._columns.is_impersonal, chunk.header)):
            # Nothing tells which cell of a broken row is a name or a device's id. JSON has been seen to already.
            unparsed = [r if "JSON" in r.reason else structs.replace(r, record=WITHHELD) for r in unparsed]
        return Batch(batch.records, sorted([*unparsed, *batch.rejects], key=lambda reject: reject.position))


def check_rows(rows: Sequence[Row], source: str, app_id: str | None) -> Batch:
    """The same checks for a live source's rows, numbered from 1."""
    columns = Columns({})
    checker = _Checker(source, app_id, columns, Dates(source, ReadOptions(), tuple))
    return Batch.join(list(map(checker.check, table_of(enumerate(rows, 1), source, columns.wanted))))


def checked_batches(file: File, app_id: str | None, reading: ReadOptions, notes: list[str]) -> Iterator[Batch]:
    """Adds to `notes` what a person should know about how the file was read."""
    columns = Columns(reading.columns)

    def fields_again() -> Iterator[pl.DataFrame]:
        return (columns.fields(chunk.table, app_id) for chunk in table_chunks(file, columns.wanted))

    dates = Dates(file.name, reading, fields_again)
    checker, numbers = _Checker(file.name, app_id, columns, dates), Numbers(file.name, columns)
    header: dict[str, None] = {}
    is_usable, rejects = False, list[Reject]()
    for chunk in table_chunks(file, columns.wanted):
        header |= dict.fromkeys(chunk.header)
        numbers.check(chunk)
        batch = checker.check(chunk)
        is_usable |= not batch.records.is_empty()
        if not is_usable:
            rejects += batch.rejects
            if len(rejects) >= _PATIENCE_RECORDS:
                break
        yield batch

    if header and (absent := columns.absent(set(header))):
        raise ForeshockError(f"{file.name} has no column {reading.columns[absent[0]]!r}; {_listed(list(header))}")
    if rejects and not is_usable:
        raise ForeshockError(f"{file.name} holds no usable record ({_cause(rejects[0], list(header))}")
    if checker.other_events:
        notes.append(f"{file.name}: {checker.other_events:,} analytics events of other kinds were passed over.")
    if not is_usable:
        raise NoRecords(f"{file.name} holds no records")
    if version := min(numbers.short_versions, default=None):
        notes.append(f"{file.name} holds versions as numbers, so a version {version}0 would read as {version}.")
    if dates.met_no_zone:
        notes.append(f"Times with no zone were read as {reading.timezone} (--timezone).")


def _cause(first: Reject, header: list[str]) -> str:
    cause, field = f"at {first.position}: {first.reason})", first.reason.removesuffix(" is missing")
    if "daily device installs" in map(str.lower, header):
        return f"{cause}: Play's install reports are daily totals, and Foreshock needs each device's events"
    if field == "app_id" and first.record != "{}":
        return f"{cause}; name the app with --app"
    if field in FIELDS:
        return f"{cause}; name its column with --column {field}=NAME; {_listed(header)}"
    return cause


def _listed(header: list[str]) -> str:
    return f"its columns are {', '.join(header)[:300]!r}"
