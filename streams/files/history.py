"""Files of records as one history, in the order that a replay plays it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import polars as pl
from polars import col

from encoders.errors import ForeshockError
from models.reviews import FINAL_VOTES_AGE_US
from streams.files.tables import POSITION, reading, table_chunks
from streams.files.text import line_chunks
from streams.records import Batch, check, decode_json, split_votes
from streams.records.checks import FIELDS
from streams.records.wire import with_app

History = Batch


def read_history(paths: Sequence[Path], app_id: str | None = None) -> History:
    """Read every file and sort their records together by time, stably."""
    whole = Batch.join([_read_file(path, app_id) for path in paths])
    return History(_in_time_order(whole.records), whole.rejects)


def _read_file(path: Path, app_id: str | None) -> Batch:
    read = _json_lines if path.suffix.lower() in (".jsonl", ".ndjson", ".json") else _table
    with reading(path):
        file = Batch.join(list(read(path, app_id)))
    if file.records.is_empty():
        if not file.rejects:
            raise ForeshockError(f"{path} holds no records")
        first = file.rejects[0]
        hint = "; name the app with --app" if first.reason == "app_id is missing" else ""
        raise ForeshockError(f"{path} holds no usable record (at {first.position}: {first.reason}){hint}")
    newest_us = file.records.select(pl.max_horizontal(col("at_us", "observed_at_us").max())).item()
    if newest_us is None:
        raise ForeshockError(f"{path} does not say when its counts were read: add observed_at")
    return Batch(split_votes(file.records, newest_us), file.rejects)


def _json_lines(path: Path, app_id: str | None) -> Iterator[Batch]:
    first = 1
    for lines in line_chunks(path):
        numbers = [number for number, line in enumerate(lines, first) if line and not line.isspace()]
        yield decode_json([lines[number - first] for number in numbers], numbers, str(path), app_id=app_id)
        first += len(lines)


def _table(path: Path, app_id: str | None) -> Iterator[Batch]:
    for table, rejects in table_chunks(path):
        yield Batch.join([_check_table(table, path, app_id), Batch(rejects=rejects)])


def _check_table(table: pl.DataFrame, path: Path, app_id: str | None) -> Batch:
    def original(row: int) -> str:
        cells = table.row(row, named=True)
        del cells[POSITION]
        return msgspec.json.encode(cells, enc_hook=str).decode()

    fields = {name.lower(): table[name] for name in table.columns if name.lower() in FIELDS}
    return check(with_app(pl.DataFrame({"position": table[POSITION], **fields}), app_id), str(path), original)


def _in_time_order(records: pl.DataFrame) -> pl.DataFrame:
    """A final count is revealed on its review's 30th day, and no count before its review."""
    key = ["app_id", "review_id"]
    reviews = records.filter(col("type") == "review").group_by(key)
    known = reviews.agg(known_at_us=col("at_us").min(), final_at_us=col("posted_at_us").min() + FINAL_VOTES_AGE_US)
    is_count = col("type") == "votes"
    revealed_at_us = pl.max_horizontal("known_at_us", pl.min_horizontal("at_us", "final_at_us"))
    return (
        records.lazy()
        .join(known.lazy(), on=key, how="left", maintain_order="left")
        .with_columns(at_us=pl.when(is_count).then(revealed_at_us).otherwise("at_us"))
        .sort("at_us", is_count & col("at_us").eq_missing(col("known_at_us")), maintain_order=True)
        .select(records.columns)
        .collect()
    )
