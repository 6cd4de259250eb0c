"""Every line of every alert."""

from collections.abc import Sequence

from msgspec import structs
from sqlalchemy import Connection, bindparam, insert, select, update

from models.alerts import Alert, Status
from streams.store.schema import alerts

_LINE = [alerts.c[name] for name in Alert.__struct_fields__]


def save(db: Connection, lines: Sequence[Alert]) -> None:
    if not lines:
        return
    latest = {line.id: line.sequence for line in lines}
    superseded = update(alerts).where(alerts.c.id == bindparam("alert_id")).values(is_latest=False)
    db.execute(superseded, [{"alert_id": alert_id} for alert_id in latest])
    db.execute(
        insert(alerts), [structs.asdict(line) | {"is_latest": line.sequence == latest[line.id]} for line in lines]
    )


def latest(db: Connection, app_id: str | None, status: Status | None, limit: int) -> list[Alert]:
    """Each alert as it stands now, newest first."""
    query = select(*_LINE).where(alerts.c.is_latest).order_by(alerts.c.at_us.desc(), alerts.c.id).limit(limit)
    if app_id:
        query = query.where(alerts.c.app_id == app_id)
    if status:
        query = query.where(alerts.c.status == status)
    return [Alert(*row) for row in db.execute(query)]


def life(db: Connection, alert_id: str) -> list[Alert]:
    return [
        Alert(*row) for row in db.execute(select(*_LINE).where(alerts.c.id == alert_id).order_by(alerts.c.sequence))
    ]
