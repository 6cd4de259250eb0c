"""Skewed clocks, late feeds, repeats and sweeps give the totals of a plain recount, through every driver."""

import asyncio
import json
import random
from collections import Counter
from contextlib import closing
from itertools import accumulate, pairwise

import pytest
from aiokafka import AIOKafkaProducer
from sqlalchemy import select

from streams.clock import now_us
from streams.store import Store, schema
from streams.store.retention import Retention, sweep
from tests.product import foreshock, kafka_settings
from tests.records import at, event, read_lines, recount, review, votes, write_lines
from tests.servers import wait_for

APPS, PARTS, DAYS = 40, 4, 300
SHORTEST = Retention(activity_days=8, review_days=60)


def messy_app(seed):
    """One random case: pairs of the day of arrival and a record. It ends well before the present."""
    rng, app_id, first_day = random.Random(seed), f"app{seed:02}", -2 * DAYS
    delays = {feed: rng.choice([0, 0.5, 3, 10]) for feed in ("android", "ios")}
    for number in range(rng.choice([2, 20, 60])):
        platform, day = rng.choice(list(delays)), first_day + rng.uniform(0, DAYS)
        skew, delay = rng.choice([0] * 8 + [0.95, 10, -400]), delays[platform]
        own = {"app_id": app_id, "platform": platform}
        posted = review(f"r{number}", posted_at=at(days=day + skew), rating=rng.randint(1, 5), **own)
        yield day + delay, posted
        yield day + delay + rng.uniform(-1, 1), votes(f"r{number}", number, app_id=app_id, observed_at=at(days=-100))
        if rng.random() < 0.2:
            yield day + delay + rng.uniform(-1, 90), posted | {"rating": 1, "updated_at": at(days=day + skew + 80)}
        for _ in range(rng.randint(1, 5)):
            action = rng.choice(["install", "update", "uninstall"])
            yield day + delay + rng.random(), event(action, f"d{number}", at=at(days=day + skew), **own)
            day += rng.choice([0, 0.1, 2, 50])


@pytest.fixture(scope="module")
def messy():
    """The stream in parts, each followed by some of what came before, and at last by all of it."""
    arrivals = sorted((pair for seed in range(APPS) for pair in messy_app(seed)), key=lambda pair: pair[0])
    stream, rng = [record for _, record in arrivals], random.Random(0)
    cuts = [len(stream) * part // PARTS for part in range(PARTS + 1)]
    parts = [stream[start:end] + rng.sample(stream[:end], end // 5) for start, end in pairwise(cuts)]
    reviews = Counter(app_id for app_id, _ in {(r["app_id"], r["review_id"]) for r in stream if "rating" in r})
    totals = [app | {"reviews": reviews[app["app_id"]]} for app in recount(r for r in stream if "action" in r)]
    return [*parts, stream[::-1]], totals


def play(parts, send, monitor, store_url):
    with closing(Store.open(store_url)) as store:
        for part, sent in zip(parts, accumulate(map(len, parts)), strict=True):
            send(part)
            wait_for(lambda sent=sent: monitor.metric("foreshock_records_total") == sent, "every record")
            sweep(store, SHORTEST, now_us())
        with store.reading() as db:
            reviews = db.execute(select(schema.reviews)).all()
    assert monitor.metric("foreshock_records_total", outcome="rejected") == 0
    assert all(row.votes == int(row.review_id[1:]) for row in reviews)
    assert 0 < sum(bool(row.text) for row in reviews) < len(reviews) / 2
    return monitor.get("/api/apps")


def test_a_replay(messy, tmp_path):
    parts, totals = messy
    files = [write_lines(tmp_path / f"{number}.jsonl", part) for number, part in enumerate(parts)]
    foreshock(tmp_path, "replay", *files, "--out", "out")
    assert (read_lines(tmp_path / "out/apps.jsonl"), read_lines(tmp_path / "out/rejected.jsonl")) == (totals, [])


def test_the_embedded_monitor(messy, start_monitor, store_url):
    parts, totals = messy
    monitor = start_monitor(store=store_url)
    assert play(parts, monitor.post, monitor, store_url) == totals


@pytest.mark.kafka
def test_faust_on_kafka(messy, start_monitor, cluster, tmp_path):
    """No record has a key, so each app is spread over every partition."""

    async def produce(part):
        async with AIOKafkaProducer(**cluster.client_options) as producer:
            for number, record in enumerate(part):
                topic = cluster.topic("app-events" if "action" in record else "reviews")
                await producer.send(topic, json.dumps(record).encode(), partition=number % cluster.partitions)
            await producer.flush()

    (parts, totals), store_url = messy, str(tmp_path / "store.db")
    worker = start_monitor(store=store_url, **kafka_settings(cluster))
    assert play(parts, lambda part: asyncio.run(produce(part)), worker, store_url) == totals
