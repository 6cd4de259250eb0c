"""Apply each partition's records once and in order, whatever the consumer delivers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from streams.kafka.cluster import Cluster
from streams.kafka.fetching import FETCH_BYTES, FETCH_WAIT_MS, Fetches, Unreadable, poll
from streams.kafka.topic_ids import topic_ids
from streams.pipeline.ingest import RawRecords
from streams.pipeline.live import Monitor
from streams.pipeline.transaction import Gap, Span
from streams.records import Reject
from streams.store import StoreUnavailable, positions

log = logging.getLogger(__name__)

_RETRY_S = 1

Fetch = Sequence[ConsumerRecord]
Result = TypeVar("Result")


def source_of(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


def _arrival(fetch: Fetch, span: Span, notices: Sequence[Reject] = ()) -> RawRecords:
    """Tombstones, which have no value, are passed over."""
    records = [record for record in fetch if type(record.value) is bytes]
    if len(records) < len(fetch):
        unreadable = (record for record in fetch if isinstance(record.value, Unreadable))
        notices = [*notices, *(Reject(span.source, record.offset, record.value.reason, "") for record in unreadable)]
    values, offsets = [record.value for record in records], [record.offset for record in records]
    return RawRecords(values, offsets, span.source, span, notices, [record.timestamp for record in records])


class Partitions:
    """`reader` is in no consumer group. It answers what the group's consumer cannot: what lies between two fetches."""

    def __init__(self, reader: AIOKafkaConsumer, monitor: Monitor) -> None:
        self.reader = reader
        self.next_offsets: dict[TopicPartition, int] = {}
        self._monitor = monitor
        self._reading = asyncio.Lock()

    async def resume(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """Take over these partitions, and return the offset at which each goes on."""
        self.next_offsets = await _patiently(lambda: self._stored_offsets(partitions))
        return dict(self.next_offsets)

    async def stored(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        def read() -> dict[str, int]:
            with self._monitor.store.reading() as db:
                return positions.read(db)

        offsets = await asyncio.to_thread(read)
        return {partition: offsets.get(source_of(partition), 0) for partition in partitions}

    async def apply(self, fetches: Sequence[Fetch]) -> None:
        """The fetches of several partitions share a transaction."""
        arrivals = {}
        for fetch in fetches:
            partition = TopicPartition(fetch[0].topic, fetch[0].partition)
            arrivals[partition] = _arrival(fetch, Span(source_of(partition), fetch[0].offset, fetch[-1].offset + 1))
        await self._apply(arrivals)

    async def read_some(self, partition: TopicPartition, start: int, end: int) -> int:
        """Apply the first of these offsets, straight from the broker, and return the next."""
        fetch, reached = await _patiently(lambda: self._fetch(partition, start))
        end = min(reached, end)
        notices = []
        # A new store has missed nothing: it starts wherever the topic does.
        if fetch is None and start > 0:
            reason = f"offsets {start} to {end - 1} were deleted from the topic before they were read"
            notices.append(Reject(source_of(partition), start, reason, ""))
        kept = [record for record in fetch or () if record.offset < end]
        await self._apply({partition: _arrival(kept, Span(source_of(partition), start, end), notices)})
        return end

    async def _apply(self, arrivals: Mapping[TopicPartition, RawRecords]) -> None:
        while True:
            try:
                await _patiently(lambda: self._monitor.ingest(*arrivals.values()))
                break
            except Gap as gap:
                # A fetch that a rebalance dropped, a transaction's marker, or records that the topic has deleted.
                source, start, end = gap.missing
                await self.read_some(next(p for p in arrivals if source_of(p) == source), start, end)
        for partition, arrival in arrivals.items():
            if arrival.span and partition in self.next_offsets:
                self.next_offsets[partition] = max(arrival.span.end, self.next_offsets[partition])

    async def _fetch(self, partition: TopicPartition, start: int) -> tuple[Fetch | None, int]:
        """Records from `start` on, or None if deleted, and the offset up to which that is all that there is."""
        earliest = (await self.reader.beginning_offsets([partition]))[partition]
        if earliest > start:
            return None, earliest

        async def take(timeout_s: float, records: int) -> Fetches:
            return dict(await self.reader.getmany(timeout_ms=timeout_s * 1_000, max_records=records))

        async with self._reading:
            self.reader.assign([partition])
            try:
                self.reader.seek(partition, start)
                fetch = (await poll(take, 1)).get(partition, [])
                return fetch, await self.reader.position(partition)
            finally:
                self.reader.unsubscribe()

    async def _stored_offsets(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """A topic that was made anew is read from its start. Any record that it holds again is known as a repeat."""

        def rewind(partition: TopicPartition, is_past_end: bool) -> None:
            source, topic_id = source_of(partition), ids.get(partition.topic)
            # As a rule nothing has changed, and a rebalance then waits for no other worker's lock.
            with self._monitor.store.reading() as db:
                if topic_id in (None, positions.topic_id(db, source)) and not is_past_end:
                    return
            with self._monitor.store.transaction() as db:
                if (topic_id and positions.note_topic(db, source, topic_id)) or is_past_end:
                    positions.move(db, source, 0)
                    log.warning("%s was made anew or cut short, so it is read from its start", source)

        ids = await topic_ids(self.reader, {partition.topic for partition in partitions})
        # Read before the ends, which another worker's progress could otherwise pass.
        offsets = await self.stored(partitions)
        for partition, end in (await self.reader.end_offsets(list(partitions))).items():
            await asyncio.to_thread(rewind, partition, offsets[partition] > end)
        return await self.stored(partitions)


@asynccontextmanager
async def reading(cluster: Cluster, monitor: Monitor) -> AsyncIterator[Partitions]:
    reader = AIOKafkaConsumer(
        **cluster.client_options,
        isolation_level="read_committed",
        # Jumping to another offset in silence would hide a loss.
        auto_offset_reset="none",
        max_partition_fetch_bytes=FETCH_BYTES,
        fetch_max_wait_ms=FETCH_WAIT_MS,
    )
    try:
        with cluster.explaining():
            await reader.start()
        yield Partitions(reader, monitor)
    finally:
        await reader.stop()


async def _patiently(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Outlast a restart of the store or the broker."""
    while True:
        try:
            return await attempt()
        except (StoreUnavailable, KafkaError) as error:
            log.warning("waiting to go on: %s", error)
            await asyncio.sleep(_RETRY_S)
