"""What people have asked not to hear of, and until when."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from models.alerts.paging import Mutes
from streams.store import bulk
from streams.store.schema import mutes


def save(db: Connection, app_id: str, scope: str, until_us: int, now_us: int) -> None:
    bulk.upsert(db, mutes, {"app_id": [app_id], "scope": [scope], "until_us": [until_us]})
    db.execute(delete(mutes).where(mutes.c.until_us <= now_us))


def of_apps(db: Connection, app_ids: Collection[str]) -> Mutes:
    rows = bulk.fetch(db, mutes, {"app_id": list(app_ids)}, ["app_id", "scope", "until_us"])
    return {(app_id, scope): until_us for app_id, scope, until_us in rows}


def active(db: Connection, now_us: int) -> Mutes:
    return {(row.app_id, row.scope): row.until_us for row in db.execute(select(mutes).where(mutes.c.until_us > now_us))}
