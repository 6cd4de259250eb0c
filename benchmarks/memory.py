"""A worker's peak memory under the heaviest input that it takes, by HTTP and from a compressed backlog. Linux only."""

import argparse
import asyncio
import json
import random
import resource
import string
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
from aiokafka import AIOKafkaProducer

from streams.kafka.cluster import INPUTS, Cluster
from tests.product import RunningMonitor, kafka_settings
from tests.records import event, review
from tests.servers import wait_for
from tests.servers.kafka import running_kafka

POST_BYTES, POST_RECORDS, CLIENTS = 31 << 20, 100_000, 6
NOISE = "".join(random.Random(0).choices(string.punctuation + "ab ", k=19_000))


def line(record):
    return json.dumps(record).encode()


SHAPES = {
    "events": lambda n: line(event(device_id=f"d{n}")),
    "padded events": lambda n: line(event(device_id=f"d{n}", unknown="a" * 900_000)),
    "an app for each event": lambda n: line(event(app_id=f"app{n}")),
    "an app for each review": lambda n: line(review(app_id=f"app{n}")),
    "longest reviews": lambda n: line(review(f"r{n}", text=f"{n} {NOISE}")),
    "short rejects": lambda n: "😀".encode() + b"\0" * 300,
    "long rejects": lambda n: "😀".encode() + b"\0" * 130_000,
}


def post(monitor, shape):
    count = min(POST_RECORDS, POST_BYTES // (len(shape(10**6)) + 1))

    def send(client):
        body = b"\n".join(map(shape, range(client * count, (client + 1) * count)))
        with suppress(httpx.TransportError):
            while monitor.http.post("/api/records", content=body, timeout=900).status_code == 429:
                time.sleep(1)

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(send, range(CLIENTS)))
    return count * CLIENTS


async def fill(cluster, shape):
    count = min(3 * POST_RECORDS, CLIENTS * POST_BYTES // len(shape(0)))
    await cluster.create_topics(INPUTS)
    options = {"compression_type": "zstd", "max_batch_size": 4 << 20, "linger_ms": 100}
    async with AIOKafkaProducer(**cluster.client_options, **options) as producer:
        for number in range(count):
            await producer.send(cluster.topic(INPUTS[number % 2]), shape(number))
    return count


def measure(shape, cluster, cap_bytes):
    count = cluster and asyncio.run(fill(cluster, shape))
    with tempfile.TemporaryDirectory() as folder:
        monitor = RunningMonitor(Path(folder), **(kafka_settings(cluster) if cluster else {}))
        if cap_bytes:
            resource.prlimit(monitor.process.pid, resource.RLIMIT_DATA, (cap_bytes, cap_bytes))
        with monitor:
            count = count or post(monitor, shape)

            def is_over():
                assert monitor.process.poll() is None, monitor.log.read_text()[-1_000:]
                is_read = monitor.metric("foreshock_records_total") >= count
                return is_read and not monitor.metric("foreshock_outbox_messages")

            wait_for(is_over, "every record", timeout_s=900, pause_s=2)
            return count, monitor.peak_memory_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--cap-mb", type=int, default=0, help="a limit on the worker's writable address space")
    parser.add_argument("--by", nargs="+", choices=["http", "kafka"], default=["http", "kafka"])
    arguments = parser.parse_args()
    with running_kafka() as broker:
        for number, name in enumerate(arguments.shapes):
            for way in arguments.by:
                cluster = Cluster((broker.address,), f"shape-{number}") if way == "kafka" else None
                count, peak_bytes = measure(SHAPES[name], cluster, arguments.cap_mb * 10**6)
                print(f"{name}, by {way}: {count:,} records, {peak_bytes / 1e6:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
