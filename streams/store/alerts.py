"""Every line of every alert, each with what was decided for people."""

from collections.abc import Collection, Iterable
from typing import Any, get_args

from msgspec import convert, structs
from sqlalchemy import Connection, Select, bindparam, case, delete, insert, select, update

from models.alerts.evidence import Kind
from models.alerts.kinds import alert_kind, read_evidence
from models.alerts.lifecycle import AlertEvent, Severity, Status
from models.alerts.paging import HELD, Standing, muted_until
from streams.store import bulk, mutes
from streams.store.schema import alerts, app_states, facts

_LATEST = select(alerts).where(alerts.c.is_latest == True)  # noqa: E712 (SQLite uses an index only for a comparison)
_FIRING = _LATEST.where(alerts.c.status == "firing")
_APPS_PER_READ = 5_000


def lock(db: Connection) -> None:
    """Decisions span apps and streams, so one transaction at a time makes them. Lock any app before this."""
    bulk.upsert(db, facts, {"name": ["paging"], "value": [""]})


def save(db: Connection, changed: Collection[Standing]) -> None:
    """Add or replace lines, which are given in order and include each alert's newest."""
    if not changed:
        return
    newest = {standing.line.id: standing.line.sequence for standing in changed}
    rows = [structs.asdict(standing) | structs.asdict(standing.line) for standing in changed]
    keys = [{"alert_id": row["id"], "number": row["sequence"]} for row in rows]
    same_alert = alerts.c.id == bindparam("alert_id")
    db.execute(delete(alerts).where(same_alert, alerts.c.sequence == bindparam("number")), keys)
    db.execute(update(alerts).where(same_alert).values(is_latest=False), [{"alert_id": key} for key in newest])
    for row in rows:
        line = row.pop("line")
        row |= {"kind": line.kind, "evidence": structs.asdict(line.evidence)}
        row["is_latest"] = row["sequence"] == newest[row["id"]]
    db.execute(insert(alerts), rows)


def find(db: Connection, alert_id: str) -> Standing | None:
    """One alert as it stands now."""
    return next(reversed(timeline(db, alert_id)), None)


def timeline(db: Connection, alert_id: str) -> list[Standing]:
    return _read(db, select(alerts).where(alerts.c.id == alert_id).order_by(alerts.c.sequence))


def standings(db: Connection, app_id: str | None, status: Status | None, limit: int) -> list[Standing]:
    """Each alert as it stands now, newest first. Among those that are firing, the critical ones come first."""
    query = _LATEST.order_by(alerts.c.severity) if status == "firing" else _LATEST
    if app_id:
        query = query.where(alerts.c.app_id == app_id)
    if status:
        query = query.where(alerts.c.status == status)
    return _read(db, query.order_by(alerts.c.at_us.desc(), alerts.c.id).limit(limit))


def latest(db: Connection, app_id: str | None, status: Status | None, limit: int) -> list[AlertEvent]:
    return [standing.line for standing in standings(db, app_id, status, limit)]


def life(db: Connection, alert_id: str) -> list[AlertEvent]:
    return [standing.line for standing in timeline(db, alert_id)]


def firing(db: Connection, app_ids: Iterable[str]) -> list[Standing]:
    return _read_apps(db, _FIRING.order_by(alerts.c.at_us, alerts.c.id), app_ids)


def held(db: Connection, now_us: int, live_since_us: int, app_ids: Iterable[str] | None) -> list[Standing]:
    """Firing alerts that were held back, are not muted now, and whose stream has reached `live_since_us`."""
    query = _FIRING.where(alerts.c.decision.in_(HELD)).order_by(alerts.c.severity, alerts.c.at_us, alerts.c.id)
    streams = {kind: alert_kind(kind).stream for kind in get_args(Kind)}
    own_stream = app_states.c.stream == case({k: s for k, s in streams.items() if s}, value=alerts.c.kind)
    is_live = select(1).where(
        own_stream, app_states.c.app_id == alerts.c.app_id, app_states.c.clock_us >= live_since_us
    )
    query = query.where(is_live.exists() | alerts.c.kind.in_([k for k, s in streams.items() if not s]))
    found = _read(db, query) if app_ids is None else _read_apps(db, query, app_ids)
    muted = mutes.of_apps(db, {standing.line.app_id for standing in found})
    return [standing for standing in found if muted_until(standing.line, muted) <= now_us]


def sent_since(db: Connection, since_us: int) -> list[tuple[Severity, int]]:
    """How and when firing lines went to people."""
    query = select(alerts.c.sent_as, alerts.c.decided_at_us).where(alerts.c.decided_at_us > since_us)
    sent = db.execute(query.where(alerts.c.sent_as.is_not(None), alerts.c.status != "resolved"))
    return [(severity, at_us) for severity, at_us in sent]


def _read_apps(db: Connection, query: Select[Any], app_ids: Iterable[str]) -> list[Standing]:
    wanted = sorted(app_ids)
    parts = (wanted[start : start + _APPS_PER_READ] for start in range(0, len(wanted), _APPS_PER_READ))
    return [standing for part in parts for standing in _read(db, query.where(alerts.c.app_id.in_(part)))]


def _read(db: Connection, query: Select[Any]) -> list[Standing]:
    rows = ({str(name): value for name, value in row.items()} for row in db.execute(query).mappings())
    return [
        convert(row | {"line": row | {"evidence": read_evidence(row["kind"], row["evidence"])}}, Standing)
        for row in rows
    ]
