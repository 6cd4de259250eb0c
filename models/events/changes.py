"""What each new event changed at the moment of its arrival, whatever else is in the batch.

An event that lands between two others makes two pairs and breaks one. One that lands before a device's first event
takes that title from it. Every statistic is a sum over these changes, so none depends on where batches are cut.
"""

from typing import NamedTuple

import numpy as np

from models.events.arrays import Flags, Ints
from models.events.timelines import STORED, Timelines

NONE = -1


class Singles(NamedTuple):
    """Events counted (+1) or taken back (-1). `cause` and `event` are positions in the timelines."""

    cause: Ints
    event: Ints
    is_first: Flags
    sign: Ints


class Pairs(NamedTuple):
    """Consecutive events of one device counted or taken back. `is_first` says that nothing comes before `left`."""

    cause: Ints
    left: Ints
    right: Ints
    is_first: Flags
    sign: Ints


class _Neighbours:
    """Finds a position's nearest neighbour among the events that had arrived by some moment, in logarithmic time."""

    def __init__(self, timelines: Timelines) -> None:
        self._device = timelines.device
        # Level k holds the earliest arrival among the 2**k events from each position on.
        levels = int(np.bincount(self._device).max(initial=1) - 1).bit_length()
        self._margin = 1 << levels
        earliest = np.full(len(self._device) + 2 * self._margin, STORED, np.int32)
        earliest[self._margin : -self._margin] = timelines.arrival
        self._levels = []
        for level in range(levels):
            self._levels.append((1 << level, earliest))
            earliest = np.minimum(earliest[: -(1 << level)], earliest[1 << level :])

    def before(self, position: Ints, arrival: Ints) -> Ints:
        found = position + self._margin
        for width, earliest in reversed(self._levels):
            found -= width * (earliest[found - width] >= arrival)
        return self._on_same_device(position, found - 1 - self._margin)

    def after(self, position: Ints, arrival: Ints) -> Ints:
        found = position + 1 + self._margin
        for width, earliest in reversed(self._levels):
            found += width * (earliest[found] >= arrival)
        return self._on_same_device(position, found - self._margin)

    def _on_same_device(self, position: Ints, found: Ints) -> Ints:
        inside = (position != NONE) & (found >= 0) & (found < len(self._device))
        return np.where(inside & (self._device.take(found, mode="clip") == self._device[position]), found, NONE)


def find_changes(timelines: Timelines) -> tuple[Singles, Pairs]:
    new = np.flatnonzero(timelines.is_new)
    arrival = timelines.arrival[new]
    neighbours = _Neighbours(timelines)
    before, after = neighbours.before(new, arrival), neighbours.after(new, arrival)
    is_first = before == NONE
    follows_first = neighbours.before(before, arrival) == NONE

    usurps = is_first & (after != NONE)
    usurper, former_first = new[usurps], after[usurps]
    former_second = neighbours.after(former_first, arrival[usurps])
    yes, no = np.ones_like(usurper, np.bool_), np.zeros_like(usurper, np.bool_)

    singles = _stack(
        (+1, new, new, is_first),
        (-1, usurper, former_first, yes),
        (+1, usurper, former_first, no),
    )
    pairs = _stack(
        (-1, new, before, after, follows_first),
        (+1, new, before, new, follows_first),
        (+1, new, new, after, is_first),
        (-1, usurper, former_first, former_second, yes),
        (+1, usurper, former_first, former_second, no),
    )
    return Singles(*singles), Pairs(*pairs)


def _stack(*parts: tuple[int, *tuple[Ints | Flags, ...]]) -> list[np.ndarray]:
    """Join parts of the form (sign, cause, positions..., is_first), without the rows that lack an event."""
    tables = []
    for sign, *columns in parts:
        rows = np.flatnonzero((columns[1] != NONE) & (columns[-2] != NONE))
        tables.append([*(column[rows] for column in columns), np.full(len(rows), sign)])
    return [np.concatenate(column) for column in zip(*tables, strict=True)]
