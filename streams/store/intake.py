"""How many live records have lately been read, and how many of them were rejected."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from models.time import DAY_US, MINUTE_US
from streams.records import Tally
from streams.store import bulk
from streams.store.schema import intake

_SLOT_US = 5 * MINUTE_US
_LEAST_REJECTS = 10


class Rejections(NamedTuple):
    records: int
    rejected: int
    since_us: int


def count(db: Connection, tally: Tally, now_us: int) -> None:
    if tally.read:
        row = {"slot_us": [now_us - now_us % _SLOT_US], "records": [tally.read], "rejected": [tally.rejected]}
        bulk.upsert(db, intake, row, add=True)


def mostly_rejected(db: Connection, now_us: int) -> Rejections | None:
    """The newest records, if most were rejected. It holds for a day, or until most of the newest are taken again."""
    query = select(intake).where(intake.c.slot_us > now_us - DAY_US).order_by(intake.c.slot_us.desc())
    run = Rejections(0, 0, 0)
    for slot_us, records, rejected in db.execute(query):
        if 2 * rejected > records:
            run = Rejections(run.records + records, run.rejected + rejected, slot_us)
        elif records >= _LEAST_REJECTS:  # A few good records are no recovery.
            break
    return run if run.rejected >= _LEAST_REJECTS else None
