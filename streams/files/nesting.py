"""The records in a JSON value, wherever its maker put them, as flat rows."""

import re
from functools import lru_cache
from typing import Any

from streams.files.names import usual_fields, worded_fields
from streams.files.shapes import Row, cell_of, feed_rows, store_row

_WRAPPERS = ("reviews", "data", "records", "results", "items", "events", "rows")
_PLAIN = {str, type(None)}
# What an answer says once, for all the reviews in it.
_SHARED = {"app_id", "platform", "store", "country", "language"}
_APP_OR_STORE = re.compile(
    r"(?P<app>[a-z]\w*(\.\w+)+)|(?P<platform>ios|android|google.?play|(app|play).?store).*", re.I
)
_DEEPEST_COLUMN = 3
_DEEPEST_RECORD = 8


def rows_of(value: Any) -> list[Row]:
    """One record, or the records of a page."""
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    if _PLAIN.issuperset(map(type, value.values())) and value.get("type") != "customerReviews":
        return [value]
    if (rows := _rows_within(value, {}, _DEEPEST_RECORD)) is not None:
        return rows
    # With no name to go by, an object is a page if it has the usual list. An analytics event has `items` of its own.
    for name in _WRAPPERS:
        if isinstance(items := value.get(name), list) and "event_name" not in value and "type" not in value:
            return list(map(_row, items))
    return [_row(value)]


def _rows_within(value: Any, shared: Row, depth: int) -> list[Row] | None:
    """The rows of the lists and tables of records in a value. None if it has none, though it may be a record."""
    if depth and isinstance(value, list):
        return _rows_among(value, shared, depth)
    if not depth or not isinstance(value, dict) or "event_name" in value or store_row(value):
        return None
    if isinstance(value.get("feed"), dict):
        return feed_rows(value["feed"])
    parts = {name: part for name, part in value.items() if isinstance(part, dict | list)}
    if len(parts) == len(value) or "columns" in parts:
        if (table := _table_rows(value)) is not None:
            return [shared | row for row in table]
    elif _is_record(value, 1):
        # An app's details have a score and a date too. A review's own lists are its replies and its earlier wordings.
        parts = {n: part for n, part in parts.items() if n in _WRAPPERS or n.lower().endswith(("reviews", "comments"))}
    if not parts:
        return None
    shared = shared | {f"parent.{name}": cell for name, cell in _flat(value, 2).items() if _is_shared(name)}
    found = [_rows_within(part, shared | _filed_under(name), depth - 1) for name, part in parts.items()]
    if any(rows is not None for rows in found) or parts.get("reviews") == []:
        return [row for rows in found for row in rows or ()]
    is_by_key = len(parts) == len(value) > 1 and all(_is_record(part, 1) for part in parts.values())
    return [shared | _row(part) for part in parts.values()] if is_by_key else None


def _rows_among(items: list[Any], shared: Row, depth: int) -> list[Row] | None:
    if items and _is_header(items[0]) and (table := _table_rows({"columns": items[0], "data": items[1:]})):
        return [shared | row for row in table]
    found = [_rows_within(item, shared, depth - 1) for item in items]
    if all(rows is None for rows in found) and not any(_is_record(item, _DEEPEST_COLUMN) for item in items):
        return None
    # Beside records, anything else counts as one, and is rejected.
    each = ([shared | _row(item)] if rows is None else rows for item, rows in zip(items, found, strict=True))
    return [row for rows in each for row in rows]


def _table_rows(value: dict[str, Any]) -> list[Row] | None:
    """A table as pandas saves it: with its header apart, or column by column."""
    header, data = value.get("columns"), value.get("data")
    if isinstance(header, list) and isinstance(data, list) and all(isinstance(cells, list) for cells in data):
        return [_row(dict(zip(map(str, header), cells, strict=False))) for cells in data]
    columns = list(value.values())
    if not _names_a_record(tuple(value)[:100]):
        return None
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [_row(dict(zip(value, cells, strict=True))) for cells in zip(*columns, strict=True)]
    if all(isinstance(c, dict) and c.keys() == columns[0].keys() and all(map(str.isdigit, c)) for c in columns):
        return [_row({name: column[key] for name, column in value.items()}) for key in columns[0]]
    return None


def _is_header(cells: Any) -> bool:
    return isinstance(cells, list) and all(isinstance(c, str) for c in cells) and _names_a_record(tuple(cells[:100]))


def _is_record(value: Any, depth: int) -> bool:
    return isinstance(value, dict) and (bool(store_row(value)) or _names_a_record(tuple(_flat(value, depth))[:100]))


@lru_cache(256)
def _names_a_record(names: tuple[str, ...]) -> bool:
    fields = {field for name in names for field in (*usual_fields(name), *worded_fields(name))}
    return bool(fields & {"at", "posted_at", "updated_at"}) and bool(fields & {"rating", "action"})


def _is_shared(name: str) -> bool:
    return bool(worded_fields(f"parent.{name}").keys() & _SHARED)


def _filed_under(key: str) -> Row:
    found = _APP_OR_STORE.fullmatch(key[:200])
    return {f"parent.{name}": cell for name, cell in found.groupdict().items() if cell} if found else {}


def _row(item: Any) -> Row:
    return (store_row(item) or _flat(item, _DEEPEST_COLUMN)) if isinstance(item, dict) else {}


def _flat(item: dict[str, Any], depth: int) -> Row:
    """The cells of an object and of those in it, named by their paths. Scrapy puts a lone text in a list."""
    row: Row = {}
    for name, value in item.items():
        if isinstance(value, list):
            row[name] = cell_of(value[0]) if len(value) == 1 else None
        elif not isinstance(value, dict):
            row[name] = cell_of(value)
        elif depth > 1:
            row |= {f"{name}.{inner}": cell for inner, cell in _flat(value, depth - 1).items()}
    return row
