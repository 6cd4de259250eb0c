"""Fetching within a bound on memory. It reaches into the pinned aiokafka, whose own limits count compressed bytes."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import cramjam
import numpy as np
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records

from streams.records.checks import MAX_RECORD_BYTES

# A transaction rewrites a page of the store for each device that it touches, unless they are enough to share pages.
POLL_RECORDS = 100_000
POLL_BYTES = 16 << 20
FETCH_BYTES = 8 << 20
FETCH_WAIT_MS = 50
MAX_BATCH_BYTES = 128 << 20
_PREFETCHED_BYTES = 128 << 20
_RECORDS_AT_A_TIME = 16
# Schema Registry's serializers put a zero byte and the schema's id first. No JSON starts with that byte.
_FRAMING_BYTES = 5

Fetches = Mapping[TopicPartition, list[ConsumerRecord]]


class Unreadable(NamedTuple):
    """The value of a record that stands for a whole batch."""

    reason: str


async def poll(take: Callable[[float, int], Awaitable[Fetches]], timeout_s: float) -> Fetches:
    """About a transaction's worth. `take` waits so many seconds for at most so many records."""
    polled: dict[TopicPartition, list[ConsumerRecord]] = defaultdict(list)
    records = size = 0
    while records < POLL_RECORDS and size < POLL_BYTES:
        if not (fetches := await take(0 if records else timeout_s, _RECORDS_AT_A_TIME)):
            break
        for partition, fetch in fetches.items():
            polled[partition] += fetch
            records += len(fetch)
            size += sum([record.serialized_value_size for record in fetch])
    return dict(polled)


def fetch_bytes(partitions: int) -> int:
    """How much to ask for of each partition, since the client holds a fetch of every one."""
    return min(FETCH_BYTES, _PREFETCHED_BYTES // max(partitions, 1))


class _Records(fetcher.PartitionRecords):  # type: ignore[misc]
    """Only what the pipeline reads: no key, no headers, and no more of a value than it takes to refuse it."""

    _records: Any

    def _unpack_records(self) -> Iterator[ConsumerRecord]:
        self._records = batches = _Batches(self._records)
        while batches.has_next():
            try:
                yield from super()._unpack_records()
            except cramjam.DecompressionError:
                first, self.next_fetch_offset = batches.last.base_offset, batches.last.next_offset
                last = self.next_fetch_offset - 1
                reason = f"offsets {first} to {last} are one batch that is damaged or unpacks to over "
                value = Unreadable(f"{reason}{MAX_BATCH_BYTES >> 20} MiB")
                yield ConsumerRecord(*self._tp, last, batches.last.max_timestamp, 0, None, value, None, -1, 0, ())

    def _consumer_record(self, tp: TopicPartition, record: Any) -> ConsumerRecord:
        value, size = record.value, 0
        if value:
            start = 0 if value[0] else _FRAMING_BYTES
            value = value[start : start + MAX_RECORD_BYTES + 1]
            size = len(value)
        return ConsumerRecord(
            tp[0], tp[1], record.offset, record.timestamp, record.timestamp_type, None, value, None, -1, size, ()
        )


class _Batches:
    """A fetch's batches, and the one that is being read."""

    def __init__(self, records: Any) -> None:
        self._records = records
        self.has_next = records.has_next

    def next_batch(self) -> Any:
        self.last = self._records.next_batch()
        return self.last


def _decompressed(codec: Any, data: memoryview) -> memoryview:
    # The system gives memory only for the part that is written.
    buffer = np.empty(MAX_BATCH_BYTES, np.uint8)
    return buffer.data[: codec.decompress_into(data, buffer)]


fetcher.PartitionRecords = _Records
# Snappy cannot pack more than 22 bytes into one, so the broker's limit on a batch bounds it.
for _name in "gzip", "lz4", "zstd":
    setattr(default_records, f"{_name}_decode", partial(_decompressed, getattr(cramjam, _name)))
