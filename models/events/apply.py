"""One batch of app events, applied to the states of its apps and the histories of its devices."""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from models.alerts.lifecycle import AlertEvent
from models.detectors.quality_drop.rules import QualityRules
from models.detectors.quality_drop.signals import SIGNAL, Signals, find_signals, is_loss
from models.events.actions import LATENESS_US
from models.events.activity import COUNTS, Activity, count_activity
from models.events.arrays import Flags, Ints, factorize, group_bounds, run_starts, running_max, stable_order, tally
from models.events.changes import find_changes
from models.events.releases import release_code, version_code
from models.events.sequences import PATTERNS, count_patterns
from models.events.state import EventState
from models.events.timelines import Timelines, compact, merge, whole_since_us


class EventOutcome(NamedTuple):
    #: device, app_id, last_at_us, history: the devices that changed.
    histories: pl.DataFrame
    #: app_id, platform, slot_us and COUNTS: amounts to add, which are negative where a late event broke a pair.
    activity: pl.DataFrame
    alerts: list[AlertEvent]
    #: The rows that came more than LATENESS_US behind their app's clock, in order. They changed nothing.
    late: list[int]
    #: The rows that were known already, in order.
    repeats: list[int]


def apply_events(
    states: dict[str, EventState],
    histories: Mapping[int, bytes],
    events: pl.DataFrame,
    rules: Callable[[str], QualityRules],
    *,
    lane: str | None = None,
    backfill: bool = False,
) -> EventOutcome:
    """Update `states` in place. The result depends only on the order of each app's own events.

    `events` is in arrival order: app_id, device (Int64, unique across apps), action (an index into ACTIONS), at_us,
    platform and app_version ("" when absent). `histories` holds what earlier outcomes gave for these devices.

    Where an app's events come by several lanes, such as partitions, lateness is judged within the `lane`, since one
    lane may be read long before another. No event of a `backfill` is too late.
    """
    app_ids, app = factorize(events["app_id"])
    names = app_ids.to_list()
    apps = [states[app_id] for app_id in names]
    rows = stable_order(app)
    app, at_us = app[rows], events["at_us"].to_numpy()[rows]

    clock_us, clocks_us = _run_clocks([state.clock_us for state in apps], app, at_us)
    device = events["device"].to_numpy()[rows]
    on_time = at_us >= clock_us - LATENESS_US
    excused = _keeps_up(apps, app, at_us, lane) if lane else backfill
    for row in np.flatnonzero(excused & ~on_time).tolist():
        history = histories.get(int(device[row]))
        on_time[row] = not history or at_us[row] >= whole_since_us(history, apps[app[row]].clock_us)
    late = np.sort(rows[~on_time]).tolist()
    rows, app, at_us, clock_us = rows[on_time], app[on_time], at_us[on_time], clock_us[on_time]

    timelines = merge(histories, app, device[on_time], at_us, events["action"].to_numpy()[rows])
    _name_releases(apps, timelines, events, rows)
    singles, pairs = find_changes(timelines)
    activity = count_activity(timelines, singles, pairs)
    _add_totals(apps, activity)
    _add_patterns(apps, timelines)
    for state, newest_us in zip(apps, clocks_us.tolist(), strict=True):
        state.clock_us = newest_us
    signals, cause = find_signals(timelines, singles, pairs)
    is_past = (at_us < clock_us - (0 if backfill else LATENESS_US))[cause]
    if is_past.any():
        _remember(apps, signals[is_past], app[cause[is_past]])
        signals, cause = signals[~is_past], cause[~is_past]
    alerts = _detect(dict(zip(names, apps, strict=True)), signals, app[cause], clock_us[cause], rules)

    return EventOutcome(
        _history_frame(app_ids, timelines, clocks_us),
        _activity_frame(app_ids, apps, activity),
        alerts,
        late,
        repeats=np.sort(np.delete(rows, timelines.arrival[timelines.is_new])).tolist(),
    )


def _run_clocks(before_us: list[int], app: Ints, at_us: Ints) -> tuple[Ints, Ints]:
    """The clock just after each event, and each app's after its last."""
    clocks_us = np.array(before_us, np.int64)
    clock_us = np.maximum(running_max(at_us, app), clocks_us[app])
    np.maximum.at(clocks_us, app, clock_us)
    return clock_us, clocks_us


def _keeps_up(apps: list[EventState], app: Ints, at_us: Ints, lane: str) -> Flags:
    """Move each app's clock of this lane, and say which events are within the allowed lateness of it."""
    clock_us, clocks_us = _run_clocks([state.lane_clocks_us.get(lane, 0) for state in apps], app, at_us)
    for state, newest_us in zip(apps, clocks_us.tolist(), strict=True):
        state.lane_clocks_us[lane] = newest_us
    return at_us >= clock_us - LATENESS_US


def _name_releases(apps: list[EventState], timelines: Timelines, events: pl.DataFrame, rows: Ints) -> None:
    """Give each new event its release code, in order of arrival, since that order decides the platforms' places."""
    new = np.flatnonzero(timelines.is_new)
    new = new[stable_order(timelines.arrival[new])]
    rows, app = rows[timelines.arrival[new]], timelines.app[new]
    platforms, platform = factorize(events["platform"])
    versions, version = factorize(events["app_version"])
    platform, version = platform[rows], version[rows]

    release = (app * len(platforms) + platform) * len(versions) + version
    _, firsts, release = np.unique(release, return_index=True, return_inverse=True)
    order = firsts.argsort()
    firsts = firsts[order]
    named = zip(app[firsts].tolist(), platforms[platform[firsts]], versions[version[firsts]], strict=True)
    codes = []
    for index, platform_name, version_name in named:
        apps[index].watch.version_names[version_code(version_name)] = version_name
        codes.append(release_code(apps[index].platforms, platform_name, version_name))
    timelines.release[new] = np.array(codes, np.int64)[order.argsort()][release]


def _add_totals(apps: list[EventState], activity: Activity) -> None:
    starts = np.flatnonzero(run_starts(activity.app))
    sums = np.add.reduceat(activity.counts, starts, axis=1)
    for index, counts in zip(activity.app[starts].tolist(), sums.T.tolist(), strict=True):
        apps[index].totals.add(counts)


def _add_patterns(apps: list[EventState], timelines: Timelines) -> None:
    columns = (timelines.app, timelines.device, timelines.at_us, timelines.action)
    stored = np.flatnonzero(~timelines.is_new)
    after, before = count_patterns(*columns), count_patterns(*(column[stored] for column in columns))
    cells, changes = tally(
        np.concatenate([counts.app * len(PATTERNS) + counts.pattern for counts in (after, before)]),
        np.concatenate([after.times, -before.times]),
    )
    app, pattern = np.divmod(cells, len(PATTERNS))
    for index, key, change in zip(app.tolist(), pattern.tolist(), changes.tolist(), strict=True):
        patterns = apps[index].patterns
        if times := patterns.pop(key, 0) + change:
            patterns[key] = times


def _remember(apps: list[EventState], signals: Signals, app: Ints) -> None:
    for state, (start, end) in zip(apps, pairwise(group_bounds(app, len(apps))), strict=True):
        if start < end:
            state.watch.remember(signals[start:end], state.platforms)


def _detect(
    apps: dict[str, EventState], signals: Signals, app: Ints, clock_us: Ints, rules: Callable[[str], QualityRules]
) -> list[AlertEvent]:
    packed, bounds = signals.tobytes(), group_bounds(app, len(apps))
    losses = np.bincount(app[is_loss(signals)], minlength=len(apps)).tolist()
    alerts = []
    for (app_id, state), (start, end), lost in zip(apps.items(), pairwise(bounds), losses, strict=True):
        own = packed[start * SIGNAL.itemsize : end * SIGNAL.itemsize]
        for detector in state.detectors():
            for index, verdict in detector.observe(own, lost, state.platforms, rules(app_id)):
                if alert := state.alerts.announce(app_id, int(clock_us[start + index]), detector.kind, verdict):
                    alerts.append(alert)
    return alerts


def _history_frame(app_ids: pl.Series, timelines: Timelines, clocks_us: Ints) -> pl.DataFrame:
    changed, last_at_us, blobs = compact(timelines, clocks_us)
    return pl.DataFrame(
        {
            "device": timelines.device_ids[changed],
            "app_id": app_ids.gather(timelines.device_apps[changed]),
            "last_at_us": last_at_us,
            "history": pl.Series(blobs, dtype=pl.Binary),
        }
    )


def _activity_frame(app_ids: pl.Series, apps: list[EventState], activity: Activity) -> pl.DataFrame:
    platforms = pl.Series([name for state in apps for name in state.platforms], dtype=pl.String)
    offsets = np.array([0, *accumulate(len(state.platforms) for state in apps)])
    return pl.DataFrame(
        {
            "app_id": app_ids.gather(activity.app),
            "platform": platforms.gather(offsets[activity.app] + activity.platform),
            "slot_us": activity.slot_us,
            **dict(zip(COUNTS, activity.counts, strict=True)),
        }
    )
