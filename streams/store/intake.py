"""How many live records have lately been read, and how many of them were rejected: in all, and in each stream."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from models.time import DAY_US, MINUTE_US
from streams.records import Tally
from streams.store import bulk
from streams.store.schema import intake

#: In place of a stream's name.
ALL = ""

_SLOT_US = 5 * MINUTE_US
_LEAST_REJECTS = 10


class Count(NamedTuple):
    records: int
    rejected: int
    since_us: int

    @property
    def is_mostly_rejected(self) -> bool:
        return 2 * self.rejected > self.records


def count(db: Connection, tallies: Mapping[str, Tally], now_us: int) -> None:
    slot_us = now_us - now_us % _SLOT_US
    rows = [(slot_us, stream, tally.read, tally.rejected) for stream, tally in sorted(tallies.items()) if tally.read]
    bulk.upsert(db, intake, bulk.columns_of(intake.c.keys(), rows), add=True)


def mostly_rejected(db: Connection, now_us: int) -> tuple[str, Count] | None:
    """The whole intake, or else a stream, whose newest records of the last day were mostly rejected."""
    slots = defaultdict(list)
    query = select(intake).where(intake.c.slot_us > now_us - DAY_US).order_by(intake.c.slot_us.desc())
    for slot_us, stream, records, rejected in db.execute(query):
        slots[stream].append(Count(records, rejected, slot_us))
    runs = ((stream, _newest_run(slots[stream])) for stream in sorted(slots))
    return next(
        ((stream, run) for stream, run in runs if run.is_mostly_rejected and run.rejected >= _LEAST_REJECTS), None
    )


def _newest_run(slots: Sequence[Count]) -> Count:
    """Enough of the newest records to judge by, and as many before them as were mostly rejected too."""
    run = Count(0, 0, 0)
    for slot in slots:
        if run.records >= 2 * _LEAST_REJECTS and not (run.is_mostly_rejected and slot.is_mostly_rejected):
            break
        run = Count(run.records + slot.records, run.rejected + slot.rejected, slot.since_us)
    return run
