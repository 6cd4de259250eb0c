"""Messages that wait for delivery, and the leases that give each destination one sender."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, or_, select, update

from streams.store import bulk
from streams.store.schema import leases, outbox


class Message(NamedTuple):
    id: int
    app_id: str
    payload: bytes


def enqueue(db: Connection, destination: str, app_ids: Sequence[str], payloads: Sequence[bytes]) -> None:
    bulk.insert(db, outbox, {"destination": [destination] * len(payloads), "app_id": app_ids, "payload": payloads})


def waiting(db: Connection, destination: str, limit: int) -> list[Message]:
    query = select(outbox.c.id, outbox.c.app_id, outbox.c.payload).where(outbox.c.destination == destination)
    return [Message(*row) for row in db.execute(query.order_by(outbox.c.id).limit(limit))]


def remove(db: Connection, messages: Sequence[Message]) -> None:
    # By id, not by range: another worker may commit a lower id later.
    db.execute(delete(outbox).where(outbox.c.id.in_([message.id for message in messages])))


def backlog(db: Connection) -> dict[str, int]:
    counts = db.execute(select(outbox.c.destination, func.count()).group_by(outbox.c.destination))
    return dict(counts.all())


def take_lease(db: Connection, name: str, holder: str, now_us: int, until_us: int) -> bool:
    bulk.insert(db, leases, {"name": [name], "holder": [holder], "until_us": [0]}, "ON CONFLICT DO NOTHING")
    free = (leases.c.name == name) & or_(leases.c.holder == holder, leases.c.until_us <= now_us)
    return db.execute(update(leases).where(free).values(holder=holder, until_us=until_us)).rowcount == 1


def release_leases(db: Connection, holder: str) -> None:
    db.execute(delete(leases).where(leases.c.holder == holder))
