"""Alerts, with what was decided for people and what people have done."""

from datetime import datetime
from typing import Any

from msgspec import Struct, convert
from sqlalchemy import Connection

from foreshock.times import moment_if_any
from models.alerts.evidence import Evidence, Kind
from models.alerts.kinds import read_evidence
from models.alerts.lifecycle import Severity, Status
from models.alerts.paging import Decision, Standing, muted_until
from streams.alerting.triage import NotFound
from streams.store import alerts, mutes


class AlertLine(Struct):
    """An alert fired, escalated or resolved. `at` is event time."""

    id: str
    sequence: int
    kind: Kind
    status: Status
    severity: Severity
    app_id: str
    at: datetime
    title: str
    evidence: dict[str, Any]
    reason: str

    @property
    def typed_evidence(self) -> Evidence:
        return read_evidence(self.kind, self.evidence)


class AlertStanding(AlertLine):
    """A line, with who heard of it and why."""

    opened_at: datetime
    decision: Decision
    decision_reason: str
    sent_as: Severity | None
    told: list[str]
    related: list[str]
    acknowledged_at: datetime | None
    muted_until: datetime | None


def newest(db: Connection, now_us: int, app_id: str | None, status: Status | None, limit: int) -> list[AlertStanding]:
    return _with_mutes(db, now_us, alerts.standings(db, app_id, status, limit))


def worst_first(db: Connection, now_us: int, app_id: str | None, limit: int) -> list[AlertStanding]:
    """Those that are firing. Within a severity, the ones that nobody has seen to come first."""
    firing = newest(db, now_us, app_id, "firing", limit)
    return sorted(firing, key=lambda alert: (alert.severity, bool(alert.acknowledged_at or alert.muted_until)))


def timeline(db: Connection, now_us: int, alert_id: str) -> list[AlertStanding]:
    if not (standings := alerts.timeline(db, alert_id)):
        raise NotFound(f"there is no alert {alert_id}")
    return _with_mutes(db, now_us, standings)


def related(db: Connection, now_us: int, alert: AlertStanding) -> list[AlertStanding]:
    return _with_mutes(db, now_us, [found for alert_id in alert.related if (found := alerts.find(db, alert_id))])


def _with_mutes(db: Connection, now_us: int, standings: list[Standing]) -> list[AlertStanding]:
    muted = mutes.active(db, now_us)
    records = [s.to_record() | {"muted_until": moment_if_any(muted_until(s.line, muted))} for s in standings]
    return convert(records, list[AlertStanding])
