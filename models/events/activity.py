"""The additive counts behind the totals, the rolling statistics and the charts."""

from typing import NamedTuple

import numpy as np

from models.events.actions import INSTALL, QUICK_US, UNINSTALL, UPDATE
from models.events.arrays import Ints
from models.events.changes import Pairs, Singles
from models.events.releases import MAX_PLATFORMS, platform_of
from models.events.timelines import Timelines
from models.time import MINUTE_US

SLOT_US = 5 * MINUTE_US
COUNTS = ("installs", "updates", "uninstalls", "new_devices", "sd_u", "du", "ud")


class Activity(NamedTuple):
    """One row for each app, platform and slot that changed, in that order. `counts` has a row for each of COUNTS."""

    app: Ints
    platform: Ints
    slot_us: Ints
    counts: Ints


def count_activity(timelines: Timelines, singles: Singles, pairs: Pairs) -> Activity:
    """A pair counts in the slot of the action that completes it, on the platform of the action that opens it."""
    action, at_us = timelines.action, timelines.at_us
    du = (action[pairs.left] == INSTALL) & (action[pairs.right] == UNINSTALL)
    ud = (action[pairs.left] == UNINSTALL) & (action[pairs.right] == INSTALL)
    sd_u = du & pairs.is_first & (at_us[pairs.right] - at_us[pairs.left] < QUICK_US)

    slot = at_us // SLOT_US
    first_slot = slot.min(initial=0)
    series = (timelines.app * MAX_PLATFORMS + platform_of(timelines.release)) << 32
    keys = np.concatenate([series[singles.event] + slot[singles.event], series[pairs.left] + slot[pairs.right]])
    keys, row = np.unique(keys - first_slot, return_inverse=True)
    single_rows, pair_rows = row[: len(singles.event)], row[len(singles.event) :]

    of_singles = [*(action[singles.event] == counted for counted in (INSTALL, UPDATE, UNINSTALL)), singles.is_first]
    counts = np.array(
        [np.bincount(single_rows, singles.sign * counted, len(keys)) for counted in of_singles]
        + [np.bincount(pair_rows, pairs.sign * counted, len(keys)) for counted in (sd_u, du, ud)],
        np.int64,
    )
    changed = counts.any(axis=0)
    keys = keys[changed]
    app, platform = np.divmod(keys >> 32, MAX_PLATFORMS)
    return Activity(app, platform, ((keys & 0xFFFF_FFFF) + first_slot) * SLOT_US, counts[:, changed])
