"""Apply each partition's records once and in order, whatever the consumer delivers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from streams.kafka.cluster import Cluster
from streams.pipeline.ingest import RawRecords
from streams.pipeline.live import Monitor
from streams.pipeline.transaction import Gap, Span
from streams.records import Reject
from streams.store import StoreUnavailable, positions

log = logging.getLogger(__name__)

# A transaction rewrites a page of the store for each device that it touches, unless they are enough to share pages.
FETCH_RECORDS = 100_000
FETCH_BYTES = 8 << 20
FETCH_WAIT_MS = 50
_RETRY_S = 1

Fetch = Sequence[ConsumerRecord]
Result = TypeVar("Result")


def source_of(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


def _arrival(fetch: Fetch, span: Span, notices: Sequence[Reject] = ()) -> RawRecords:
    values, offsets = [record.value or b"" for record in fetch], [record.offset for record in fetch]
    return RawRecords(values, offsets, span.source, span, notices)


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

    async def apply(self, fetches: Sequence[Fetch]) -> None:
        """The fetches of several partitions share a transaction."""
        arrivals = {}
        for fetch in fetches:
            partition = TopicPartition(fetch[0].topic, fetch[0].partition)
            arrivals[partition] = _arrival(fetch, Span(source_of(partition), fetch[0].offset, fetch[-1].offset + 1))
        await self._apply(arrivals)

    async def read_some(self, partition: TopicPartition, start: int, end: int) -> None:
        """Apply the first of these offsets, straight from the broker."""
        fetch, reached = await _patiently(lambda: self._fetch(partition, start))
        end = min(reached, end)
        notices = []
        # A new store has missed nothing: it starts wherever the topic does.
        if fetch is None and start > 0:
            reason = f"offsets {start} to {end - 1} were deleted from the topic before they were read"
            notices.append(Reject(source_of(partition), start, reason, ""))
        kept = [record for record in fetch or () if record.offset < end]
        await self._apply({partition: _arrival(kept, Span(source_of(partition), start, end), notices)})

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
        async with self._reading:
            self.reader.assign([partition])
            try:
                self.reader.seek(partition, start)
                fetch = (await self.reader.getmany(timeout_ms=1_000, max_records=FETCH_RECORDS)).get(partition, [])
                return fetch, await self.reader.position(partition)
            finally:
                self.reader.unsubscribe()

    async def _stored_offsets(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        def read() -> dict[str, int]:
            with self._monitor.store.reading() as db:
                return positions.read(db)

        def rewind(source: str) -> None:
            with self._monitor.store.transaction() as db:
                positions.move(db, source, 0)

        stored = await asyncio.to_thread(read)
        offsets = {partition: stored.get(source_of(partition), 0) for partition in partitions}
        for partition, end in (await self.reader.end_offsets(list(partitions))).items():
            if offsets[partition] > end:
                # The topic was made anew. Any record that it holds again is known as a repeat.
                log.warning("%s ends before the stored position, so it is read from its start", source_of(partition))
                await asyncio.to_thread(rewind, source_of(partition))
                offsets[partition] = 0
        return offsets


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
