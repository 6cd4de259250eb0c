"""The review data set with its labels: those that come with it, and those in `labels/` here."""

from pathlib import Path

import polars as pl
from polars import col

KEY = ["app_id", "review_id"]
OWN = Path(__file__).with_name("labels")


def read_reviews(data: Path) -> pl.DataFrame:
    tables = [pl.read_parquet(data / name) for name in ("reviews.parquet", "reviews-by-relevance.parquet")]
    return pl.concat(tables, how="diagonal_relaxed").unique(KEY, maintain_order=True)


def read_labels(*paths: Path) -> pl.DataFrame:
    labels = pl.concat(pl.read_csv(path, infer_schema=False) for path in paths).fill_null("")
    return labels.with_columns(col("topics").str.extract_all(r"\w+"))


def left_out(data: Path) -> list[str]:
    """The apps of the validation and test labels. The encoders learn from none of their reviews."""
    return read_labels(OWN / "validation.csv", data / "labels/test.csv")["app_id"].unique().to_list()
