"""The transformer encoder on a CPU, beside sentence-transformers with the same backbone."""

import time
from dataclasses import replace

from sentence_transformers import SentenceTransformer

from benchmarks.speed.table import race
from encoders.backbone import MAX_TOKENS, Backbone
from encoders.base import unit_rows
from streams.vote_model import load_model


def measure(bench):
    complaints = bench.inputs.complaints()["text"].unique(maintain_order=True)
    texts = complaints.sample(bench.inputs.scaled(1_000), seed=0).to_list()
    ours = load_model("transformer", "cpu").encoder
    theirs = SentenceTransformer(ours.backbone_name, device="cpu")
    theirs.max_seq_length = MAX_TOKENS

    their_rate, their_vectors = timed(theirs.encode, texts)
    exact = replace(ours, backbone=Backbone.load(ours.backbone_name, "cpu", full_precision=True))
    for path, encoder in (
        ("Transformer encoder on a CPU", ours),
        ("The same in float32", exact),
    ):
        our_rate, our_vectors = timed(encoder.encode, texts)
        likeness = (our_vectors * unit_rows(ours.projection(their_vectors))).sum(axis=1).mean()
        assert likeness > 0.99, "the two encoders disagree"
        yield race(f"{path} (mean cosine {likeness:.4f})", our_rate, "sentence-transformers", their_rate)


def timed(work, texts):
    """The texts a second in the quickest of three passes, and the result."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        result = work(texts)
        seconds.append(time.perf_counter() - started)
    return len(texts) / min(seconds), result
