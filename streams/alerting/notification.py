"""Store alert lines and queue their delivery, to programs as they are and to people as the desk decides."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection

from models.alerts.lifecycle import AlertEvent
from models.alerts.paging import Desk, PagingRules, People, Standing, nobody
from models.time import DAY_US, HOUR_US
from streams.store import alerts, bulk, mutes, outbox, schema

#: `history` reaches nobody, and `replay` decides as if each line were received at its own time.
Timing = Literal["live", "history", "replay"]

#: A line older than this on receipt is history. A date without a time, published a day late, is two days old.
STALE_US = 3 * DAY_US
# What is dated before the store first went live is a backlog, unless it is as fresh as this.
_FRESH_US = 6 * HOUR_US
LIVE_SINCE = "live_since_us"


@dataclass(frozen=True)
class Pager:
    rules: PagingRules = field(default_factory=PagingRules)
    people: People = nobody
    feeds: Sequence[str] = ()

    def save(self, db: Connection, lines: Sequence[AlertEvent], now_us: int, timing: Timing = "live") -> list[Standing]:
        if not lines:
            return []
        # The earliest of related alerts should be the one that pages, whichever stream was applied first.
        in_time = sorted(lines, key=attrgetter("at_us"))
        desk = self._open_desk(db, {line.app_id for line in lines}, in_time[0].at_us if timing == "replay" else now_us)
        decided, live_from_us = [], _live_from_us(db, now_us)
        for line in in_time:
            at_us = line.at_us if timing == "replay" else now_us
            standing = desk.decide(line, at_us, timing == "history" or (timing == "live" and line.at_us < live_from_us))
            standing.feeds = tuple(self.feeds) or standing.feeds
            decided.append(standing)
        feeds = {standing.line.id: standing.feeds for standing in decided}
        _enqueue(db, ((feeds[line.id], line.to_record()) for line in lines))
        _tell(db, desk, decided)
        return decided

    def catch_up(self, db: Connection, now_us: int, app_ids: Collection[str] | None = None) -> list[Standing]:
        """Tell people of alerts that are still firing, now that their mute has ended.

        `app_ids` have just had live records, which also releases what was raised on their recent history.
        """

        def due() -> list[Standing]:
            held = alerts.held(db, now_us, _live_from_us(db, now_us), app_ids)
            return [s for s in held if s.decision != "history" or (app_ids and now_us - s.line.at_us <= STALE_US)]

        if not (standings := due()):
            return []
        desk = self._open_desk(db, {standing.line.app_id for standing in standings}, now_us)
        # Another worker may have done so before the desk was locked.
        locked = {standing.line.id for standing in standings}
        still_due = [standing for standing in due() if standing.line.id in locked]
        decided = [desk.decide(standing.line, now_us) for standing in still_due]
        _tell(db, desk, decided)
        return decided

    def _open_desk(self, db: Connection, app_ids: set[str], now_us: int) -> Desk:
        alerts.lock(db)
        firing = alerts.firing(db, set().union(*map(self.rules.product, app_ids)))
        sent = alerts.sent_since(db, now_us - DAY_US)
        return Desk(self.rules, self.people, firing, mutes.of_apps(db, app_ids), sent)


def _live_from_us(db: Connection, now_us: int) -> int:
    """Anything earlier is history."""
    started = bulk.fetch(db, schema.facts, {"name": [LIVE_SINCE]}, ["value"])
    return max(now_us - STALE_US, min(int(started[0].value) if started else 0, now_us - _FRESH_US))


def _tell(db: Connection, desk: Desk, decided: Sequence[Standing]) -> None:
    alerts.save(db, desk.changed.values())
    _enqueue(db, ((standing.destinations, standing.to_message()) for standing in decided))


def _enqueue(db: Connection, addressed: Iterable[tuple[Sequence[str], dict[str, Any]]]) -> None:
    queues = defaultdict(list)
    for destinations, record in addressed:
        for destination in destinations:
            queues[destination].append(record)
    for destination, records in queues.items():
        outbox.enqueue(db, destination, [r["app_id"] for r in records], list(map(msgspec.json.encode, records)))
