"""From settings to destinations."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, count

import httpx

from foreshock.errors import ForeshockError
from foreshock.notify.alertmanager import Alertmanager
from foreshock.notify.channel import Channel, Webhook, fingerprint_of
from foreshock.notify.config import DestinationConfig
from foreshock.notify.pagerduty import PagerDuty
from foreshock.notify.slack import Slack
from foreshock.secret import Secret
from models.alerts.lifecycle import Severity

_NATIVE: dict[str, type[Channel]] = {
    "webhook": Webhook,
    "slack": Slack,
    "pagerduty": PagerDuty,
    "alertmanager": Alertmanager,
}
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
# The webhooks of Discord, Teams and Google Chat take only their own JSON, and Apprise reads their URLs as pasted.
_CHAT_HOSTS = re.compile(
    r"discord(app)?\.com|chat\.googleapis\.com|.+\.logic\.azure\.com|.+\.api\.powerplatform\.com"
    r"|.+\.webhook\.office\.com|outlook\.office\.com"
)


def channels(
    notify: Sequence[Secret],
    named: Mapping[str, DestinationConfig],
    public_url: str | None,
    known: Mapping[str, str] = {},
) -> list[Channel]:
    """Messages wait under a destination's name. `known` gives the fingerprint that each name has had.

    A plain URL keeps the name that it had. A new one takes the first free name of its kind, so a URL that is mended
    gets the messages that waited for it.
    """
    parsed = {_parse("in notify", url.get_secret_value()): url for url in notify}
    former = {fingerprint: name for name, fingerprint in known.items() if name not in named}
    routes = dict(named)
    for (kind, address), url in sorted(parsed.items(), key=lambda item: fingerprint_of(item[0][1]) not in former):
        names = chain([former.get(fingerprint_of(address), kind)], (f"{kind}-{number}" for number in count(2)))
        routes[next(name for name in names if name not in routes)] = DestinationConfig(url=url)
    return [_channel(name, route, public_url) for name, route in routes.items()]


def _channel(name: str, route: DestinationConfig, public_url: str | None) -> Channel:
    kind, url = _parse(name, route.url.get_secret_value())
    # PagerDuty wakes someone for any severity, unless its service is set up otherwise.
    usual: Sequence[Severity] = ("critical",) if kind == "pagerduty" else ("critical", "warning")
    if kind in _NATIVE:
        return _NATIVE[kind](name, url, route.apps, route.severities or usual, public_url)
    from foreshock.notify.apprise import Apprise  # Apprise is slow to import.

    return Apprise(name, url, route.apps, route.severities or usual, public_url)


def _parse(name: str, text: str) -> tuple[str, str]:
    """The destination's kind, and the URL that it posts to."""
    scheme, separator, rest = text.strip().partition("://")
    kind, _, transport = scheme.lower().partition("+")
    if not (separator and kind.isalnum()):
        raise ForeshockError(f"the destination {name} needs a URL, such as https://example.com/hook")
    if kind in ("http", "https"):
        kind, transport = "webhook", kind
    elif kind == "alertmanager":
        transport = transport or "http"
    elif kind == "pagerduty" and not transport:
        key, region = rest.partition("?")[0].strip("/").partition("@")[0], "eu." * ("region=eu" in rest)
        transport, rest = "https", f"{key}@events.{region}pagerduty.com/v2/enqueue"
    if kind not in _NATIVE or not transport:
        return "apprise", text.strip()
    try:
        url = httpx.URL(f"{transport}://{rest}")
        is_usable = url.host and transport in ("http", "https") and (url.port or 0) < 65_536
    except (httpx.InvalidURL, ValueError):
        is_usable = False
    if not is_usable or (kind == "pagerduty" and not url.username):
        raise ForeshockError(f"the URL of the destination {name} is malformed")
    # Discord's test builds give out hosts of their own for the same webhook.
    host = re.sub(r"^(ptb|canary)\.(?=discord)", "", url.host)
    if scheme.lower() == "https" and _CHAT_HOSTS.fullmatch(host):
        return "apprise", text.strip().replace(url.host, host, 1)
    return "slack" if kind == "webhook" and url.host in _SLACK_HOSTS else kind, str(url)
