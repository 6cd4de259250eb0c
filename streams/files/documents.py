"""JSON files: one value on each line, or a document of any length."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from foreshock.errors import ForeshockError
from streams.files.delimited import NOT_TEXT
from streams.files.opening import File
from streams.files.reading import CHUNK_ROWS, POSITION, Chunk, Wanted
from streams.files.shapes import Row, rows_of
from streams.records import Reject
from streams.records.checks import FIELDS
from streams.records.privacy import conceal
from streams.records.wire import as_text, count_byte, decode_fields, decode_plain_lines

MAX_OBJECT_CHARS = 1 << 27
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_STARTS_A_DOCUMENT = re.compile(r'\[\s*[{\]]|\{\s*\n|\{[^\n]*[\[{,][ \t]*\n[ \t"]')
# Numbers stay as they were written, so that version 4.10 is not 4.1. Python writes NaN for a missing value.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)


def json_chunks(file: File, head: str, wanted: Wanted) -> Iterator[Chunk]:
    if _STARTS_A_DOCUMENT.match(head):
        rows = (row for value in _objects(file) for row in rows_of(value))
        return table_of(enumerate(rows, 1), file.name, wanted)
    if _has_own_names(head, wanted):
        return _record_lines(file)
    return table_of(_other_lines(file), file.name, wanted)


def table_of(rows: Iterator[tuple[int, Row | Reject]], source: str, wanted: Wanted) -> Iterator[Chunk]:
    while some := list(islice(rows, CHUNK_ROWS // 5)):
        rejects = [row for _, row in some if isinstance(row, Reject)]
        parsed = [(position, row) for position, row in some if not isinstance(row, Reject)]
        header = list(dict.fromkeys(chain.from_iterable(row for _, row in parsed)))
        names = [name for name in header if wanted(name)]
        try:
            table = _table(parsed, names)
        except UnicodeError:
            broken = {position for position, row in parsed if not _is_text(row.get(name) for name in names)}
            rejects += [Reject(source, position, NOT_TEXT, "") for position in sorted(broken)]
            table = _table([(position, row) for position, row in parsed if position not in broken], names)
        yield Chunk(table, rejects, header)


def _table(rows: list[tuple[int, Row]], names: list[str]) -> pl.DataFrame:
    columns = (pl.Series(name, [row.get(name) for _, row in rows], pl.String) for name in names)
    return pl.DataFrame([pl.Series(POSITION, [position for position, _ in rows], pl.Int64), *columns])


def _is_text(cells: Iterable[str | None]) -> bool:
    return not re.search("[\ud800-\udfff]", "".join(filter(None, cells)))


def _has_own_names(head: str, wanted: Wanted) -> bool:
    """Whether the file begins with records in Foreshock's own form, whose unknown fields are ignored."""
    for line in head.split("\n", 20)[:20]:
        with suppress(ValueError, RecursionError):
            first = _DECODER.decode(line)
            if isinstance(first, dict) and (rows := rows_of(first)):
                names = set(filter(wanted, rows[0]))
                return bool(names) and names <= first.keys() & FIELDS
    return False


def _record_lines(file: File) -> Iterator[Chunk]:
    first = 1
    for text in file.whole_lines():
        data = text.encode(errors="surrogateescape")
        lines = count_byte(data, b"\n")
        if (fields := decode_plain_lines(data, lines)) is not None:
            yield Chunk(fields.with_columns(pl.int_range(first, first + lines).alias(POSITION)), [], fields.columns)
        else:
            filled = {number: line for number, line in enumerate(data.split(b"\n"), first) if line.strip()}
            fields, rejects = decode_fields(list(filled.values()), list(filled), file.name)
            yield Chunk(fields.rename({"position": POSITION}), list(map(conceal, rejects)), fields.columns[1:])
        first += lines


def _other_lines(file: File) -> Iterator[tuple[int, Row | Reject]]:
    lines = (line for text in file.whole_lines() for line in text.split("\n")[:-1])
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield from ((number, row) for row in rows_of(_DECODER.decode(line)))
        except (ValueError, RecursionError) as error:
            yield number, conceal(Reject(file.name, number, f"not a JSON record: {_problem(error)}", as_text(line)))


def _objects(file: File) -> Iterator[Any]:
    """The outermost objects, one by one, so that an array need not fit in memory."""
    text, line, wait_for_chars = "", 1, 0
    for more in chain(file.texts(), [None]):
        text, start = text + (more or ""), 0
        if more is not None and len(text) < wait_for_chars:
            continue
        try:
            while (start := _BETWEEN_OBJECTS.match(text, start).end()) < len(text):  # type: ignore[union-attr]
                value, start = _DECODER.raw_decode(text, start)
                if isinstance(value, dict):
                    yield value
                else:
                    raise json.JSONDecodeError("Expecting an object", text, start - 1)
        except json.JSONDecodeError as error:
            if more is None or len(text) - start > MAX_OBJECT_CHARS:
                problem = error.msg if more is None else f"{error.msg}, or an object is too large: save JSON Lines"
                raise ForeshockError(f"{file.name}, line {line + error.lineno - 1}: not JSON: {problem}") from None
        except RecursionError as error:
            raise ForeshockError(f"{file.name} is not JSON: {_problem(error)}") from None
        line += text.count("\n", 0, start)
        text = text[start:]
        wait_for_chars = min(2 * len(text), MAX_OBJECT_CHARS)


def _problem(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", str(error))
