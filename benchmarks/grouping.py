"""Grouping against model-labelled real complaints: 65 in a row from each of six apps, in three languages.

Each app's stream is played from its start, so the labelled complaints meet the issues that were there by then.
`none` marks a complaint that names no problem, and `other` one that is alone with its problem.
"""

import argparse
from pathlib import Path

import polars as pl
from incidents_streams import Player, play
from polars import col

LABELS = Path(__file__).with_name("grouping_labels.csv")


def load(player, reviews_path, history):
    labels = pl.read_csv(LABELS, infer_schema=False)
    reviews = pl.read_parquet(reviews_path).filter(col("rating") <= 2).with_row_index()
    streams = {}
    for (app_id,), own in labels.group_by("app_id", maintain_order=True):
        stream = reviews.filter(app_id=app_id)
        last = stream.join(own, on="review_id", how="semi")["index"].max()
        streams[app_id] = player.read(stream.filter(col("index") <= last).tail(history))
    return labels, streams


def assign(player, labels, streams):
    rows = []
    for app_id, pairs in streams.items():
        issues, _ = play(player.stream(app_id), pairs)
        rows += [(app_id, r.review_id, issue and issue.id) for (r, _), issue in zip(pairs, issues, strict=True)]
    return labels.join(pl.DataFrame(rows, ["app_id", "review_id", "issue"], orient="row"), on=["app_id", "review_id"])


def score(assigned, by):
    """B-cubed precision and recall over the complaints that name a problem, and how the others are told apart."""
    alone = pl.format("alone {}", "review_id")
    named = assigned.filter(col("label") != "none").with_columns(
        label=pl.when(col("label") == "other").then(alone).otherwise("label"), group=col("issue").fill_null(alone)
    )
    shared, same_group, same_label = (
        pl.len().over("app_id", *keys) for keys in (["label", "group"], ["group"], ["label"])
    )
    scores = (
        named.with_columns(precision=shared / same_group, recall=shared / same_label, apart=1 / same_label)
        .group_by(by)
        .agg(pl.len(), col("precision", "recall", "apart").mean(), dropped=col("issue").is_null().mean())
    )
    empty = assigned.filter(label="none").group_by(by).agg(contentless_found=col("issue").is_null().mean())
    return (
        scores.with_columns(f1=2 / (1 / col("precision") + 1 / col("recall")), f1_ungrouped=2 / (1 + 1 / col("apart")))
        .drop("apart")
        .join(empty, on=by)
        .sort(by)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--model", default="static")
    parser.add_argument("--history", type=int, default=1000, help="complaints played for each app")
    args = parser.parse_args()

    player = Player.load(args.model)
    assigned = assign(player, *load(player, args.reviews, args.history))
    with pl.Config(tbl_cols=-1, tbl_width_chars=160, float_precision=2):
        print(score(assigned, "app_id"), score(assigned.with_columns(apps=pl.lit("all")), "apps"), sep="\n")


if __name__ == "__main__":
    main()
