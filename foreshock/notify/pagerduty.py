"""PagerDuty's Events API v2. The alert's id is the key that joins all of its events."""

from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import httpx

from foreshock.notify.channel import Channel
from foreshock.notify.notice import Notice, cut

_SUMMARY_LIMIT, _SOURCE_LIMIT = 1_024, 255


class PagerDuty(Channel):
    """Its URL is the endpoint, with the routing key as the user name."""

    takes_acknowledgements = True

    async def tell(self, notice: Notice) -> None:
        if not notice.is_firing:
            await self._send(notice, "resolve")
            return
        if notice.was_acknowledged and not notice.is_acknowledged:
            # The API cannot take an acknowledgement back, and a trigger on such an incident wakes nobody.
            await self._send(notice, "resolve")
        if not (notice.is_update and notice.is_acknowledged):
            await self._send(notice, "trigger", **_details(replace(notice, record=notice.record | {"is_news": True})))
        if notice.is_acknowledged:
            await self._send(notice, "acknowledge")

    async def _send(self, notice: Notice, action: str, **details: Any) -> None:
        url = httpx.URL(self.url)
        keys = {"routing_key": unquote(url.username), "dedup_key": f"foreshock/{notice.record['id']}"}
        await self.post(url.copy_with(userinfo=b""), keys | {"event_action": action} | details)


def _details(notice: Notice) -> dict[str, Any]:
    record = notice.record
    payload = {
        "summary": cut(notice.headline, _SUMMARY_LIMIT),
        "source": cut(record["app_id"], _SOURCE_LIMIT),
        "severity": record["severity"],
        "class": record["kind"],
        "custom_details": {"facts": notice.facts, "quotes": notice.quotes},
    }
    return {"payload": payload, "links": [{"href": notice.link, "text": "Open the alert"}] if notice.link else []}
