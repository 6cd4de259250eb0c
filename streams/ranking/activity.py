"""From a log of app events to each app's counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col
from scipy import sparse

from encoders.errors import ForeshockError
from models.events.actions import INSTALL, UNINSTALL
from models.ranking.apps import Activity
from models.ranking.model import SILENT_AFTER_INSTALLS
from models.sequences import PATTERN_INDEX, PATTERNS, count_patterns
from models.time import DAY_US

IS_UNINSTALL = col("action") == UNINSTALL
_IDENTITY = ("app_id", "device_id", "at_us", "action")
_CHUNK_EVENTS = 1_000_000


@dataclass(frozen=True)
class Log:
    """The events that can rank apps, ordered by app, device, time and action, and what was left out."""

    events: pl.DataFrame
    repeated: int
    silent_events: int
    silent_apps: list[str]


def tidy_log(events: pl.DataFrame) -> Log:
    """Drop repeats, and the feeds that report no uninstalls: they would pass for apps that everybody keeps."""
    if events.is_empty():
        raise ForeshockError("the files hold no app events: rank needs app_id, device_id, action and at")
    distinct = events.unique(_IDENTITY, keep="first").sort(_IDENTITY)
    too_good = ~IS_UNINSTALL.any() & ((col("action") == INSTALL).sum() >= SILENT_AFTER_INSTALLS)
    heard = distinct.filter(IS_UNINSTALL.any().over("platform") & ~too_good.over("app_id", "platform"))
    if heard.is_empty():
        raise ForeshockError("the files hold no uninstalls, and apps cannot be ranked without them")
    silent_apps = sorted(set(distinct["app_id"].unique()) - set(heard["app_id"].unique()))
    return Log(heard, events.height - distinct.height, distinct.height - heard.height, silent_apps)


def measure(log: Log) -> Activity:
    app_ids = log.events["app_id"].unique(maintain_order=True).to_list()
    history = pl.struct("app_id", "device_id").rle_id()
    events = log.events.select(col("app_id").rle_id(), history.alias("history"), "at_us", "action")

    def counts(events: pl.DataFrame) -> sparse.csr_array:
        total = sparse.csr_array((len(app_ids), len(PATTERNS)), dtype=np.int32)
        # Counts add up over devices, so whole histories can be counted a chunk at a time.
        for _, chunk in events.group_by(pl.int_range(pl.len()).first().over("history") // _CHUNK_EVENTS):
            app, pattern, times = count_patterns(*(column.to_numpy() for column in chunk[events.columns]))
            total += sparse.csr_array((times, (app, pattern)), total.shape, np.int32)
        return total

    # An install from the log's last day has not had its 24 hours, and would count as kept.
    settled = counts(events.filter(col("at_us").first().over("history") <= col("at_us").max() - DAY_US))
    installs, quick = settled[:, [PATTERN_INDEX["SD"], PATTERN_INDEX["SD-U"]]].toarray().T
    if not installs.any():
        raise ForeshockError("no device began with an install 24 hours or more before the log ends: give a longer log")
    return Activity(app_ids, counts(events), installs, quick)
