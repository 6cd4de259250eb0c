"""The worker on a real broker: bad records, crashes, and every hook into Faust."""

import asyncio
import json
import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, RecordsToDelete

from streams.kafka.cluster import INPUTS, OUTPUTS
from tests.product import foreshock, kafka_settings, read_topic
from tests.records import at, event, recount, review, write_lines
from tests.servers import wait_for
from tests.servers.kafka import produce_with_java
from tests.servers.postgres import restored_copy, running_pgbouncer

pytestmark = pytest.mark.kafka


def produce(cluster, name, values, partition=lambda number: 0, **options):
    async def send():
        await cluster.create_topics(INPUTS)
        async with AIOKafkaProducer(**cluster.client_options, **options) as producer:
            for number, value in enumerate(values):
                data = json.dumps(value).encode() if isinstance(value, dict) else value
                await producer.send(cluster.topic(name), data, key=b"any", partition=partition(number))

    asyncio.run(send())


def administer(cluster, job):
    async def run():
        admin = AIOKafkaAdminClient(**cluster.client_options)
        await admin.start()
        try:
            return await job(admin)
        finally:
            await admin.close()

    return asyncio.run(run())


def installs(worker):
    return sum(app["installs"] for app in worker.get("/api/apps"))


def group_of(worker):
    return worker.log.read_text().split("Kafka group ")[1].split()[0]


def test_bad_records_become_dead_letters_and_the_stream_goes_on(cluster, start_monitor):
    # As Schema Registry's serializer writes it. The tombstone after it is no bad record either.
    framed = b"\0\0\0\0{" + json.dumps(review("good")).encode()
    produce(cluster, "reviews", [b"\xff\xfe", b"", review(rating=0), b"{" * 900_000, framed, None])
    worker = start_monitor(**kafka_settings(cluster))
    wait_for(
        lambda: read_topic(cluster, "predictions") and len(read_topic(cluster, "dead-letters")) == 4, "the outputs"
    )

    letters = sorted(read_topic(cluster, "dead-letters"), key=lambda letter: letter["position"])
    assert [(letter["source"], letter["position"]) for letter in letters] == [
        (cluster.topic("reviews") + ":0", n) for n in range(4)
    ]
    assert json.loads(letters[2]["record"]) == review(rating=0)
    assert [line["review_id"] for line in read_topic(cluster, "predictions")] == ["good"]
    assert worker.metric("foreshock_records_total", outcome="rejected") == 4

    def committed():
        offsets = administer(cluster, lambda admin: admin.list_consumer_group_offsets(group_of(worker)))
        return sum(position.offset for position in offsets.values())

    wait_for(lambda: committed() == 6, "the group's offsets to show the progress")
    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(timeout=30) == 0
    assert "Traceback" not in worker.log.read_text()


def test_every_codec_of_apaches_producer_is_read(cluster, start_monitor, tmp_path):
    codecs = ["gzip", "lz4", "none", "snappy", "zstd"]
    files = [write_lines(tmp_path / c, [event(device_id=f"d{n}", app_id=c) for n in range(3_000)]) for c in codecs]
    worker = start_monitor(**kafka_settings(cluster))
    produce_with_java(cluster.servers[0], cluster.topic("app-events"), files)
    expected = dict.fromkeys(codecs, 3_000)
    wait_for(lambda: {app["app_id"]: app["installs"] for app in worker.get("/api/apps")} == expected, "every record")


def test_a_compressed_backlog_is_read_in_bounded_memory(cluster, start_monitor):
    padding = {"unknown": "a" * 900_000}
    roomy = {"compression_type": "zstd", "max_request_size": 1 << 30, "linger_ms": 500}
    produce(cluster, "app-events", [event(device_id=f"d{n}") | padding for n in range(1_000)], **roomy)
    # One batch that is past the limit, with a sound record behind it.
    produce(cluster, "app-events", [event("uninstall") | padding] * 160, max_batch_size=1 << 29, **roomy)
    produce(cluster, "app-events", [event("update")])
    worker = start_monitor(**kafka_settings(cluster))
    wait_for(lambda: any(app["updates"] for app in worker.get("/api/apps")), "the last record")
    [reject] = worker.get("/api/rejects")
    assert (installs(worker), "offsets 1000 to 1159 are one batch" in reject["reason"]) == (1_000, True)
    assert worker.peak_memory_bytes() < 1 << 30


@pytest.mark.postgres
def test_a_restored_copy_and_its_original_each_get_every_record(cluster, postgres, start_monitor, tmp_path):
    url = postgres.new_database()
    live = start_monitor(**kafka_settings(cluster), store=url)
    copy = start_monitor(**kafka_settings(cluster), store=restored_copy(url, postgres, tmp_path))
    produce(cluster, "app-events", [event(device_id=f"d{n}") for n in range(400)], lambda number: number % 3)
    wait_for(lambda: installs(live) == installs(copy) == 400, "every record in both")
    assert group_of(copy).startswith(f"{group_of(live)}-")


def test_a_clone_that_cannot_be_told_apart_takes_no_record_away(cluster, start_monitor, tmp_path):
    live = start_monitor(**kafka_settings(cluster))
    with closing(sqlite3.connect(tmp_path / "foreshock.db")) as db:
        db.execute("VACUUM INTO ?", [str(tmp_path / "clone.db")])
    with closing(sqlite3.connect(tmp_path / "clone.db")) as db, db:
        db.execute("DELETE FROM facts WHERE name = 'first_place'")
    clone = start_monitor(**kafka_settings(cluster), store="clone.db")
    produce(cluster, "app-events", [event(device_id=f"d{n}") for n in range(400)], lambda number: number % 3)
    wait_for(lambda: installs(live) == installs(clone) == 400, "every record in both")
    assert group_of(clone) == group_of(live)
    assert "perhaps for a copy" in live.log.read_text() + clone.log.read_text()


@pytest.fixture
def pooled_database(postgres):
    with running_pgbouncer(postgres) as port:
        yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")


@pytest.mark.postgres
def test_totals_are_exact_with_wrong_keys_a_second_worker_and_a_kill(cluster, pooled_database, start_monitor):
    actions = ["install", "uninstall", "install", "update", "uninstall", "update", "install"]
    stream = [event(actions[n % 7], f"d{n % 997}", app_id=f"app{n % 5}", at=at(seconds=n)) for n in range(30_000)]
    stream[::1000] = [event("unknown")] * 30
    settings = kafka_settings(cluster) | {"store": pooled_database}

    first = start_monitor(**settings)
    produce(cluster, "app-events", stream[:10_000], partition=lambda number: number % 3)
    second = start_monitor(**settings)
    produce(cluster, "app-events", stream[10_000:20_000], partition=lambda number: number % 3)
    first.kill()
    produce(cluster, "app-events", stream[20_000:], partition=lambda number: number % 3)

    expected = recount(record for record in stream if record["action"] != "unknown")
    wait_for(lambda: second.get("/api/apps") == expected, "exact totals")
    # Rejects have no identity, so only the stored offsets keep them from being counted twice.
    assert len(second.get("/api/rejects")) == 30


def test_aborted_transactions_are_not_read_and_their_markers_are_no_loss(cluster, start_monitor):
    worker = start_monitor(**kafka_settings(cluster))

    async def send():
        async with AIOKafkaProducer(**cluster.client_options, transactional_id=cluster.topic_prefix) as producer:
            for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 3):
                await producer.begin_transaction()
                value = json.dumps(event(device_id=f"d{number}")).encode()
                await producer.send_and_wait(cluster.topic("app-events"), value, partition=0)
                await end()
                await asyncio.sleep(0.3)

    asyncio.run(send())
    produce(cluster, "app-events", [event("update")])
    wait_for(lambda: any(app["updates"] for app in worker.get("/api/apps")), "the last record")
    assert installs(worker) == 3
    assert worker.get("/api/rejects") == []


def test_a_restart_resumes_from_the_store_and_reports_what_the_topic_lost(cluster, start_monitor):
    produce(cluster, "app-events", [event(device_id=f"d{n}") for n in range(3)])
    worker = start_monitor(**kafka_settings(cluster))
    wait_for(lambda: installs(worker) == 3, "the first records")
    worker.kill()

    produce(cluster, "app-events", [event(device_id=f"d{n}") for n in range(3, 10)])
    expired = {TopicPartition(cluster.topic("app-events"), 0): RecordsToDelete(before_offset=5)}
    administer(cluster, lambda admin: admin.delete_records(expired))
    worker = start_monitor(**kafka_settings(cluster))
    wait_for(lambda: installs(worker) == 8, "the records that are left")
    assert worker.metric("foreshock_records_total", outcome="repeated") == 0
    assert ["offsets 3 to 4 were deleted" in reject["reason"] for reject in worker.get("/api/rejects")] == [True]


def test_a_topic_that_was_made_anew_is_read_from_its_start(cluster, start_monitor):
    def make_anew(name, records):
        topic = cluster.topic("app-events")
        administer(cluster, lambda admin: admin.delete_topics([topic]))
        wait_for(lambda: topic not in administer(cluster, lambda admin: admin.list_topics()), "the deletion")
        produce(cluster, "app-events", [event(device_id=f"{name}{n}") for n in range(records)])

    produce(cluster, "app-events", [event(device_id=f"d{n}") for n in range(1_000)])
    worker = start_monitor(**kafka_settings(cluster))
    wait_for(lambda: installs(worker) == 1_000, "the first records")
    worker.kill()

    make_anew("stopped", 1_500)
    worker = start_monitor(**kafka_settings(cluster))
    wait_for(lambda: installs(worker) == 2_500, "a topic that has passed the stored offset")
    make_anew("running", 2_000)
    wait_for(lambda: installs(worker) == 4_500, "the same under a running worker")
    make_anew("short", 1)
    wait_for(lambda: installs(worker) == 4_501, "a topic that ends before the stored offset")
    assert "Traceback" not in worker.log.read_text()


def test_partitions_that_are_added_later_are_read(cluster, start_monitor):
    worker = start_monitor(**kafka_settings(cluster))
    produce(cluster, "app-events", [event()])
    administer(cluster, lambda admin: admin.create_partitions({cluster.topic("app-events"): NewPartitions(5)}))
    wait_for(lambda: len(asyncio.run(cluster.partitions_of(("app-events",)))) == 5, "the new partitions")
    produce(cluster, "app-events", [event("uninstall", at=at(hours=1))], partition=lambda number: 4)
    wait_for(lambda: [app["sd_u"] for app in worker.get("/api/apps")] == [1], "one history from both partitions")


def test_reprocessing_fills_a_fresh_store_and_publishes_nothing(cluster, tmp_path):
    produce(cluster, "reviews", [review("a"), review("b")])
    between = datetime.now(UTC) + timedelta(milliseconds=1)
    wait_for(lambda: datetime.now(UTC) > between, "the next millisecond")
    produce(cluster, "reviews", [review("c")])

    def reprocess(store, *arguments, **expected):
        return foreshock(tmp_path, "reprocess", "--store", store, *arguments, **expected, **kafka_settings(cluster))

    assert "2 used" in reprocess("by-offset.db", "--offset", 1).stdout
    assert "1 used" in reprocess("by-time.db", "--since", between.isoformat()).stdout
    assert "in use" in reprocess("by-time.db", status=1).stderr
    assert asyncio.run(cluster.partitions_of(OUTPUTS)) == []
    groups = administer(cluster, lambda admin: admin.list_consumer_groups())
    assert not [group for group, *_ in groups if group.startswith(cluster.topic_prefix)]
