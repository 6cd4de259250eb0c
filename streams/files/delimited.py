"""CSV and TSV, and finding the header of any grid of cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import polars as pl

from foreshock.errors import ForeshockError
from streams.files.opening import File
from streams.files.reading import POSITION, Chunk, IsKnown
from streams.records import MAX_RECORD_BYTES, Reject
from streams.records.wire import as_text, count_byte

HEADER_ROWS = 50
NOT_TEXT = "the row is not UTF-8 text: name the file's encoding, as in --encoding windows-1252"
_SEPARATORS = ",;\t|"
_TIME = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d\d|(\w+ \d\d?,?|\d\d? \w+) 20\d\d|\d{10}")


def require_header(source: str, header: Sequence[str], known: int) -> None:
    """Or the first record would be lost, and an error that lists the columns would show its writer's name."""
    if known < 2 and any(_TIME.match(cell.strip()) for cell in header):
        raise ForeshockError(f"{source} has no header: add a first row that names its columns, as in date,rating,text")


def find_header(rows: Sequence[Sequence[str]], is_known: IsKnown) -> tuple[int, int]:
    """How many columns the likeliest header names, and its index. Titles and notes may stand above it."""
    fits = [sum(map(is_known, {cell.strip() for cell in cells})) for cells in rows]
    filled = [min(3, sum(map(bool, cells))) for cells in rows]
    best = max(range(len(rows)), key=lambda index: (fits[index], filled[index]))
    return fits[best], best


def name_columns(cells: pl.DataFrame, rejects: Sequence[Reject], header: Sequence[str]) -> Chunk:
    """`cells` has `POSITION` last. Empty rows go, and so does the header where joined files repeat it."""
    names = [name.strip() for name in header]
    indexes = {name: names.index(name) for name in names if name}
    columns = [pl.nth(index).alias(name) for name, index in indexes.items()]
    is_empty = pl.all_horizontal(pl.exclude(POSITION).str.strip_chars() == "")
    is_header = pl.all_horizontal(pl.nth(index).str.strip_chars("\ufeff") == name for index, name in enumerate(header))
    return Chunk(cells.filter(~is_empty & ~is_header).select(POSITION, *columns), rejects, list(indexes))


def csv_chunks(file: File, is_known: IsKnown) -> Iterator[Chunk]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    texts = file.whole_lines()
    *top, text = next(texts, "").split("\n", HEADER_ROWS)
    if not any(top):
        return
    grids = {separator: [_cells(line, separator) for line in top] for separator in _SEPARATORS}
    found = {separator: find_header(grid, is_known) for separator, grid in grids.items()}
    separator = max(found, key=lambda mark: (found[mark][0], len(grids[mark][found[mark][1]])))
    row = found[separator][1]
    header = grids[separator][row]
    require_header(file.name, header, found[separator][0])
    parser = _Parser(file.name, separator, len(header), line=row + 2)
    for block in chain(["\n".join([*top[row + 1 :], text])], texts, [""]):
        if block or parser.unfinished:
            yield name_columns(*parser.parse(block), header)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([as_text(line)], delimiter=separator, skipinitialspace=True), [])


class _Parser:
    """Parses block after block of whole lines. An empty block ends the file."""

    def __init__(self, source: str, separator: str, width: int, line: int) -> None:
        self.unfinished = ""
        self._source = source
        self._separator = separator
        self._schema = {str(index): pl.String for index in range(width)}
        self._line = line

    def parse(self, block: str) -> tuple[pl.DataFrame, list[Reject]]:
        text, self.unfinished = self.unfinished + block, ""
        # Polars would let a stray quote pass, and keep quotes that follow a space.
        if '"' not in text or (text.count('"') % 2 == 0 and ' "' not in text):
            with suppress(pl.exceptions.PolarsError, UnicodeError):
                return self._at_once(text.encode()), []
        return self._row_by_row([line + "\n" for line in text.split("\n")[:-1]], is_last=not block)

    def _at_once(self, data: bytes) -> pl.DataFrame:
        """Polars is many times quicker, but it cannot say on which line a row began, or go on after a bad one."""
        cells = pl.read_csv(data, has_header=False, separator=self._separator, schema=self._schema)
        if cells.height != count_byte(data, b"\n"):
            raise pl.exceptions.ShapeError
        first, self._line = self._line, self._line + cells.height
        return cells.fill_null("").with_columns(pl.int_range(first, self._line).alias(POSITION))

    def _row_by_row(self, lines: list[str], is_last: bool) -> tuple[pl.DataFrame, list[Reject]]:
        rows, positions, rejects, start = [], [], [], 0
        while start < len(lines):
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader, first = csv.reader(rest, delimiter=self._separator, skipinitialspace=True, strict=True), start
            try:
                for cells in reader:
                    end = first + reader.line_num
                    if fault := self._fault(cells):
                        rejects.append(self._reject(start, fault, "".join(lines[start:end])))
                    else:
                        rows.append(cells[: len(self._schema)] + [""] * (len(self._schema) - len(cells)))
                        positions.append(self._line + start)
                    start = end
            except csv.Error as error:
                if not is_last and "end of data" in str(error):
                    self.unfinished = "".join(lines[start:])
                    break
                # Only its first line is given up, or a stray quote would swallow the rows below it.
                rejects.append(self._reject(start, f"not a CSV row: {error}", lines[start]))
                start += 1
        self._line += start
        table = pl.DataFrame(rows, self._schema, orient="row")
        return table.with_columns(pl.Series(POSITION, positions, pl.Int64)), rejects

    def _fault(self, cells: list[str]) -> str | None:
        width = len(self._schema)
        if any(cells[width:]):
            return f"the row has {len(cells)} cells and the header {width}: quote cells that hold the separator"
        try:
            "".join(cells).encode()
        except UnicodeError:
            return NOT_TEXT
        return None

    def _reject(self, index: int, reason: str, text: str) -> Reject:
        return Reject(self._source, self._line + index, reason, as_text(text))
