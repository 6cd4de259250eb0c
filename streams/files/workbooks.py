"""Excel workbooks, which can only be read whole."""

import io
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Literal
from zipfile import BadZipFile, ZipFile

import polars as pl

from foreshock.errors import ForeshockError
from streams.files.delimited import HEADER_ROWS, find_header, name_columns, require_header
from streams.files.opening import File, limit_unpacked
from streams.files.reading import CHUNK_ROWS, POSITION, Chunk, IsKnown

# Each is above a full sheet of a store's export: a million rows of 16 columns.
MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 50_000_000
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def workbook_chunks(file: File, is_known: IsKnown) -> Iterator[Chunk]:
    """Every sheet that has three known columns, or else the best, so that a sheet of notes is passed over."""
    import fastexcel

    def load(name: str, kind: Literal["string", "boolean"]) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    try:
        _limit_size(file)
        book = fastexcel.read_excel(b"".join(file.blocks()))
        sheets = {name: sheet.fill_null("") for name in book.sheet_names if (sheet := load(name, "string")).height}
    except (BadZipFile, RuntimeError, fastexcel.FastExcelError):  # RuntimeError is zipfile's for a password.
        raise ForeshockError(f"{file.name} is no Excel workbook: if it is a zip archive, unpack it first") from None
    headers = [find_header(sheet.head(HEADER_ROWS).rows(), is_known) for sheet in sheets.values()]
    for (name, sheet), (fit, row) in zip(sheets.items(), headers, strict=True):
        if fit >= min(3, max(headers)[0]):
            require_header(file.name, sheet.row(row), fit)
            # Read as booleans, numbers have a value and text has none.
            yield from _sheet_chunks(sheet, cache(partial(load, name, "boolean")), row)


def _sheet_chunks(sheet: pl.DataFrame, number_marks: Callable[[], pl.DataFrame], header_row: int) -> Iterator[Chunk]:
    def named(cells: pl.DataFrame, start: int) -> Chunk:
        positions = pl.int_range(start + 1, start + 1 + cells.height).alias(POSITION)
        return name_columns(cells.with_columns(positions), [], sheet.row(header_row))

    def numbers(start: int) -> pl.DataFrame:
        pairs = zip(sheet.slice(start, CHUNK_ROWS), number_marks().slice(start, CHUNK_ROWS), strict=True)
        return named(pl.DataFrame(cells.set(marks.is_null(), "") for cells, marks in pairs), start).table

    for start in range(header_row + 1, sheet.height, CHUNK_ROWS):
        yield named(sheet.slice(start, CHUNK_ROWS), start)._replace(numbers=partial(numbers, start))


def _limit_size(file: File) -> None:
    """By what the archive says of itself, before anything is unpacked."""
    with ZipFile(file.content) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        limit_unpacked(file.name, file.content.seek(0, io.SEEK_END), unpacked_bytes)
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise ForeshockError(f"{file.name} unpacks to more than {MAX_UNPACKED_BYTES >> 20:,} MiB: save it as CSV")
        cells = 0
        for name in archive.namelist():
            with archive.open(name) as part:
                last = _LAST_CELL.search(part.read(4096))
            # The empty cells up to a sheet's last take memory too, so one stray cell can ask for 500 GB.
            if last and (cells := cells + _column_number(last[1]) * int(last[2])) > MAX_CELLS:
                raise ForeshockError(
                    f"{file.name} has over {MAX_CELLS:,} cells, as a sheet reaches {(last[1] + last[2]).decode()}: "
                    "delete the rows and columns beyond its table, or save it as CSV"
                )


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"A"), _column_number(b"XFD")
    (1, 16384)
    """
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
