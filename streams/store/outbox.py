"""Messages that wait for delivery, how each destination is doing, and the leases that give it one sender."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, delete, func, or_, select, update

from streams.store import bulk
from streams.store.schema import facts, leases, outbox

_HEALTH = "destination "


class Message(NamedTuple):
    id: int
    app_id: str
    payload: bytes


class DestinationHealth(msgspec.Struct):
    name: str
    waiting: int = 0
    last_delivered_at_us: int | None = None
    #: Set while the last try has failed. `error` holds no secret.
    failing_since_us: int | None = None
    error: str = ""
    #: The destination turns every message away, and will until a person mends its settings.
    is_broken: bool = False
    #: Messages that it refused for good. They are kept among the rejects.
    given_up: int = 0
    failures_in_a_row: int = 0
    retry_at_us: int = 0
    #: Tells whether its URL has changed.
    fingerprint: str = ""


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


def health(db: Connection) -> list[DestinationHealth]:
    stored = db.scalars(select(facts.c.value).where(facts.c.name.startswith(_HEALTH)))
    known = {h.name: h for h in (msgspec.json.decode(value, type=DestinationHealth) for value in stored)}
    for name, count in backlog(db).items():
        known.setdefault(name, DestinationHealth(name)).waiting = count
    return [known[name] for name in sorted(known)]


def health_of(db: Connection, name: str) -> DestinationHealth:
    rows = bulk.fetch(db, facts, {"name": [_HEALTH + name]}, ["value"])
    return msgspec.json.decode(rows[0].value, type=DestinationHealth) if rows else DestinationHealth(name)


def save_health(db: Connection, state: DestinationHealth) -> None:
    bulk.upsert(db, facts, {"name": [_HEALTH + state.name], "value": [msgspec.json.encode(state).decode()]})


def register(db: Connection, fingerprints: Mapping[str, str]) -> None:
    """These are the destinations now. One whose URL has changed is tried at once. Messages for others stay."""
    db.execute(
        delete(facts).where(facts.c.name.startswith(_HEALTH), facts.c.name.not_in([_HEALTH + n for n in fingerprints]))
    )
    for name, fingerprint in sorted(fingerprints.items()):
        state = health_of(db, name)
        if state.fingerprint != fingerprint:
            state.fingerprint, state.retry_at_us = fingerprint, 0
        save_health(db, state)


def take_lease(db: Connection, name: str, holder: str, now_us: int, until_us: int) -> bool:
    bulk.insert(db, leases, {"name": [name], "holder": [holder], "until_us": [0]}, "ON CONFLICT DO NOTHING")
    free = (leases.c.name == name) & or_(leases.c.holder == holder, leases.c.until_us <= now_us)
    return db.execute(update(leases).where(free).values(holder=holder, until_us=until_us)).rowcount == 1


def release_leases(db: Connection, holder: str) -> None:
    db.execute(delete(leases).where(leases.c.holder == holder))
