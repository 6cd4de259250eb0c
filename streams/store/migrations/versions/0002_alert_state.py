"""Keep each alert in one row with one log, in place of a row for each event and a copy in its app's state.

A mute of "later alerts about the same thing" becomes a mute of the alerts that it covers now.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Row = dict[str, Any]

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_EVENT = "id", "sequence", "kind", "status", "severity", "app_id", "at_us", "title", "evidence", "reason"
_HOLDS = {
    "related": "wakes nobody again: a related alert has paged",
    "acknowledged": "wakes nobody: it has been acknowledged",
    "over_budget": "wakes nobody: the day's budget is spent",
    "muted": "held back: it is muted",
    "history": "held back: it was raised on history",
    "unwatched": "not sent: the app is outside the watch list",
}


def upgrade() -> None:
    db = op.get_bind()
    lives: dict[str, list[Row]] = defaultdict(list)
    for line in sorted(_rows("alerts"), key=lambda line: line["sequence"]):
        lives[line["id"]].append(line)
    mutes = {(row["app_id"], row["scope"]): row["until_us"] for row in _rows("mutes")}
    subjects = _take_open_alerts_from_states()
    op.drop_table("alerts")
    op.drop_table("mutes")
    alerts, log, app_mutes = _create_tables()

    deliveries = _Deliveries(lives)
    rows, entries = [], []
    for alert_id, lines in lives.items():
        rows.append(_alert(lines, subjects.get(alert_id, ""), mutes, deliveries))
        entries += sorted(_log(lines, deliveries), key=lambda entry: entry["at_us"])
    whole_apps = [{"app_id": app_id, "until_us": until_us} for (app_id, scope), until_us in mutes.items() if not scope]
    for table, content in (alerts, rows), (log, entries), (app_mutes, whole_apps):
        if content:
            db.execute(table.insert(), content)
    db.execute(sa.text("DELETE FROM facts WHERE name = 'live_since_us'"))


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _rows(name: str) -> list[Row]:
    return [
        {str(key): value for key, value in row.items()}
        for row in op.get_bind().execute(_table(name).select()).mappings()
    ]


def _create_tables() -> tuple[sa.Table, sa.Table, sa.Table]:
    def required(type_: Any, *names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, type_, nullable=False) for name in names]

    alerts = op.create_table(
        "alerts",
        sa.Column("id", sa.Text(), primary_key=True),
        *required(sa.Integer(), "sequence"),
        *required(sa.Text(), "kind", "status", "severity", "app_id", "subject", "title", "reason", "decision"),
        *required(sa.BigInteger(), "at_us", "opened_at_us", "decided_at_us"),
        *required(sa.JSON(), "evidence", "paging"),
    )
    op.create_index("alerts_by_app", "alerts", ["app_id", "at_us"])
    op.create_index("alerts_by_status", "alerts", ["status", "app_id"])
    log = op.create_table(
        "alert_log",
        sa.Column("id", _ROW_ID, primary_key=True),
        *required(sa.Text(), "alert_id", "app_id", "type", "text"),
        *required(sa.BigInteger(), "at_us"),
        *(sa.Column(name, sa.Text()) for name in ("destination", "charge")),
        sa.Column("event", sa.JSON(none_as_null=True)),
    )
    op.create_index("alert_log_by_alert", "alert_log", ["alert_id"])
    op.create_index("alert_log_by_charge", "alert_log", ["charge", "at_us"])
    mutes = op.create_table(
        "mutes", sa.Column("app_id", sa.Text(), primary_key=True), *required(sa.BigInteger(), "until_us")
    )
    op.create_table(
        "intake",
        sa.Column("slot_us", sa.BigInteger(), primary_key=True),
        sa.Column("stream", sa.Text(), primary_key=True),
        *required(sa.BigInteger(), "records", "rejected"),
    )
    added: dict[str, Any] = {
        "alert_id": sa.Text(),
        "notification": sa.JSON(),
        "charge": sa.Text(),
        "queued_at_us": sa.BigInteger(),
        "failures": sa.Integer(),
        "refused_at_us": sa.BigInteger(),
        "retry_at_us": sa.BigInteger(),
    }
    for name, type_ in added.items():
        op.add_column("outbox", sa.Column(name, type_))
    return alerts, log, mutes


def _take_open_alerts_from_states() -> dict[str, str]:
    """Return each one's subject, which only those copies held."""
    db = op.get_bind()
    subjects: dict[str, str] = {}
    for name, column in ("app_states", "state"), ("cursors", "cursor"):
        table = _table(name)
        # One at a time, since all states together may not fit in memory.
        for key in db.execute(sa.select(*table.primary_key).where(table.c[column].is_not(None))).all():
            own = [part == value for part, value in zip(table.primary_key, key, strict=True)]
            stored = msgspec.msgpack.decode(db.execute(sa.select(table.c[column]).where(*own)).scalar_one())
            alerts = stored.get("health", stored)["alerts"]
            if alerts["open"]:
                subjects |= {alert["id"]: alert["finding"]["subject"] for alert in alerts["open"]}
                alerts["open"] = []
                db.execute(table.update().where(*own), {column: msgspec.msgpack.encode(stored)})
    return subjects


class _Deliveries:
    """Which messages arrived: all that were sent, but for those that still wait or were refused."""

    def __init__(self, lives: dict[str, list[Row]]) -> None:
        db, outbox, rejects = op.get_bind(), _table("outbox"), _table("rejects")
        health = (row for row in _rows("facts") if row["name"].startswith("destination "))
        self._fingerprints = {
            h["name"]: h["fingerprint"] for h in (msgspec.json.decode(row["value"]) for row in health)
        }
        self.waiting, self.refused = set(), set()
        for message in db.execute(outbox.select().where(~outbox.c.destination.startswith("kafka:"))).all():
            record = msgspec.json.decode(message.payload)
            if record.get("id") in lives:
                self.waiting.add((message.destination, record["id"], record["sequence"]))
                changes = {
                    "alert_id": record["id"],
                    "notification": self.notification(message.destination, record, record["severity"]),
                    "charge": record["severity"] if record["status"] == "firing" else None,
                }
                db.execute(outbox.update().where(outbox.c.id == message.id), changes)
        for reject in db.execute(rejects.select().where(rejects.c.source.startswith("to "))):
            record = msgspec.json.decode(reject.record)
            self.refused.add((reject.source.removeprefix("to "), record["id"], record["sequence"]))

    def notification(self, destination: str, line: Row, severity: str) -> Row:
        told = {"sequence": line["sequence"], "severity": severity, "status": line["status"]}
        return told | {"fingerprint": self._fingerprints.get(destination, "") if line["status"] == "firing" else ""}


def _alert(lines: list[Row], subject: str, mutes: dict[tuple[str, str], int], known: _Deliveries) -> Row:
    last, evidence = lines[-1], lines[-1]["evidence"]
    deliveries: dict[str, Row] = defaultdict(dict)
    for line in lines:
        for name in line["destinations"]:
            key, notification = (name, line["id"], line["sequence"]), known.notification(name, line, line["sent_as"])
            # One that was refused is left unsent, and so is due again if its alert is open.
            if key not in known.refused:
                deliveries[name]["wanted"] = notification
                if key not in known.waiting:
                    deliveries[name]["confirmed"] = notification
    about = next(filter(None, (evidence.get(name) for name in ("issue_id", "source", "app_version"))), "")
    is_open = last["status"] == "firing"
    paging = {
        "freshness": {"seen_us": last["at_us"]} if last["decision"] == "history" else None,
        "acknowledged_at_us": last["acknowledged_at_us"],
        "muted_until_us": mutes.get((last["app_id"], f"{last['kind']} {about}"), 0) if is_open else 0,
        "deliveries": deliveries,
        "related": last["related"],
        "topic": next(iter(last["feeds"]), None),
    }
    kept = {name: last[name] for name in (*_EVENT, "opened_at_us", "decision", "decided_at_us")}
    if last["decision"] == "sent" and not any("confirmed" in delivery for delivery in deliveries.values()):
        kept["decision"] = "waiting" if deliveries else "no_destination" if is_open else "never_told"
    return kept | {"subject": subject, "paging": paging}


def _log(lines: list[Row], known: _Deliveries) -> Iterator[Row]:
    """When a message arrived was not kept, so a delivery is dated by its decision."""

    def entry(at_us: int, entry_type: str, text: str, **details: Any) -> Row:
        own = {"alert_id": lines[0]["id"], "app_id": lines[0]["app_id"], "at_us": at_us, "type": entry_type}
        return own | {"text": text, "destination": None, "charge": None, "event": None} | details

    for line in lines:
        at_us, is_firing = line["decided_at_us"], line["status"] == "firing"
        at = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=line["at_us"])
        record = {name.removesuffix("_us"): line[name] for name in _EVENT} | {"at": at.isoformat()[:-6] + "Z"}
        if is_firing:
            text = f"as {'a warning' if line['severity'] == 'warning' else 'critical'}: {line['reason']}"
            yield entry(at_us, "escalated" if line["sequence"] else "fired", text, event=record)
        else:
            yield entry(at_us, "resolved", line["reason"], event=record)
        if line["decision"] in _HOLDS:
            yield entry(at_us, "held", _HOLDS[line["decision"]])
        for name in line["destinations"]:
            key, charge = (name, line["id"], line["sequence"]), line["sent_as"] if is_firing else None
            if key in known.refused:
                yield entry(at_us, "failed", f"{name} refused it", destination=name)
            elif key not in known.waiting:
                what = {"critical": "a page", "warning": "a warning", None: "the resolution"}[charge]
                yield entry(at_us, "delivered", f"{what} to {name}", destination=name, charge=charge)
    if at_us := lines[-1]["acknowledged_at_us"]:
        yield entry(at_us, "acknowledged", "")
