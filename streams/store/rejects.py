"""Records that could not be used, kept with their reasons."""

from collections.abc import Sequence

from msgspec import structs
from sqlalchemy import Connection, select

from streams.records import Reject
from streams.store import bulk
from streams.store.schema import rejects


def save(db: Connection, refused: Sequence[Reject], received_at_us: int) -> None:
    rows = [(received_at_us, *structs.astuple(reject)) for reject in refused]
    bulk.insert(db, rejects, bulk.columns_of(["received_at_us", *Reject.__struct_fields__], rows))


def newest(db: Connection, limit: int) -> list[Reject]:
    query = select(*(rejects.c[name] for name in Reject.__struct_fields__)).order_by(rejects.c.id.desc())
    return [Reject(*row) for row in db.execute(query.limit(limit))]
