"""What `foreshock check` tries. Each check stands alone, sends no record and moves no cursor."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from encoders.errors import ForeshockError
from foreshock.notify.channel import Channel
from foreshock.notify.routing import channels
from foreshock.settings import FILE, Settings
from models.events import EventState
from models.review_stream import ReviewState
from models.time import rfc3339
from streams.clock import now_us
from streams.kafka.cluster import INPUTS, OUTPUTS, Cluster
from streams.sources.base import Source
from streams.sources.catalog import build_sources
from streams.sources.health import source_health
from streams.store import Store, browsing, outbox, statistics

_APPS_SHOWN = 20


class Result(NamedTuple):
    status: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


# Says what it found, or raises ForeshockError with what to fix.
Check = Callable[[], Awaitable[str]]


async def run_checks(settings: Settings, send_test: bool = False) -> list[Result]:
    destinations = channels(settings.notify, settings.destinations, settings.public_url)
    sources = build_sources(settings.sources)
    checks: dict[str, Check] = {
        "settings": partial(_settings, len(sources)),
        "store": partial(asyncio.to_thread, _store, settings),
        **({"broker": partial(_broker, settings.cluster)} if settings.cluster else {}),
        **{source.name: partial(source.probe, now_us()) for source in sources},
        **{f"destination {channel.name}": partial(_destination, channel, send_test) for channel in destinations},
    }
    results = dict(zip(checks, await asyncio.gather(*map(_try, checks, checks.values())), strict=True))
    if not destinations:
        results["destinations"] = Result("note", "destinations", "there is none, so alerts reach nobody: set `notify`")
    return [*results.values(), *(_stored(settings, sources) if results["store"].status == "ok" else ())]


async def _try(subject: str, check: Check) -> Result:
    try:
        return Result("ok", subject, await check())
    except ForeshockError as error:
        return Result("FAIL", subject, str(error))


async def _settings(sources: int) -> str:
    origin = f"{FILE} is valid" if Path(FILE).exists() else f"there is no {FILE} (`foreshock init` writes one)"
    return f"{origin}; " + (f"sources: {sources}" if sources else "with no source, records must come by HTTP or Kafka")


async def _destination(channel: Channel, send_test: bool) -> str:
    if not send_test:
        return f"takes {' and '.join(channel.severities)} alerts; --send-test tries it"
    await channel.test()
    return "took a test alert and its resolution"


def _store(settings: Settings) -> str:
    with _reading(settings) as (name, db):
        if db is None and not os.access(Path(name).parent, os.W_OK):
            raise ForeshockError(f"cannot create {name}: its folder is missing or read-only")
        return f"{name} can be used" if db else f"{name} will be created"


async def _broker(cluster: Cluster) -> str:
    topics = {partition.topic for partition in await cluster.partitions_of((*INPUTS, *OUTPUTS))}
    missing = [topic for topic in map(cluster.topic, (*INPUTS, *OUTPUTS)) if topic not in topics]
    return f"it answers, and `run` will create {', '.join(missing)}" if missing else "it answers, and has every topic"


@contextmanager
def _reading(settings: Settings) -> Iterator[tuple[str, Connection | None]]:
    """The store's name, and no connection for a file that is not there yet."""
    location = settings.store.get_secret_value()
    if "://" not in location and not Path(location).exists():
        yield location, None
        return
    with closing(Store.open(location)) as store, store.reading() as db:
        yield str(store.name), db


def _stored(settings: Settings, sources: Sequence[Source]) -> Iterator[Result]:
    """What the running monitor last met, and which alerts each app can raise."""
    app_ids = [source.app_id for source in sources if source.app_id != source.name]
    apps = {}
    with _reading(settings) as (_, db):
        if db:
            app_ids += browsing.busiest_app_ids(db, _APPS_SHOWN)
            apps = {app.app_id: app for app in statistics.apps(db, list(set(app_ids)))}
            for destination in outbox.health(db):
                if destination.waiting:
                    yield Result("note", f"destination {destination.name}", f"{destination.waiting:,} messages wait")
                if destination.error:
                    yield Result(
                        "note", f"destination {destination.name}", f"its last delivery failed: {destination.error}"
                    )
            for health in source_health(db, {source.name for source in sources}):
                if health.failures:
                    yield Result("note", health.name, f"the monitor's last poll failed: {health.error}")
                elif health.is_silent:
                    yield Result("note", health.name, "the monitor has had nothing new from it for a long time")
    for app_id in dict.fromkeys(app_ids):
        app = apps.get(app_id) or statistics.App(app_id, ReviewState(), EventState())
        own = [source for source in sources if source.app_id in (app_id, source.name)]
        for kind, lack in _lacks(app, {stream for source in own for stream in source.gives}).items():
            yield Result("note" if lack else "ok", app_id, f"{kind} needs {lack}" if lack else f"{kind} can fire")


def _lacks(app: statistics.App, streams: set[str]) -> dict[str, str | None]:
    """For each kind of alert, what it still needs."""
    no_reviews = None if app.reviews.reviews or "reviews" in streams else "reviews: add a store as a source"
    return {
        "prominent_issue": no_reviews,
        "review_spike": no_reviews or _review_history(app),
        "quality_drop": _uninstall_history(app, "app events" in streams),
        "source_silent": None if streams else "a polled source",
    }


def _review_history(app: statistics.App) -> str | None:
    complaints = app.complaints()
    if complaints.usual_per_day is not None:
        return None
    return f"a week of reviews{_until(complaints.learning_until_us)}: `foreshock backfill` an export, or wait"


def _uninstall_history(app: statistics.App, has_source: bool) -> str | None:
    platforms = app.events.quality()
    if any(platform.status == "watching" for platform in platforms):
        return None
    if learning := [platform for platform in platforms if platform.status == "learning"]:
        return f"more uninstalls to learn from{_until(learning[0].learning_until_us)}: `foreshock backfill`, or wait"
    if app.events.clock_us:
        return "uninstalls, and none has come: Firebase reports them for Android only"
    return "installs and uninstalls" + (", and none has come yet" if has_source else ": add Firebase as a source")


def _until(time_us: int | None) -> str:
    return f" (until {rfc3339(time_us)[:10]})" if time_us else ""
