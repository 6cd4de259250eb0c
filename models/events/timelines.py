"""Each device's stored and new events, merged in time order, and stored again.

A stored history is a run of little-endian int64 pairs: `at_us * 4 + action`, and the event's release code.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from models.events.actions import LATENESS_US
from models.events.arrays import Flags, Ints, run_starts, stable_order
from models.events.sequences import LONGEST_PLAIN

STORED = -1
_EVENT_BYTES = 16
# Nearly every device stays within this many, so its whole history is kept and a backfill can add to any part of it.
_SETTLED_KEPT = 32


@dataclass
class Timelines:
    """One entry per distinct event, ordered by device, time and action."""

    device_ids: Ints
    device_apps: Ints
    device: Ints  # an index into the two arrays above
    at_us: Ints
    action: Ints
    release: Ints
    arrival: Ints  # the event's index among the new ones, or STORED

    @property
    def app(self) -> Ints:
        return self.device_apps[self.device]

    @property
    def is_new(self) -> Flags:
        return self.arrival > STORED


def merge(histories: Mapping[int, bytes], app: Ints, device_id: Ints, at_us: Ints, action: Ints) -> Timelines:
    """Of equal events the first to arrive is kept. The releases of new events are left for the caller to fill in."""
    device_ids, device = np.unique(device_id, return_inverse=True)
    device_apps = np.empty_like(device_ids)
    device_apps[device] = app

    blobs = [histories.get(key, b"") for key in device_ids.tolist()]
    stored = np.frombuffer(b"".join(blobs), "<i8").reshape(-1, 2)
    lengths = np.fromiter(map(len, blobs), np.int64, len(blobs)) // _EVENT_BYTES

    device = np.concatenate([np.repeat(np.arange(len(blobs)), lengths), device])
    moment = np.concatenate([stored[:, 0], at_us * 4 + action])
    order = moment.argsort(kind="stable")
    order = order[stable_order(device[order])]
    order = order[run_starts(device[order]) | run_starts(moment[order])]

    moment = moment[order]
    release = np.concatenate([stored[:, 1], np.zeros_like(at_us)])[order]
    arrival = np.maximum(order - len(stored), STORED)
    return Timelines(device_ids, device_apps, device[order], moment >> 2, moment & 3, release, arrival)


def whole_since_us(history: bytes, clock_us: int) -> int:
    """The time from which an event can be added to a stored history with exact results."""
    times_us = np.frombuffer(history, "<i8")[::2] >> 2
    may_be_cut = len(times_us) >= _SETTLED_KEPT and times_us[_SETTLED_KEPT - 1] < clock_us - LATENESS_US
    # A pattern reaches this many events back.
    return int(times_us[LONGEST_PLAIN - 2]) + 1 if may_be_cut else 0


def compact(timelines: Timelines, clocks_us: Ints) -> tuple[Ints, Ints, list[bytes]]:
    """The changed devices, with the time of the last event and the history to store for each.

    From before the lateness window only the last `_SETTLED_KEPT` events are kept.
    """
    device, devices = timelines.device, len(timelines.device_ids)
    settled = timelines.at_us < clocks_us[timelines.app] - LATENESS_US
    reach = _SETTLED_KEPT
    kept = np.ones(len(device), np.bool_)
    kept[:-reach] = ~settled[reach:] | (device[reach:] != device[:-reach])
    changed = np.bincount(device[timelines.is_new], minlength=devices) > 0
    kept &= changed[device]

    at_us = timelines.at_us[kept]
    packed = np.stack([at_us * 4 + timelines.action[kept], timelines.release[kept]], axis=1).astype("<i8").tobytes()
    bounds = np.append(np.flatnonzero(run_starts(device[kept])), len(at_us))
    blobs = [packed[start:end] for start, end in pairwise((bounds * _EVENT_BYTES).tolist())]
    return np.flatnonzero(changed), at_us[bounds[1:] - 1], blobs
