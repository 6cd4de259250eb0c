"""The Faust worker: one agent for each input topic, and offsets kept in the store."""

import asyncio
import logging
from collections.abc import AsyncIterable, Sequence

import mode
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from faust.types import TP

from encoders.errors import ForeshockError
from streams.kafka.cluster import INPUTS, Cluster
from streams.kafka.hooks import BatchingApp, Undecoded, WholeFetches
from streams.live import Monitor
from streams.pipeline import Gap, Span
from streams.records import Reject
from streams.store import StoreUnavailable, positions

log = logging.getLogger(__name__)

_FETCH_RECORDS = 20_000
_FETCH_BYTES = 4 << 20
_SHOW_OFFSETS_INTERVAL_S = 2
_RETRY_S = 1

Fetch = Sequence[ConsumerRecord]


class Worker:
    def __init__(self, cluster: Cluster, monitor: Monitor) -> None:
        self._cluster = cluster
        self._monitor = monitor
        self._next_offsets: dict[TP, int] = {}
        self._rereading = asyncio.Lock()
        self._reader: AIOKafkaConsumer
        # A group belongs to one store. Workers with different stores then never split the partitions between them.
        self.group = f"{cluster.topic_prefix}-{monitor.store.id}"
        self._app = BatchingApp(
            self.group,
            broker=[f"kafka://{server}" for server in cluster.servers],
            broker_client_id="foreshock",
            broker_max_poll_records=_FETCH_RECORDS,
            broker_session_timeout=15,
            consumer_max_fetch_size=_FETCH_BYTES,
            ConsumerScheduler=WholeFetches,
            stream_buffer_maxsize=8,
            stream_wait_empty=False,
            # The default supervisor restarts a failed agent at the next batch, which would skip the failed one.
            agent_supervisor=mode.CrashingSupervisor,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self._app.start_offsets = self._start_offsets
        for name in INPUTS:
            topic = self._app.topic(cluster.topic(name), schema=Undecoded(), acks=False)
            self._app.agent(topic, name=name)(self._consume)

    @property
    def is_ready(self) -> bool:
        return self._app.started and self._app.tables.recovery.completed.is_set() and not self._app.rebalancing

    def lag(self) -> dict[TP, int]:
        """How many offsets of each of this worker's partitions are still to be applied."""
        if not self.is_ready:
            return {}
        consumer = self._app.consumer
        ends = {tp: consumer.highwater(tp) for tp in consumer.assignment() if tp in self._next_offsets}
        return {tp: max(0, end - self._next_offsets[tp]) for tp, end in ends.items() if end is not None}

    async def run(self) -> None:
        """Consume until cancelled. Raise if Faust crashes, so that the process manager restarts the worker."""
        options = self._cluster.client_options
        self._reader = AIOKafkaConsumer(**options, isolation_level="read_committed", auto_offset_reset="none")
        try:
            with self._cluster.explaining():
                await self._reader.start()
                await self._app.start()
            shown: dict[TP, int] = {}
            while not self._app.should_stop:
                await self._app.sleep(_SHOW_OFFSETS_INTERVAL_S)
                if self.is_ready and shown != self._next_offsets:
                    shown = dict(self._next_offsets)
                    await self._app.show_offsets(shown)
            raise ForeshockError(f"the Kafka worker stopped: {self._app.crash_reason!r}")
        finally:
            await self._app.stop()
            await self._reader.stop()

    async def _consume(self, fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            tp = TP(fetch[0].topic, fetch[0].partition)
            await self._apply(tp, fetch, Span(_source(tp), fetch[0].offset, fetch[-1].offset + 1))

    async def _apply(self, tp: TP, fetch: Fetch, span: Span, notices: Sequence[Reject] = ()) -> None:
        values, offsets = [record.value or b"" for record in fetch], [record.offset for record in fetch]
        while True:
            try:
                await self._monitor.ingest(values, offsets, span.source, span, notices)
            except Gap as gap:
                await self._fill(tp, gap.missing)
            except StoreUnavailable as error:
                log.warning("waiting for the store: %s", error)
                await asyncio.sleep(_RETRY_S)
            else:
                self._next_offsets[tp] = span.end
                return

    async def _fill(self, tp: TP, missing: Span) -> None:
        """Ask the broker what lies in a gap: a fetch that a rebalance dropped, transaction markers, or deleted data."""
        earliest = (await self._reader.beginning_offsets([TopicPartition(*tp)]))[tp]
        if earliest <= missing.start:
            fetch, end = await self._reread(TopicPartition(*tp), missing)
            await self._apply(tp, fetch, missing._replace(end=end))
            return
        lost = missing._replace(end=min(earliest, missing.end))
        reason = f"offsets {lost.start} to {lost.end - 1} were deleted from the topic before they were read"
        # A new store has missed nothing: it starts wherever the topic does.
        notices = [Reject(lost.source, lost.start, reason, "")] if lost.start else []
        await self._apply(tp, [], lost, notices)

    async def _reread(self, partition: TopicPartition, span: Span) -> tuple[Fetch, int]:
        """The span's first records, and the offset up to which they are all that there is."""
        async with self._rereading:
            self._reader.assign([partition])
            self._reader.seek(partition, span.start)
            fetch = (await self._reader.getmany(timeout_ms=1_000, max_records=_FETCH_RECORDS)).get(partition, [])
            end = min(await self._reader.position(partition), span.end)
            self._reader.unsubscribe()
        return [record for record in fetch if record.offset < end], end

    async def _start_offsets(self, assigned: set[TP]) -> dict[TP, int]:
        partitions = [TopicPartition(*tp) for tp in assigned]
        firsts, ends = await self._reader.beginning_offsets(partitions), await self._reader.end_offsets(partitions)
        stored = await asyncio.to_thread(self._rewind_past_ends, {_source(tp): ends[tp] for tp in assigned})
        self._next_offsets = {tp: max(stored.get(_source(tp), 0), firsts[tp]) for tp in assigned}
        return dict(self._next_offsets)

    def _rewind_past_ends(self, ends: dict[str, int]) -> dict[str, int]:
        """A position past its partition's end means a topic that was made anew. Records seen before are repeats."""
        with self._monitor.store.transaction() as db:
            stored = positions.read(db)
            for source in sorted(source for source, end in ends.items() if stored.get(source, 0) > end):
                log.warning("%s ends before the stored position, so it is read again from its start", source)
                positions.move(db, source, 0)
            return positions.read(db)


def _source(tp: TP) -> str:
    return f"{tp.topic}:{tp.partition}"
