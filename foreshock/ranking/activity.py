"""From a log of app events to each app's counts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col
from scipy import sparse

from foreshock.errors import ForeshockError
from models.events.actions import INSTALL, UNINSTALL
from models.events.sequences import PATTERN_INDEX, PATTERNS, count_patterns
from models.ranking.apps import Activity
from models.ranking.model import SILENT_AFTER_INSTALLS
from models.time import DAY_US

IS_UNINSTALL = col("action") == UNINSTALL
_IDENTITY = ("app_id", "device_id", "at_us", "action")
_CHUNK_EVENTS = 1_000_000


@dataclass(frozen=True)
class EventLog:
    """The events that can rank apps, ordered by app, device, time and action, and what was left out.

    `app_id` is an enum, and `device_id` a hash.
    """

    events: pl.DataFrame
    repeated: int
    silent_events: int
    silent_apps: list[str]


def tidy_log(frames: Iterable[pl.DataFrame]) -> EventLog:
    """Drop repeats, and the feeds that report no uninstalls: they would pass for apps that everybody keeps."""
    events = pl.concat(map(_compact, frames))
    if events.is_empty():
        raise ForeshockError("the files hold no app events: rank needs app_id, device_id, action and at")
    app_ids = pl.Enum(events["app_id"].unique().cast(pl.String).sort())
    events = events.cast({"app_id": app_ids}).sort(_IDENTITY, maintain_order=True)
    distinct = events.filter(_changes(*_IDENTITY))
    too_good = ~IS_UNINSTALL.any() & ((col("action") == INSTALL).sum() >= SILENT_AFTER_INSTALLS)
    heard = distinct.filter(IS_UNINSTALL.any().over("platform") & ~too_good.over("app_id", "platform"))
    if heard.is_empty():
        raise ForeshockError("the files hold no uninstalls, and apps cannot be ranked without them")
    silent_apps = sorted(set(app_ids.categories) - set(heard["app_id"].unique()))
    return EventLog(heard, events.height - distinct.height, distinct.height - heard.height, silent_apps)


def _compact(events: pl.DataFrame) -> pl.DataFrame:
    """Numbers for names, since the whole log is held and sorted. The store, too, knows a device by 64 bits."""
    return events.select(col("app_id", "platform").cast(pl.Categorical), col("device_id").hash(), "at_us", "action")


def _changes(*names: str) -> pl.Expr:
    return pl.any_horizontal(col(name).ne_missing(col(name).shift()) for name in names)


def measure(log: EventLog) -> Activity:
    app_ids = log.events["app_id"].unique(maintain_order=True).to_list()
    history = _changes("app_id", "device_id").cum_sum()
    events = log.events.select(col("app_id").rle_id(), history.alias("history"), "at_us", "action")

    def counts(events: pl.DataFrame) -> sparse.csr_array:
        total = sparse.csr_array((len(app_ids), len(PATTERNS)), dtype=np.int32)
        # Counts add up over devices, so whole histories can be counted a chunk at a time.
        for _, chunk in events.group_by(_at_first_event(pl.int_range(pl.len())) // _CHUNK_EVENTS):
            app, pattern, times = count_patterns(*(column.to_numpy() for column in chunk[events.columns]))
            total += sparse.csr_array((times, (app, pattern)), total.shape, np.int32)
        return total

    # An install from the log's last day is right-censored: it has not had its 24 hours, and would count as kept.
    is_settled = _at_first_event(col("at_us")) <= col("at_us").max() - DAY_US
    settled = counts(events.filter(is_settled))
    installs, quick = settled[:, [PATTERN_INDEX["SD"], PATTERN_INDEX["SD-U"]]].toarray().T
    if not installs.any():
        raise ForeshockError("no device began with an install 24 hours or more before the log ends: give a longer log")
    return Activity(app_ids, settled + counts(events.remove(is_settled)), installs, quick)


def _at_first_event(value: pl.Expr) -> pl.Expr:
    return pl.when(_changes("history")).then(value).forward_fill()
