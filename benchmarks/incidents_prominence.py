"""The precision of `prominent_issue` warnings, on reviews whose votes the model was not fitted to.

The whole pipeline runs, and sees a review's votes only once they are 30 days old. A warning about one review is right
if that review passes the votes that it names; one about an issue, if any of the issue's complaints within a week does.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from polars import col

from models.time import DAY_US
from streams.files import read_history
from streams.pipeline.replay import batches, scratch_store
from streams.pipeline.transaction import Pipeline
from streams.vote_model import load_model

KEY = ["app_id", "review_id"]


def replay(reviews, model):
    is_final = col("observed_at") - col("posted_at") >= pl.duration(days=30)
    records = reviews.select(
        *KEY, "posted_at", "rating", "text", "app_version", pl.when(is_final).then(col("votes", "observed_at"))
    )
    warnings, filed = [], []
    with TemporaryDirectory() as folder, scratch_store() as store:
        records.write_parquet(path := Path(folder, "reviews.parquet"))
        pipeline = Pipeline(store, load_model(model, "cpu"))
        for outcome in map(pipeline.process, batches(read_history([path]))):
            filed += [(s.app_id, s.prediction.review_id, s.issue_id) for s in outcome.predictions]
            warnings += [
                {"app_id": line.app_id, "at_us": line.at_us} | line.to_record()["evidence"]
                for line in outcome.alerts
                if (line.kind, line.status) == ("prominent_issue", "firing")
            ]
    columns = *KEY, "at_us", "scope", "issue_id", "votes_above", "chance"
    return pl.DataFrame(warnings).select(columns), pl.DataFrame(filed, [*KEY, "issue_id"], orient="row")


def judge(warnings, complaints):
    """Adds `right`, and `by_chance`: the share of the app's held-out complaints that pass the same number of votes."""
    held_out = complaints.filter(col("split").is_in(["val", "test"]))
    warnings = warnings.join(held_out, on=KEY, how="semi").with_row_index("warning")
    passes = col("votes") > col("votes_above")
    is_near = (col("posted_at").dt.epoch("us") - col("at_us")).abs() <= 7 * DAY_US
    is_meant = (
        pl.when(col("scope") == "review")
        .then(col("review_id") == col("review_id_right"))
        .otherwise(is_near & (col("issue_id") == col("issue_id_right")))
    )
    return (
        warnings.join(held_out, on="app_id")
        .group_by("warning")
        .agg(col("scope", "votes_above", "chance").first(), right=(passes & is_meant).any(), by_chance=passes.mean())
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--model", default="static")
    args = parser.parse_args()

    reviews = pl.read_parquet(args.reviews)
    warnings, filed = replay(reviews, args.model)
    weeks = reviews.select("app_id", col("posted_at").dt.truncate("1w")).n_unique()
    print(f"{warnings.height:,} warnings, {warnings.height / weeks:.2f} in an app-week with a review")
    judged = judge(warnings, reviews.join(filed, on=KEY).select(*KEY, "issue_id", "posted_at", "votes", "split"))
    figures = pl.len(), col("right", "chance", "by_chance").mean()
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(judged.group_by("scope", "votes_above").agg(figures).sort("scope", "votes_above"), judged.select(figures))


if __name__ == "__main__":
    main()
