"""CSV and Parquet files as tables."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import polars as pl

from encoders.errors import ForeshockError
from streams.files.text import line_chunks
from streams.records import MAX_RECORD_BYTES, Reject
from streams.records.wire import as_text

_CHUNK_ROWS = 100_000
POSITION = " position"  # No header can clash with it, as headers are trimmed.

Chunk = tuple[pl.DataFrame, list[Reject]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ForeshockError(f"cannot read {path}: {error.strerror or error}") from None
    except (pl.exceptions.PolarsError, UnicodeError) as error:
        raise ForeshockError(f"cannot read {path}: {str(error).splitlines()[0]}") from None


def read_table(path: Path) -> pl.DataFrame:
    """A whole table as text, for files that hold no records, such as ratings."""
    with reading(path):
        chunks = list(table_chunks(path))
    for _, rejects in chunks:
        if rejects:
            raise ForeshockError(f"{path}, line {rejects[0].position}: {rejects[0].reason}")
    if not chunks:
        raise ForeshockError(f"{path} is empty")
    return pl.concat(table for table, _ in chunks).drop(POSITION).cast(pl.String)


def table_chunks(path: Path) -> Iterator[Chunk]:
    """Rows with their `POSITION`, and the rows that do not fit the header."""
    if path.suffix.lower() != ".parquet":
        return _csv_chunks(path)
    with path.open("rb") as file:
        table = pl.read_parquet(file).with_row_index(POSITION, 1)
    return ((rows, []) for rows in table.iter_slices(_CHUNK_ROWS))


def _csv_chunks(path: Path) -> Iterator[Chunk]:
    rows = _csv_rows(path)
    first = next(rows, None)
    if first is None:
        return
    header = {name.strip(): index for index, name in reversed(list(enumerate(first[1]))) if name.strip()}
    width = len(first[1])
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        good, rejects = [], []
        for line, cells, text, fault in chunk:
            if any(cells[width:]):
                fault = f"the row has {len(cells)} cells and the header {width}: quote cells that hold the separator"
            if fault:
                rejects.append(Reject(str(path), line, fault, as_text(text)))
            else:
                good.append((line, cells + [""] * (width - len(cells))))
        columns = {name: pl.Series([cells[i] for _, cells in good], dtype=pl.String) for name, i in header.items()}
        yield pl.DataFrame({POSITION: pl.Series([line for line, _ in good], dtype=pl.Int64), **columns}), rejects


def _csv_rows(path: Path) -> Iterator[tuple[int, list[str], str, str]]:
    """Each row that is not blank: its first line's number, its cells, its text, and what is wrong with it."""
    lines = chain.from_iterable(line_chunks(path))
    head = list(islice(lines, 20))
    separator = max(",;\t", key=next((line for line in head if line.strip()), "").count)
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in chain(head, lines):
            taken.append(line)
            yield line + "\n"

    csv.field_size_limit(MAX_RECORD_BYTES)
    reader = csv.reader(remembered(), delimiter=separator, strict=True)
    while True:
        line, cells, fault = reader.line_num + 1, [], ""
        try:
            cells = next(reader)
            "".join(cells).encode()
        except StopIteration:
            return
        except csv.Error as error:
            fault = f"not a CSV row: {error}"
        except UnicodeError:
            fault = "the row is not UTF-8 text: save the file as CSV UTF-8"
        if fault or any(cells):
            yield line, cells, "\n".join(taken), fault
        taken.clear()
