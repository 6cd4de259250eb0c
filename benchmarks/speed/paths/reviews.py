"""Reviews through the whole pipeline, beside the paper's."""

import json

from benchmarks.speed.processes import peer
from benchmarks.speed.table import race

_PEER = "the paper's pipeline"
_BATCHES, _BATCH_TEXTS = 8, 16


def measure(bench):
    reviews, complaints, live = bench.inputs.reviews(), bench.inputs.complaints(40_000), bench.inputs.reviews(80_000)
    samples = [_sample(part) for part in (reviews, complaints, live)]
    (samples_path := bench.path(".json")).write_text(json.dumps(samples))
    on_reviews, on_complaints, on_live = peer("paper", samples_path)

    def row(path, run, theirs):
        count = run.total("reviews")
        return race(path.format(f"{count:,}"), count / run.cost.seconds, _PEER, theirs)

    yield row("{} reviews by replay", bench.replay(bench.saved(reviews, ".parquet")), on_reviews)
    yield row("{} complaints alone by replay", bench.replay(bench.saved(complaints, ".parquet")), on_complaints)
    for path, sent, theirs in ("{} reviews", reviews, on_reviews), ("The newest {}, which are short,", live, on_live):
        bench.send(bench.saved(sent), cluster := bench.cluster())
        for name, store in ("SQLite", bench.sqlite()), ("PostgreSQL", bench.postgres()):
            run = bench.consume(cluster, store)
            assert run.total("reviews") == sent.n_unique(["app_id", "review_id"])
            yield row(f"{path} through Kafka, {name}", run, theirs)


def _sample(reviews):
    """Evenly spaced batches of the whole sorted input. A small random sample would make the peer pad more."""
    texts = sorted(reviews["text"].drop_nulls(), key=len)
    starts = ((2 * number + 1) * len(texts) // (2 * _BATCHES) for number in range(_BATCHES))
    return [texts[start : start + _BATCH_TEXTS] for start in starts]
