"""A file of any format as rows."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from foreshock.errors import ForeshockError
from streams.files.delimited import csv_chunks
from streams.files.documents import json_chunks
from streams.files.opening import File, opened, starts_with
from streams.files.reading import CHUNK_ROWS, POSITION, Chunk, IsKnown, ReadOptions
from streams.files.workbooks import workbook_chunks

_MARKUP = re.compile(r"<(\?xml|!doctype|html|feed|rss|table)\b", re.IGNORECASE)


def read_table(path: Path, encoding: str = ReadOptions().encoding) -> pl.DataFrame:
    """A whole table as text, for files that hold no records, such as ratings."""
    with opened(path, encoding) as file:
        chunks = list(table_chunks(file, _is_name))
    for chunk in chunks:
        if chunk.rejects:
            raise ForeshockError(f"{file.name}, line {chunk.rejects[0].position}: {chunk.rejects[0].reason}")
    if not chunks:
        raise ForeshockError(f"{file.name} is empty")
    table = pl.concat((chunk.table.drop(POSITION).cast(pl.String) for chunk in chunks), how="diagonal")
    return pl.DataFrame([column for column in table if _is_name(column.name)])


def _is_name(cell: str) -> bool:
    return not re.fullmatch(r"[\d\s.,]*", cell)


def table_chunks(file: File, is_known: IsKnown) -> Iterator[Chunk]:
    """The format is known by the content, since standard input has no name and downloads often have a wrong one."""
    if starts_with(file.content, b"PAR1"):
        return _parquet_chunks(file, is_known)
    if starts_with(file.content, b"PK\x03\x04"):
        return workbook_chunks(file, is_known)
    if starts_with(file.content, b"\xd0\xcf\x11\xe0"):
        raise ForeshockError(f"{file.name} is an old or locked Excel workbook: save it as .xlsx with no password")
    head = next(file.texts(), "")[: 1 << 20].lstrip()
    if _MARKUP.match(head):
        raise ForeshockError(
            f"{file.name} is XML or a web page, which is not read: save it as CSV or JSON "
            "(for Apple's feed, end its address in /json)"
        )
    if "json" in file.suffix or re.match(r"\{\s*[\"'}]|\{\s*$|\[[\s\[]*[{\]]", head):
        return json_chunks(file, head, is_known)
    return csv_chunks(file, is_known)


def _parquet_chunks(file: File, is_known: IsKnown) -> Iterator[Chunk]:
    rows = pl.scan_parquet(file.content)
    columns: dict[str, pl.Expr] = {}
    for index, (name, kind) in enumerate(rows.collect_schema().items()):
        if isinstance(kind, pl.Struct):
            flat = (field.name for field in kind.fields if not field.dtype.is_nested())
            columns |= {f"{name}.{inner}": pl.nth(index).struct[inner] for inner in flat}
        elif not kind.is_nested():
            columns[name] = pl.nth(index)
    rows = rows.select(pl.row_index(POSITION).cast(pl.Int64) + 1, **columns)
    # Other columns are only looked at, and bytes or durations cannot be read as text.
    schema = rows.collect_schema()
    rows = rows.drop(
        pl.selectors.by_name([n for n in columns if schema[n] in (pl.Binary, pl.Duration) and not is_known(n)])
    )
    for table in rows.collect_batches(chunk_size=CHUNK_ROWS):
        floats = table.select(pl.selectors.float())
        yield Chunk(table, [], list(columns), floats.clone if floats.width else None)
