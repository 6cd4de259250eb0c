"""The transformer encoder on a CPU, beside sentence-transformers with the same backbone."""

import time

from sentence_transformers import SentenceTransformer

from benchmarks.speed.table import race
from encoders.base import unit_rows
from encoders.transformer import MAX_TOKENS
from models.votes import load_model


def measure(bench):
    complaints = bench.inputs.complaints()["text"].unique(maintain_order=True)
    texts = complaints.sample(bench.inputs.scaled(1_000), seed=0).to_list()
    ours = load_model("transformer", "cpu").encoder
    theirs = SentenceTransformer(ours.backbone_name, device="cpu")
    theirs.max_seq_length = MAX_TOKENS

    (our_rate, our_vectors), (their_rate, their_vectors) = (timed(each.encode, texts) for each in (ours, theirs))
    likeness = (our_vectors * unit_rows(ours.projection(their_vectors))).sum(axis=1)
    assert likeness.mean() > 0.99, "the two encoders disagree"
    yield race("Transformer encoder on a CPU", our_rate, "sentence-transformers", their_rate, 2)


def timed(work, texts):
    """The texts a second in the quickest of three passes, and the result."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        result = work(texts)
        seconds.append(time.perf_counter() - started)
    return len(texts) / min(seconds), result
