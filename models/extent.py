"""The time that a sorted history covers."""

from dataclasses import dataclass, field

import numpy as np

from models.events.arrays import Ints, run_starts
from models.time import DAY_US

_STRAY_PART, _NEAR_US = 0.01, 365 * DAY_US


@dataclass
class Extent:
    #: The first time, the last time and the number of the records of each day, or of a part of one.
    days: list[tuple[int, int, int]] = field(default_factory=list)

    def add(self, times_us: Ints) -> None:
        starts = np.flatnonzero(run_starts(times_us // DAY_US))
        ends = np.append(starts, len(times_us))[1:]
        self.days += zip(times_us[starts].tolist(), times_us[ends - 1].tolist(), (ends - starts).tolist(), strict=True)

    def span_us(self) -> tuple[int, ...]:
        """Without a few strays: those further from the rest than a year, and than the rest lasts.

        >>> extent = Extent()
        >>> extent.add(np.array([0, 900, 910, 920, 990, 30_000]) * DAY_US)
        >>> [at_us // DAY_US for at_us in extent.span_us()]
        [900, 990]
        """
        if not self.days:
            return ()
        firsts_us, lasts_us, counts = np.array(self.days).T
        records = int(counts.sum())
        strays = min(max(int(records * _STRAY_PART), 1), (records - 1) // 2)
        first, last = counts.cumsum().searchsorted([strays, records - 1 - strays], "right")
        reach_us = max(lasts_us[last] - firsts_us[first], _NEAR_US)
        is_near = (lasts_us >= firsts_us[first] - reach_us) & (firsts_us <= lasts_us[last] + reach_us)
        return int(firsts_us[is_near].min()), int(lasts_us[is_near].max())
