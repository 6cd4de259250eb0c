"""The detector's input: who joined a cohort, who left it within a day, and how far the uninstall feed has come.

A cohort is the devices that made a first install, a reinstall or an update in one slot of time.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.events.actions import QUICK_US, UNINSTALL, UPDATE
from models.events.arrays import Flags, Ints, stable_order
from models.events.changes import Pairs, Singles
from models.events.timelines import Timelines
from models.time import MINUTE_US

#: The kinds of cohort, by the pattern that is their loss.
KINDS = ("sd_u", "du", "pu")
FIRST_INSTALL, REINSTALL, UPDATED = range(len(KINDS))

SLOT_US = 15 * MINUTE_US
#: A loss is filed under the first of these ages that it does not exceed.
AGES_US = MINUTE_US * np.array([1, 2, 5, 10, 15, 30, 45, 60, 90, 120, 180, 240, 360, 540, 720, 1080, 1440])

SIGNAL = np.dtype(
    [
        ("at_us", "<i8"),  # when the device joined, or left
        ("joined_us", "<i8"),
        ("release", "<i8"),
        ("kind", "i1"),
        ("age", "i1"),  # of a loss, as an index into AGES_US
        ("sign", "i1"),  # -1 takes an earlier signal back; 0 is an uninstall that only shows the feed to be alive
        ("left", "?"),
        ("own", "?"),  # every new event has one signal of its own, and may cause others
    ]
)
Signals = NDArray[np.void]


def find_signals(timelines: Timelines, singles: Singles, pairs: Pairs) -> tuple[Signals, Ints]:
    """The signals in order of arrival, and for each the index of the new event that caused it."""
    action, at_us = timelines.action, timelines.at_us
    age_us = at_us[pairs.right] - at_us[pairs.left]
    quick = (action[pairs.left] != UNINSTALL) & (action[pairs.right] == UNINSTALL) & (age_us < QUICK_US)
    losses = Pairs(*(column[quick] for column in pairs))

    cause = np.concatenate([singles.cause, losses.cause])
    order = stable_order(timelines.arrival[cause])

    def both(of_singles: NDArray[Any], of_losses: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([of_singles, of_losses])[order]

    cause, joined, last = cause[order], both(singles.event, losses.left), both(singles.event, losses.right)
    signals = np.empty(len(order), SIGNAL)
    signals["at_us"] = at_us[last]
    signals["release"] = timelines.release[joined]
    signals["joined_us"] = at_us[joined]
    installed = np.where(both(singles.is_first, losses.is_first), FIRST_INSTALL, REINSTALL)
    signals["kind"] = np.where(action[joined] == UPDATE, UPDATED, installed)
    signals["age"] = both(np.zeros_like(singles.event), np.searchsorted(AGES_US, age_us[quick]))
    signals["sign"] = both(singles.sign, losses.sign) * (action[joined] != UNINSTALL)
    signals["left"] = action[last] == UNINSTALL
    signals["own"] = (joined == cause) & (last == cause)
    return signals, timelines.arrival[cause]


def is_loss(signals: Signals) -> Flags:
    lost: Flags = signals["left"] & (signals["sign"] > 0)
    return lost
