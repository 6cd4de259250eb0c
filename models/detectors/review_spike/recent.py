"""An app's last thousand complaints, in which a new subject shows as neighbours that are all recent.

If nothing has changed, a complaint's nearest neighbours lie anywhere in time. The test uses their ranks alone, so it
needs no scale of similarity and no model of the daily rhythm, and does not depend on where issues were divided.
"""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from models.detectors.review_spike import tails
from models.issues.embeddings import Embedding, pack, unpack

MAX_ROWS = 1024
#: Only so many of the newest rows count as recent, and keep their text.
RECENT_ROWS = 192

_NEIGHBOURS, _MIN_KIN = 16, 3
_SPANS = (12, 24, 48, 96)
_TIME_WEIGHT = 0.75
_PLACES = np.arange(MAX_ROWS)
_MIN_EARLIER, _MIN_BASE = 30, 96
_time = attrgetter("at_us")


class Row(Struct, gc=False, array_like=True):
    at_us: int
    issue_id: str
    version: str
    text: str
    is_timed: bool
    is_counted: bool
    #: It had come when a person last resolved one of the app's spikes.
    is_dismissed: bool = False


class Burst(NamedTuple):
    """Recent complaints on one subject, and how many as close as these would be usual among so many rows."""

    significance: float
    rows: list[int]
    usual: float


class Recent(Struct, omit_defaults=True):
    #: In order of time.
    rows: list[Row] = []
    packed: bytearray = bytearray()

    def add(self, row: Row, embedding: Embedding) -> int:
        """Return the row's place, which is negative if it was too old to keep."""
        place, width = bisect(self.rows, row.at_us, key=_time), len(embedding)
        self.rows.insert(place, row)
        self.packed[place * width : place * width] = pack(embedding)
        if (aged := len(self.rows) - RECENT_ROWS - 1) >= 0:
            self.rows[min(aged, place)].text = ""
        if len(self.rows) > MAX_ROWS:
            del self.rows[0], self.packed[:width]
            place -= 1
        return place

    def remove(self, at_us: int, issue_id: str) -> None:
        width = len(self.packed) // max(len(self.rows), 1)
        for place in range(self.place_of(at_us), self.place_of(at_us + 1)):
            if self.rows[place].issue_id == issue_id:
                del self.rows[place], self.packed[place * width : (place + 1) * width]
                return

    def place_of(self, at_us: int) -> int:
        """The first row at or after a time."""
        return bisect_left(self.rows, at_us, key=_time)

    def share_of(self, issue_id: str, until_us: int) -> float:
        """An issue's part of the rows up to a time, taken as a tenth while there are few."""
        earlier = self.rows[: self.place_of(until_us + 1)]
        return (sum(row.issue_id == issue_id for row in earlier) + 1) / (len(earlier) + 10)

    def embeddings(self, first: int = 0) -> Embedding:
        return unpack(self.packed, len(self.packed) // len(self.rows), first)

    def bursts(self, place: int, since_us: Sequence[int], base_us: int, least: float, now_us: int) -> list[Burst]:
        """The most significant burst around a row since each of some times, judged by the rows since `base_us`.

        Those with a significance under `least` are not looked for.
        """
        size = len(self.rows)
        base = min(self.place_of(base_us), max(size - _MIN_BASE, 0))
        floor = max(size - RECENT_ROWS, base + _MIN_EARLIER)
        if place < floor:
            return []
        ranks = {
            row: rank
            for rank, row in enumerate(self._nearest(place, base), 1)
            if row >= floor and self.rows[row].is_counted
        }
        # Most complaints stop here: few of their closest neighbours are recent.
        if sum(rank <= _NEIGHBOURS // 2 for rank in ranks.values()) < _MIN_KIN:
            return []
        starts = {max(self.place_of(at_us), floor) for at_us in since_us}
        firsts = starts | {size - span for span in _SPANS if size - span > min(starts)}
        found = [
            (first, burst)
            for first in sorted(firsts)
            if first <= place and (burst := self._burst(place, ranks, first, base, least, now_us))
        ]
        within = ([burst for first, burst in found if first >= start] for start in sorted(starts))
        return [max(bursts, key=attrgetter("significance")) for bursts in within if bursts]

    def _nearest(self, place: int, base: int) -> list[int]:
        embeddings = self.embeddings(base)
        # The place breaks ties, in favour of the older row: stock phrases must not look recent.
        keys = embeddings.dot(embeddings[place - base]).astype(np.int64) * -MAX_ROWS + _PLACES[base : len(self.rows)]
        keys.partition(_NEIGHBOURS)
        rows = [key % MAX_ROWS for key in sorted(keys[: _NEIGHBOURS + 1].tolist())]
        return [row for row in rows if row != place][:_NEIGHBOURS]

    def _burst(
        self, place: int, ranks: dict[int, int], first: int, base: int, least: float, now_us: int
    ) -> Burst | None:
        """The best number of neighbours to take, where the rows from `first` on count as recent."""
        inside, rows = [row for row in ranks if row >= first], self.rows
        if len(inside) < _MIN_KIN:
            return None
        others, base_us, last_us = len(rows) - base - 1, rows[base].at_us, min(rows[-1].at_us, now_us)
        # When a flood ebbs, everyday subjects regain their share at no higher rate. So time counts as well as rows.
        by_time = int(_TIME_WEIGHT * others * (last_us - rows[first].at_us) / max(last_us - base_us, 1))
        marked, best = max(len(rows) - first - 1, by_time), None
        for count in range(_MIN_KIN, len(inside) + 1):
            # Even as the very nearest, so few would not be significant.
            if ((marked - count + 1) / others) ** count > 10**-least:
                continue
            rank = ranks[inside[count - 1]]
            if (found := tails.hypergeom_tail(count, rank, marked, others)) > (best.significance if best else least):
                best = Burst(found, [place, *inside[:count]], (rank - count) * marked / (others - marked))
        return best
