"""The review data set as the vote benchmarks use it: a Parquet file with `votes` and a `split` column."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from models.votes.learning.examples import Examples
from models.votes.learning.study import Study
from streams.training.history import read_vote_history


def load_study(path: Path, encoder, report, *, with_test: bool) -> Study:
    """Each labelled review's count is revealed 30 days after posting. Without the test, none of its counts is read."""
    splits = ["train", "val", "test"] if with_test else ["train", "val"]
    reviews = pl.read_parquet(path).with_columns(
        votes=pl.when(col("split").is_in(splits)).then("votes"), observed_at=col("posted_at") + pl.duration(days=30)
    )
    with tempfile.TemporaryDirectory() as folder:
        reviews.write_parquet(file := Path(folder, "reviews.parquet"))
        changes = read_vote_history([file]).changes
    examples = Examples.of(changes)
    split_of = {(app, review): split for app, review, split in reviews["app_id", "review_id", "split"].iter_rows()}
    split = np.array([split_of[review.key] for review in examples.reviews])
    return Study(changes, examples, split == "val", split == "test", encoder, report)
