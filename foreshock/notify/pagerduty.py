"""PagerDuty's Events API v2. The alert's id is the key that joins its trigger, escalation and resolution."""

from typing import Any
from urllib.parse import unquote

import httpx

from foreshock.notify.channel import Channel
from foreshock.notify.notice import Notice, cut

_SUMMARY_LIMIT, _SOURCE_LIMIT = 1_024, 255


class PagerDuty(Channel):
    """Its URL is the endpoint, with the routing key as the user name."""

    async def tell(self, notice: Notice) -> None:
        url, record = httpx.URL(self.url), notice.record
        event: dict[str, Any] = {
            "routing_key": unquote(url.username),
            "dedup_key": f"foreshock/{record['id']}",
            "event_action": "trigger" if notice.is_firing else "resolve",
        }
        if notice.is_firing:
            event["payload"] = {
                "summary": cut(notice.headline, _SUMMARY_LIMIT),
                "source": cut(record["app_id"], _SOURCE_LIMIT),
                "severity": record["severity"],
                "class": record["kind"],
                "custom_details": {"facts": notice.facts, "quotes": notice.quotes},
            }
            event["links"] = [{"href": notice.link, "text": "Open the alert"}] if notice.link else []
        await self.post(url.copy_with(userinfo=b""), event)
