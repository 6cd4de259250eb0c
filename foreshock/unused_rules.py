"""Rules for single apps that apply to none."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from sqlalchemy import Connection

from streams.store import browsing, statistics

_APPS_COMPARED = 1_000


def unused_rules(db: Connection | None, app_ids: Collection[str], polled: Collection[str] = ()) -> Iterator[str]:
    """A line for each `[apps."ID"]` whose app is neither stored nor polled. A mistyped id would pass in silence."""
    known = set(polled)
    if db and app_ids:
        known |= {app.app_id for app in statistics.apps(db, list(app_ids))}
        known |= set(browsing.busiest_app_ids(db, _APPS_COMPARED))
    for app_id in sorted(set(app_ids) - known):
        guess = "".join(f"; is it {other}?" for other in get_close_matches(app_id, known, 1))
        yield f'[apps."{app_id}"] has no effect, as no record has named that app{guess}'
