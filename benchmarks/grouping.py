"""Topics and issues against model-labelled real reviews, beside sentence-transformers with agglomerative clustering.

Each app's earlier reviews are played first, so the labelled ones meet the issues that were there by then. A review
keeps the issue that it got on arrival. Issues are scored by B-cubed, on the complaints that name a problem.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from incidents_streams import Player, play
from labelled import KEY, OWN, read_labels
from polars import col

from encoders.topics import FAULTS

VALIDATION = OWN / "validation.csv"
PEER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_HAS_PROBLEM = (col("rating") <= 2) & (col("problem") != "")


def streams(player, reviews, labels, history):
    for (app_id,), own in labels.group_by("app_id", maintain_order=True):
        stream = reviews.filter(col("app_id") == app_id, col("posted_at") <= own["posted_at"].max())
        first = (stream["posted_at"] < own["posted_at"].min()).sum()
        yield app_id, player.read(stream[max(first - history, 0) :])


def assign(player, labels, streams):
    rows = []
    for app_id, pairs in streams:
        issues, _ = play(player.stream(app_id), pairs)
        for (review, meaning), issue in zip(pairs, issues, strict=True):
            rows.append((*review.key, list(meaning.topics), issue and issue.id))
    columns = dict.fromkeys(KEY, pl.String) | {"given": pl.List(pl.String), "issue": pl.String}
    return labels.join(pl.DataFrame(rows, columns, orient="row"), KEY)


def b_cubed(assigned):
    named = assigned.filter(_HAS_PROBLEM).with_columns(col("issue").fill_null(col("review_id")))
    both, issue, problem = (pl.len().over("app_id", *keys) for keys in (["problem", "issue"], ["issue"], ["problem"]))
    scores = named.with_columns(precision=both / issue, recall=both / problem).group_by("app_id", maintain_order=True)
    return scores.agg(col("precision", "recall").mean()).with_columns(f1=2 / (1 / col("precision") + 1 / col("recall")))


def topic_scores(assigned):
    """A topic is right if the first one given is among the labelled ones."""
    main = col("given").list.first()
    is_right = pl.when(main.is_null()).then(col("topics").list.len() == 0).otherwise(main.is_in(col("topics")))
    true, said = (col(name).list.eval(pl.element().is_in(FAULTS)).list.any() for name in ("topics", "given"))

    def fault_f1(among):
        return 2 * (true & said & among).sum() / ((true & among).sum() + (said & among).sum())

    low = col("rating") <= 2
    return assigned.select(topic_right=is_right.mean(), fault_f1_low=fault_f1(low), fault_f1_high=fault_f1(~low))


def peer(labels, validation):
    """It sees each app's labelled complaints all at once, and only those that name a problem."""
    from sentence_transformers import SentenceTransformer
    from sklearn.cluster import AgglomerativeClustering

    model = SentenceTransformer(PEER)

    def encoded(table):
        apps = table.filter(_HAS_PROBLEM).partition_by("app_id")
        return [(own, model.encode(own["text"].to_list())) for own in apps]

    def clustered(apps, distance):
        clustering = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=distance)
        return pl.concat(own.with_columns(issue=clustering.fit_predict(vectors).astype(str)) for own, vectors in apps)

    tuning = encoded(validation)
    distance = max(np.arange(0.2, 0.9, 0.025), key=lambda each: b_cubed(clustered(tuning, each))["f1"].mean())
    print(f"The best distance on the validation labels is {distance:.3f}")
    return clustered(encoded(labels), distance)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--labels", type=Path, default=VALIDATION)
    parser.add_argument("--model", default="static")
    parser.add_argument("--peer", action="store_true", help="score the peer instead")
    parser.add_argument("--history", type=int, default=3000, help="earlier reviews played for each app")
    args = parser.parse_args()

    reviews = pl.read_parquet(args.reviews)
    labels, validation = (read_labels(path).join(reviews, KEY).sort(KEY) for path in (args.labels, VALIDATION))
    with pl.Config(float_precision=3, tbl_hide_dataframe_shape=True):
        if args.peer:
            assigned = peer(labels, validation)
        else:
            player = Player.load(args.model)
            assigned = assign(player, labels, streams(player, reviews, labels, args.history))
            print(topic_scores(assigned))
        print(scores := b_cubed(assigned), scores.drop("app_id").mean(), sep="\n")


if __name__ == "__main__":
    main()
