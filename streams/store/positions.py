"""How far each partition has been read. It moves in the same transaction as the state that it stands for."""

from sqlalchemy import Connection, select

from streams.store import bulk, schema


def read(db: Connection) -> dict[str, int]:
    return dict(db.execute(select(schema.positions)).all())


def lock(db: Connection, source: str) -> int:
    """The next offset to apply. No other worker can move it until the transaction ends."""
    bulk.upsert(db, schema.positions, {"source": [source], "next_offset": [0]}, add=True)
    return int(bulk.fetch(db, schema.positions, {"source": [source]}, ["next_offset"])[0].next_offset)


def move(db: Connection, source: str, next_offset: int) -> None:
    bulk.upsert(db, schema.positions, {"source": [source], "next_offset": [next_offset]})
