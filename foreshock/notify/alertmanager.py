"""Alertmanager's API v2. Labels are an alert's identity there, so whatever changes goes into annotations."""

import asyncio
import html
from datetime import datetime
from typing import Any

from foreshock.notify.channel import Channel
from foreshock.notify.notice import Notice
from foreshock.times import microseconds
from models.time import HOUR_US, rfc3339
from streams.clock import now_us
from streams.store import Store, alerts

# An alert that is not sent again resolves after this long. It outlasts a restart of the monitor.
_LIFE_US = HOUR_US
_MOST_REMINDERS = 10_000


class Alertmanager(Channel):
    # Alertmanager forgets its alerts when it restarts.
    remind_every_s = 60

    async def tell(self, notice: Notice) -> None:
        severity = self._severity(notice)
        # Routes there need the severity as a label, so an escalation ends the warning and starts the page.
        outgrown = ["warning"] if severity == "critical" and notice.is_firing and notice.record["sequence"] else []
        await self._post([*(_alert(notice, s, False) for s in outgrown), _alert(notice, severity, notice.is_firing)])

    async def remind(self, store: Store) -> None:
        def firing() -> list[Notice]:
            with store.reading() as db:
                told = [s for s in alerts.standings(db, None, "firing", _MOST_REMINDERS) if self.name in s.told]
            return [Notice(s.to_message() | {"severity": s.told_as}, now_us(), self.public_url) for s in told]

        if notices := await asyncio.to_thread(firing):
            await self._post([_alert(notice, self._severity(notice), True) for notice in notices])

    def _severity(self, notice: Notice) -> str:
        """The severity at which this destination heard of the alert."""
        return str(notice.record["severity"] if notice.record["severity"] in self.severities else self.severities[0])

    async def _post(self, content: list[dict[str, Any]]) -> None:
        await self.post(f"{self.url.rstrip('/').removesuffix('/api/v2/alerts')}/api/v2/alerts", content)


def _alert(notice: Notice, severity: str, is_firing: bool) -> dict[str, Any]:
    record = notice.record
    opened_at_us = microseconds(datetime.fromisoformat(record["opened_at"]))
    # Its Slack notifier pastes annotations in as they are.
    texts = {"summary": notice.headline, "description": notice.body}
    return {
        "labels": {
            "alertname": record["kind"],
            "app": record["app_id"],
            "alert_id": record["id"],
            "severity": severity,
        },
        "annotations": {name: html.escape(text, quote=False) for name, text in texts.items()},
        "startsAt": rfc3339(min(opened_at_us, notice.now_us)),
        # The wall clock: an end in event time would have passed already in a replay.
        "endsAt": rfc3339(notice.now_us + (_LIFE_US if is_firing else 0)),
    } | ({"generatorURL": notice.link} if notice.link else {})
