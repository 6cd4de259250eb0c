"""A file of any format as rows."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from encoders.errors import ForeshockError
from streams.files.delimited import HEADER_ROWS, csv_chunks, find_header, name_columns
from streams.files.documents import json_chunks
from streams.files.opening import File, limit_unpacked, opened, starts_with
from streams.files.reading import CHUNK_ROWS, POSITION, Chunk, Reading, Wanted

_NUMBER = re.compile(r"[\d\s.,]*")


def read_table(path: Path, encoding: str = Reading().encoding) -> pl.DataFrame:
    """A whole table as text, for files that hold no records, such as ratings."""
    with opened(path, encoding) as file:
        chunks = list(table_chunks(file, lambda name: not _NUMBER.fullmatch(name)))
    for chunk in chunks:
        if chunk.rejects:
            raise ForeshockError(f"{file.name}, line {chunk.rejects[0].position}: {chunk.rejects[0].reason}")
    if not chunks:
        raise ForeshockError(f"{file.name} is empty")
    return pl.concat((chunk.table.drop(POSITION).cast(pl.String) for chunk in chunks), how="diagonal")


def table_chunks(file: File, wanted: Wanted) -> Iterator[Chunk]:
    """The format is known by the content, since standard input has no name and downloads often have a wrong one."""
    if starts_with(file.content, b"PAR1"):
        return _parquet_chunks(file, wanted)
    if starts_with(file.content, b"PK\x03\x04"):
        return _workbook_chunks(file, wanted)
    if starts_with(file.content, b"\xd0\xcf\x11\xe0"):
        raise ForeshockError(f"{file.name} is an old or locked Excel workbook: save it as .xlsx with no password")
    head = next(file.texts(), "")[: 1 << 20].lstrip()
    if "json" in file.suffix or re.match(r"\{|\[\s*[{\]]", head):
        return json_chunks(file, head, wanted)
    return csv_chunks(file, wanted)


def _parquet_chunks(file: File, wanted: Wanted) -> Iterator[Chunk]:
    rows = pl.scan_parquet(file.content)
    columns: dict[str, pl.Expr] = {}
    for index, (name, kind) in enumerate(rows.collect_schema().items()):
        if isinstance(kind, pl.Struct):
            flat = (field.name for field in kind.fields if not field.dtype.is_nested())
            columns |= {f"{name}.{inner}": pl.nth(index).struct[inner] for inner in flat}
        elif not kind.is_nested():
            columns[name] = pl.nth(index)
    rows = rows.select(pl.row_index(POSITION).cast(pl.Int64) + 1, **{n: c for n, c in columns.items() if wanted(n)})
    for table in rows.collect_batches(chunk_size=CHUNK_ROWS):
        yield Chunk(table, [], list(columns))


def _workbook_chunks(file: File, wanted: Wanted) -> Iterator[Chunk]:
    """Every sheet that has three known columns, or else the best, so that a sheet of notes is passed over."""
    import fastexcel

    try:
        with zipfile.ZipFile(file.content) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        limit_unpacked(file.name, file.content.seek(0, io.SEEK_END), unpacked_bytes)
        book = fastexcel.read_excel(b"".join(file.blocks()))
        loaded = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
        sheets = [sheet.to_polars().fill_null("") for sheet in loaded if sheet.height]
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise ForeshockError(f"{file.name} is no Excel workbook: if it is a zip archive, unpack it first") from None
    headers = [find_header(sheet.head(HEADER_ROWS).rows(), wanted) for sheet in sheets]
    for sheet, (fit, row) in zip(sheets, headers, strict=True):
        if fit >= min(3, max(headers)[0]):
            rows = sheet.with_columns(pl.int_range(1, sheet.height + 1).alias(POSITION))[row + 1 :]
            for some in rows.iter_slices(CHUNK_ROWS):
                yield name_columns(some, [], sheet.row(row), wanted)
