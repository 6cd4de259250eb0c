"""From a produced review to its prediction on the topic."""

import asyncio
import json
import time

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.speed.bench import end_offsets
from benchmarks.speed.table import Row

_PER_SECOND, _PATIENCE_S = 200, 120
# A worker's first batches also load what it needs only once.
_WARM_UP_S, _TIMED_S = 3, 20


def measure(bench):
    """Every review is a complaint, and the apps have a past, so that their states are of a real size."""
    timed = bench.inputs.scaled(_TIMED_S * _PER_SECOND)
    live = _WARM_UP_S * _PER_SECOND + timed
    complaints = bench.inputs.complaints(20_000)
    cluster, store = bench.cluster(), bench.sqlite()
    bench.run("backfill", bench.saved(complaints.head(-live)), "--store", store)
    lines = complaints.tail(live).select("app_id", "review_id", "posted_at", "rating", "text", "app_version")
    with bench.monitor(store, cluster):
        starts = end_offsets(cluster, ("predictions",))
        delays_ms = asyncio.run(_delays_ms(cluster, starts, lines.write_ndjson().encode().splitlines()))
    median, p99 = np.percentile(delays_ms[-timed:], [50, 99])
    yield Row(
        f"From a review to its prediction, at {_PER_SECOND} a second",
        f"median {median:.0f} ms, p99 {p99:.0f} ms",
    )


async def _delays_ms(cluster, starts, lines):
    """Counted from when each review was due, against coordinated omission: a late producer hides nothing."""
    due_s, delays_ms = {}, []

    async def produce():
        started = time.perf_counter()
        for number, line in enumerate(lines):
            key = _key(line)
            due_s[key] = started + number / _PER_SECOND
            await asyncio.sleep(due_s[key] - time.perf_counter())
            await producer.send(cluster.topic("reviews"), line, key[0].encode())

    async def consume():
        while len(delays_ms) < len(lines):
            key = _key((await consumer.getone()).value)
            delays_ms.append(1e3 * (time.perf_counter() - due_s[key]))

    options = cluster.client_options
    async with AIOKafkaProducer(**options) as producer, AIOKafkaConsumer(**options) as consumer:
        consumer.assign(list(starts))
        for partition, offset in starts.items():
            consumer.seek(partition, offset)
        await producer.partitions_for(cluster.topic("reviews"))
        await asyncio.wait_for(asyncio.gather(produce(), consume()), _PATIENCE_S)
    return delays_ms


def _key(line):
    record = json.loads(line)
    return record["app_id"], record["review_id"]
