"""Slow decay: a rise in SD-U so gradual that the baseline follows it."""

from math import log
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from models.detectors.quality_drop.rules import QualityRules
from models.events.arrays import Floats, Ints

_KEPT_DAYS = 120
_RECENT_DAYS = 14


class Decay(NamedTuple):
    first_day: int
    joined: int
    left: int
    usual_share: float


class Trend(Struct):
    #: Day, first installs and those gone within a day, for the days that had installs and no incident.
    days: list[tuple[int, int, int]] = []

    def extend(self, counts: Floats, days: Ints) -> None:
        last_day = self.days[-1][0] if self.days else -1
        rows = zip(days.tolist(), *counts.astype(int).tolist(), strict=True)
        self.days += [(day, joined, left) for day, joined, left in rows if day > last_day and joined]
        del self.days[:-_KEPT_DAYS]

    def forget(self) -> None:
        del self.days[:-_RECENT_DAYS]

    def rise(self, rules: QualityRules) -> Decay | None:
        """The last two weeks, if they are enough worse than the older half of the record to matter."""
        if len(self.days) < 2 * _RECENT_DAYS:
            return None
        days, joined, left = np.array(self.days).T
        usual = left[: len(days) // 2].sum() / joined[: len(days) // 2].sum()
        recent = Decay(
            int(days[-_RECENT_DAYS]), int(joined[-_RECENT_DAYS:].sum()), int(left[-_RECENT_DAYS:].sum()), float(usual)
        )
        expected = usual * recent.joined
        needed = max(expected * rules.min_rise, rules.min_extra_uninstalls)
        return recent if 0 < usual < 1 and recent.left - expected >= needed else None

    def has_drifted(self, usual_share: float, rules: QualityRules) -> bool:
        """The Page-Hinkley test on the daily shares, each in units of its own noise."""
        # River takes seconds to import, so it waits until `rise` has found something to test.
        from river.drift import PageHinkley

        _, joined, left = np.array(self.days).T
        scores = (left - usual_share * joined) / np.sqrt(usual_share * (1 - usual_share) * joined)
        # Differences between neighbouring days show the variation without the trend.
        scores /= max(1.0, np.diff(scores).std() / np.sqrt(2))
        limit = 3 + log(365 / rules.false_warnings_per_year)
        test = PageHinkley(min_instances=_RECENT_DAYS, delta=0.5, threshold=limit, mode="up")
        for score in scores.tolist():
            test.update(score)
            if test.drift_detected:
                return True
        return False
