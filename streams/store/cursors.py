"""Where each polled source has got to, in a form of its own choosing."""

from sqlalchemy import Connection, select

from streams.store import bulk
from streams.store.schema import cursors


def read(db: Connection) -> dict[str, bytes]:
    return dict(db.execute(select(cursors)).all())


def save(db: Connection, source: str, cursor: bytes) -> None:
    bulk.upsert(db, cursors, {"source": [source], "cursor": [cursor]})
