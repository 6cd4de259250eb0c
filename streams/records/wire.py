"""Records as JSON: lines of a file, items of an HTTP post, values on a topic."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl
from polars import col

from streams.records.batch import Batch, Reject
from streams.records.checks import FIELDS, MAX_RECORD_BYTES, check

# Producers send ids and versions as numbers too. Which values make sense is for `check` to say.
_Fields: Any = msgspec.defstruct("Record", [(name, str | int | float | None, None) for name in FIELDS], gc=False)
_decode = msgspec.json.Decoder(_Fields).decode
# Even with every byte escaped, a dead letter then fits a broker's default message size.
_KEPT_BYTES = 1 << 17


def decode_json(
    values: Sequence[bytes | str],
    positions: Sequence[int],
    source: str,
    received_at_us: int | None = None,
    app_id: str | None = None,
) -> Batch:
    """Decode and check one JSON object per value. `app_id` stands in for records that name no app."""
    decoded, rows, rejects = [], [], []
    for row, value in enumerate(values):
        try:
            if len(value) > MAX_RECORD_BYTES:
                raise ValueError(f"it is larger than {MAX_RECORD_BYTES >> 20} MiB")
            decoded.append(_decode(value))
            rows.append(row)
        except (ValueError, RecursionError) as error:
            rejects.append(Reject(source, positions[row], f"not a JSON record: {error}", as_text(value)))

    columns = {"position": pl.Series(positions, dtype=pl.Int64).gather(rows)}
    for name in FIELDS:
        column = list(map(attrgetter(name), decoded))
        if column.count(None) < len(column):
            columns[name] = pl.Series(column, dtype=pl.String, strict=False)
    batch = check(with_app(pl.DataFrame(columns), app_id), source, lambda i: as_text(values[rows[i]]), received_at_us)
    return Batch(batch.records, sorted([*rejects, *batch.rejects], key=attrgetter("position")))


def with_app(raw: pl.DataFrame, app_id: str | None) -> pl.DataFrame:
    if app_id is None:
        return raw
    named = col("app_id").cast(pl.String).replace("", None) if "app_id" in raw else pl.lit(None, pl.String)
    return raw.with_columns(app_id=named.fill_null(app_id))


def as_text(value: bytes | str) -> str:
    """A refused record as text that any store and any log can hold."""
    data = value if isinstance(value, bytes) else value.encode(errors="surrogateescape")
    return data[:_KEPT_BYTES].decode(errors="backslashreplace").replace("\0", "\\u0000").rstrip("\r\n")


def encode_json(records: pl.DataFrame) -> pl.Series:
    """Each record as the JSON object that decodes to it."""

    def time(expression: pl.Expr) -> pl.Expr:
        return expression.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")

    times = {
        "posted_at": time(col("posted_at_us")),
        "updated_at": time(pl.when(col("at_us") > col("posted_at_us")).then("at_us")),
        "observed_at": time(col("observed_at_us")),
        "at": time(pl.when(col("type") == "app_event").then("at_us")),
    }
    fields = records.select(times[name].alias(name) if name in times else col(name) for name in FIELDS)
    present = [column.name for column in fields if column.null_count() < fields.height] or ["type"]
    return fields.select(pl.struct(present).struct.json_encode()).to_series()
