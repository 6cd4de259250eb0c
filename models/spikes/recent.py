"""An app's last thousand complaints, in which a new subject shows as neighbours that are all recent.

If nothing has changed, a complaint's nearest neighbours lie anywhere in time. The test uses their ranks alone, so it
needs no scale of similarity, no daily rhythm and no time of day, and does not depend on where issues were divided.
"""

from bisect import bisect, bisect_left
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from models.issues.gists import Gist, pack, unpack
from models.spikes import surprise

MAX_ROWS = 1024
#: Only so many of the newest rows count as recent, and keep their text.
RECENT_ROWS = 192

_NEIGHBOURS = 16
_MIN_EARLIER = 30
_time = attrgetter("at_us")


class Row(Struct, gc=False, array_like=True):
    at_us: int
    issue_id: str
    version: str
    text: str
    is_timed: bool
    is_counted: bool


class Crowd(NamedTuple):
    """Recent complaints on one subject, and how many as close as these would be usual among so many rows."""

    surprise: float
    rows: list[int]
    usual: float


class Recent(Struct, omit_defaults=True):
    #: In order of time.
    rows: list[Row] = []
    packed: bytearray = bytearray()

    def add(self, row: Row, gist: Gist) -> int:
        """Return the row's place, which is negative if it was too old to keep."""
        place, width = bisect(self.rows, row.at_us, key=_time), len(gist)
        self.rows.insert(place, row)
        self.packed[place * width : place * width] = pack(gist)
        if (aged := len(self.rows) - RECENT_ROWS - 1) >= 0:
            self.rows[min(aged, place)].text = ""
        if len(self.rows) > MAX_ROWS:
            del self.rows[0], self.packed[:width]
            place -= 1
        return place

    def place_of(self, at_us: int) -> int:
        """The first row at or after a time."""
        return bisect_left(self.rows, at_us, key=_time)

    def gists(self, first: int = 0) -> Gist:
        return unpack(self.packed, len(self.packed) // len(self.rows), first)

    def crowd(self, place: int, since_us: int, base_us: int) -> Crowd | None:
        """The most surprising crowd around a row, among those since `since_us`, judged by those since `base_us`."""
        base, size = self.place_of(base_us), len(self.rows)
        oldest = max(self.place_of(since_us), size - RECENT_ROWS, base + _MIN_EARLIER)
        if place < oldest or size - oldest < 3:
            return None
        gists = self.gists(base)
        # The place breaks ties, in favour of the older row: stock phrases must not look recent.
        keys = (gists @ gists[place - base]).astype(np.int64) * -MAX_ROWS + np.arange(size - base)
        keys.partition(_NEIGHBOURS)
        nearest = [base + key % MAX_ROWS for key in sorted(keys[: _NEIGHBOURS + 1].tolist())]
        nearest = [row for row in nearest if row != place][:_NEIGHBOURS]
        recent = [(rank, row) for rank, row in enumerate(nearest, 1) if row >= oldest and self.rows[row].is_counted]

        best = None
        for first in {oldest, *(max(size - span, oldest) for span in (12, 24, 48, 96))}:
            inside = [(rank, row) for rank, row in recent if row >= first] if first <= place else []
            for count, (rank, _) in enumerate(inside[2:], 3):
                found = surprise.of_draw(count, rank, size - first - 1, size - base - 1)
                if best is None or found > best.surprise:
                    usual = (rank - count) * (size - first) / (first - base)
                    best = Crowd(found, [place, *(row for _, row in inside[:count])], usual)
        return best
