"""PPrior's data set: one- and two-star reviews, each with the votes that it had a month after posting."""

from pathlib import Path

import polars as pl
from polars import col

from foreshock.errors import ForeshockError
from models.reviews.review import FINAL_VOTES_AGE_US
from streams.files import read_table
from streams.files.opening import opened
from streams.files.tables import table_chunks
from streams.records import Batch, check, split_votes

HUB_NAME = "recmeapp/thumbs-up"

_TABLES = (".csv", ".parquet")
_COLUMNS = {"app_name", "review", "votes", "date", "num_reviews"}
# Its `rating` is the app's age rating, not a review's stars.
_FACTS = {"category": "category", "num_reviews": "reviews", "price": "price", "rating": "age rating"}


def download() -> list[Path]:
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(HUB_NAME, repo_type="dataset", allow_patterns=[f"*{end}" for end in _TABLES])
    except OSError as error:
        cause = str(error).strip().splitlines()[0]
        raise ForeshockError(f"cannot download {HUB_NAME}; give its CSV files instead ({cause})") from None
    return sorted(path for path in Path(folder).rglob("*") if is_thumbs_up(path))


def is_thumbs_up(path: Path) -> bool:
    if path.suffix.lower() not in _TABLES or not path.is_file():
        return False
    with opened(path, "utf-8") as file:
        first = next(table_chunks(file, _COLUMNS.__contains__), None)
    return first is not None and set(first.header) >= _COLUMNS


def read_thumbs_up(path: Path) -> tuple[Batch, dict[str, str]]:
    """The records, and each app's facts as PPrior's model reads them. The stars are not given, and are taken as one."""
    table = read_table(path).with_row_index("position", 1)
    written_out = col("date").str.to_date("%B %d, %Y", strict=False).cast(pl.String)
    raw = table.select(
        "position",
        "votes",
        app_id="app_name",
        review_id=pl.format("{}:{}", pl.lit(str(path)[-200:]), "position"),
        posted_at=pl.coalesce(written_out, "date"),
        rating=pl.lit("1"),
        text="review",
    )
    checked = check(raw, str(path), lambda row: table[row].write_ndjson().strip())
    dated = checked.records.with_columns(observed_at_us=col("posted_at_us") + FINAL_VOTES_AGE_US)

    facts = [pl.format(f"{label}: {{}} ", name) for name, label in _FACTS.items() if name in table.columns]
    apps = table.drop_nulls("app_name").unique("app_name", keep="last", maintain_order=True)
    described = apps.select(
        col("app_name").str.strip_chars(), facts=pl.concat_str(pl.lit(""), *facts, ignore_nulls=True)
    )
    return Batch(split_votes(dated, 0), checked.rejects), dict(described.iter_rows())
