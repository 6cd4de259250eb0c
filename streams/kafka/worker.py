"""The Faust worker: one agent for each input topic, and a watch on their progress."""

import asyncio
import time
from collections.abc import AsyncIterable
from contextlib import suppress

import faust
import mode
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.auth import Credentials

from foreshock.errors import ForeshockError
from streams.kafka.cluster import INPUTS, Cluster
from streams.kafka.hooks import BatchingApp, Undecoded, WholeFetches
from streams.kafka.partitions import FETCH_BYTES, FETCH_RECORDS, Fetch, Partitions, reading
from streams.pipeline.live import UNHEALTHY_AFTER_S, Monitor

# A dead worker's partitions move to another after this long.
_SESSION_TIMEOUT_S = 10
_WATCH_INTERVAL_S = 2
_EXIT_AFTER_S = 300


class Worker:
    def __init__(self, cluster: Cluster, monitor: Monitor) -> None:
        self._cluster = cluster
        self._monitor = monitor
        self._partitions: Partitions | None = None
        self._ends: dict[TopicPartition, int] = {}
        self._progress_at_s = time.monotonic()
        # A group belongs to one store. Workers with different stores then never split the partitions between them.
        self.group = f"{cluster.topic_prefix}-{monitor.store.id}"
        self._app = BatchingApp(
            self.group,
            broker=[f"kafka://{server}" for server in cluster.servers],
            broker_credentials=_credentials(cluster),
            broker_client_id="foreshock",
            broker_max_poll_records=FETCH_RECORDS,
            broker_session_timeout=_SESSION_TIMEOUT_S,
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=2 * _SESSION_TIMEOUT_S,
            consumer_max_fetch_size=FETCH_BYTES,
            # Partitions that are added to a topic are found within this time.
            consumer_metadata_max_age_ms=10_000,
            ConsumerScheduler=WholeFetches,
            stream_wait_empty=False,
            # The default supervisor restarts a failed agent, which then hides the fault.
            agent_supervisor=mode.CrashingSupervisor,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        for name in INPUTS:
            topic = self._app.topic(cluster.topic(name), schema=Undecoded(), acks=False)
            self._app.agent(topic, name=name)(self._consume)

    @property
    def is_ready(self) -> bool:
        return self._partitions is not None and not self._app.rebalancing and self.is_healthy

    @property
    def is_healthy(self) -> bool:
        """It has lately applied records, or heard from the broker that there are none."""
        return time.monotonic() - self._progress_at_s < UNHEALTHY_AFTER_S

    def lag(self) -> dict[TopicPartition, int]:
        """How many offsets of each of this worker's partitions are still to be applied."""
        offsets = dict(self._partitions.next_offsets) if self._partitions else {}
        return {partition: max(0, self._ends.get(partition, 0) - offset) for partition, offset in offsets.items()}

    async def run(self) -> None:
        """Consume until cancelled. Raise on a crash or a stall, so that the process manager restarts the worker."""
        async with reading(self._cluster, self._monitor) as partitions:

            async def resume(assigned: set[TopicPartition]) -> dict[TopicPartition, int]:
                offsets = await partitions.resume(assigned)
                self._partitions = partitions
                return offsets

            self._app.start_offsets = resume
            tasks = [asyncio.create_task(job) for job in (self._app.start(), self._watch(partitions))]
            try:
                while not self._app.should_stop:
                    await self._app.sleep(_WATCH_INTERVAL_S)
                    for task in filter(asyncio.Task.done, tasks):
                        with self._cluster.explaining():
                            task.result()
                    if time.monotonic() - self._progress_at_s > _EXIT_AFTER_S:
                        raise ForeshockError(f"the Kafka worker has made no progress for {_EXIT_AFTER_S} seconds")
                raise ForeshockError(f"the Kafka worker stopped: {self._app.crash_reason!r}")
            finally:
                for task in tasks:
                    task.cancel()
                await self._app.stop()

    async def _consume(self, polls: AsyncIterable[list[Fetch]]) -> None:
        async for fetches in polls:
            assert self._partitions, "Faust fetches only after it has asked where to start"
            await self._partitions.apply(fetches)
            self._progress_at_s = time.monotonic()

    async def _watch(self, partitions: Partitions) -> None:
        before: dict[TopicPartition, int] = {}
        while True:
            await asyncio.sleep(_WATCH_INTERVAL_S)
            if not self._partitions or self._app.rebalancing:
                continue
            offsets = dict(partitions.next_offsets)
            if offsets != before:
                await self._app.show_offsets(offsets)
            elif not self._monitor.waiting_records:
                # Faust delivers nothing for offsets that hold no record, such as a transaction's marker.
                for partition in [partition for partition, behind in self.lag().items() if behind]:
                    await partitions.read_some(partition, offsets.get(partition, 0), self._ends[partition])
            before = offsets
            with suppress(KafkaError):
                self._ends = await partitions.reader.end_offsets(list(offsets))
                if not any(self.lag().values()):
                    self._progress_at_s = time.monotonic()


def _credentials(cluster: Cluster) -> Credentials | None:
    security, context = cluster.security, cluster.client_options["ssl_context"]
    if security.username:
        return faust.SASLCredentials(
            username=security.username, password=security.password, ssl_context=context, mechanism=security.mechanism
        )
    return faust.SSLCredentials(context) if context else None
