"""On a GPU: the encoder and the search beside sentence-transformers and a flat search, then the whole pipeline."""

import asyncio
import sys
import time
from functools import partial

import aiohttp
import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.speed.paths.encoder import timed
from benchmarks.speed.table import Row, race, rate
from encoders.backbone import MAX_TOKENS, Backbone
from encoders.base import unit_rows
from foreshock.commands.train import PAPER_BACKBONE
from models.votes.classes import CLASS_COUNT
from models.votes.paper import PaperSettings, build_index
from streams.vote_model import load_model

_NEIGHBOURS = PaperSettings().neighbours
_TUNED_BATCH, _QUERIES_AT_ONCE = 512, 1_024
_TRAINING_STEPS = 100
_PER_SECOND, _WARM_UP_S, _TIMED_S = 200, 3, 10


def measure(bench):
    if not torch.cuda.is_available():
        print("(gpu is left out, as this machine has none)", file=sys.stderr)
        return
    complaints = bench.inputs.complaints()
    texts = complaints["text"].unique(maintain_order=True).shuffle(seed=0).to_list()
    asked = bench.inputs.scaled(20_000)
    # Without its adapter, which costs no time, the starter's backbone gives the peer's vectors.
    starter = Backbone.load(load_model("transformer", "cuda").encoder.backbone_name, "cuda")
    starter.pools_first_token = True
    for backbone in starter, Backbone.load(PAPER_BACKBONE, "cuda"):
        yield from _races(backbone, texts[:asked], texts[asked:])

    history, pprior = complaints.head(bench.inputs.scaled(40_000)), bench.path()
    steps = "--adapt-steps", _TRAINING_STEPS, "--contrast-steps", _TRAINING_STEPS
    cost = bench.run("train", bench.saved(history, ".parquet"), "--recipe", "pprior", "--out", pprior, *steps)
    yield Row(f"`train --recipe pprior`, {_TRAINING_STEPS} steps a phase, {history.height:,} complaints", str(cost))
    for name, model in ("the transformer starter", "transformer"), ("PPrior", pprior):
        run = bench.replay(bench.saved(bench.inputs.complaints(40_000), ".parquet"), "--model", model)
        yield Row(
            f"{run.total('reviews'):,} complaints by replay, {name}", rate(run.total("reviews") / run.cost.seconds)
        )
        yield _latency(bench, name, model)


def _races(backbone, queries, indexed):
    name, points = backbone.network.name_or_path, backbone.embed(indexed)
    counts = np.eye(CLASS_COUNT, dtype=np.float32)[np.random.default_rng(0).integers(CLASS_COUNT, size=len(points))]
    index = build_index(points, counts, "cuda")
    ours, our_votes = timed(lambda texts: index.vote_nearest(backbone.embed(texts), _NEIGHBOURS), queries)

    path = f"Encoding with {name.rpartition('/')[2]}, and a search of {len(points):,}"
    placed = [torch.tensor(array, device="cuda") for array in (points, counts)]
    for peer, dtype, batch_size in ("", "float32", 32), (", tuned", "float16", _TUNED_BATCH):
        encoder = SentenceTransformer(name, device="cuda", model_kwargs={"dtype": dtype})
        encoder.max_seq_length = MAX_TOKENS
        theirs, their_votes = timed(partial(_flat_search, encoder, batch_size, *placed), queries)
        assert (unit_rows(our_votes) * unit_rows(their_votes)).sum(axis=1).mean() > 0.99, "the two searches disagree"
        yield race(path, ours, f"sentence-transformers{peer}", theirs)


def _flat_search(encoder, batch_size, points, counts, texts):
    votes = []
    for queries in encoder.encode(texts, batch_size=batch_size, convert_to_tensor=True).split(_QUERIES_AT_ONCE):
        distances, found = torch.cdist(queries.float(), points).topk(_NEIGHBOURS, largest=False)
        votes.append((counts[found] / distances.clamp(1e-3)[..., None]).sum(1))
    return torch.cat(votes).cpu().numpy()


def _latency(bench, name, model):
    warming, count = _WARM_UP_S * _PER_SECOND, bench.inputs.scaled(_TIMED_S * _PER_SECOND)
    lines = bench.inputs.complaints().tail(warming + count).write_ndjson().encode().splitlines()
    with bench.monitor(bench.sqlite(), model=model) as monitor:
        monitor.http.post("/api/records", content=lines[0]).raise_for_status()
        median, p99 = np.percentile(asyncio.run(_delays_ms(monitor.url, lines))[warming:], [50, 99])
    path = f"From a posted review to its stored prediction, at {_PER_SECOND} a second, {name}"
    return Row(path, f"median {median:.0f} ms, p99 {p99:.0f} ms")


async def _delays_ms(url, lines):
    async def post(line, due_s):
        await asyncio.sleep(due_s - time.perf_counter())
        async with session.post("/api/records", data=line) as answer:
            assert (await answer.json())["rejected"] == 0
        return 1e3 * (time.perf_counter() - due_s)

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        started = time.perf_counter()
        return await asyncio.gather(*(post(line, started + n / _PER_SECOND) for n, line in enumerate(lines)))
