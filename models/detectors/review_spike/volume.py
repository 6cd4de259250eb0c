"""How many reviews an app gets: by the day for its baseline, and by five minutes for the last days."""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from statistics import median

from msgspec import Struct, field

from models.time import DAY_US, MINUTE_US

#: A review further behind its app's clock than this fills the baselines, and raises nothing.
FRESH_US = 3 * DAY_US
SLOT_US = 5 * MINUTE_US

_SLOTS_KEPT = (FRESH_US + 2 * DAY_US) // SLOT_US
_BASELINE_DAYS, _LEARNING_DAYS, _DAYS_KEPT = 28, 6, 60
# Days without any review are missing data, not calm, where so many reviews would have been usual.
_GAP_REVIEWS, _GAP_MIN_DAILY = 20, 3


class Baseline(Struct, frozen=True, array_like=True):
    complaints_per_day: float
    #: Reviews of three stars or more.
    others_per_day: float
    #: The complaints' part of all reviews.
    share: float


class Tally(Struct, omit_defaults=True):
    """In order, the slots that have reviews, their counts, and the counts of those whose time of day is known."""

    slots: list[int] = []
    counts: list[int] = []
    timed: list[int] = []

    def add(self, at_us: int, is_timed: bool, change: int) -> None:
        slot = at_us // SLOT_US
        row = bisect_left(self.slots, slot)
        if row == len(self.slots) or self.slots[row] != slot:
            self.slots.insert(row, slot)
            self.counts.insert(row, 0)
            self.timed.insert(row, 0)
        self.counts[row] += change
        self.timed[row] += change * is_timed
        if aged := bisect(self.slots, self.slots[-1] - _SLOTS_KEPT):
            del self.slots[:aged], self.counts[:aged], self.timed[:aged]

    def count(self, end_us: int, span_us: int) -> int:
        """A review that has only a date may have come at any hour, so it counts in whole days alone."""
        end = end_us // SLOT_US
        # A span starts within a slot. Day-long ones leave that slot out, or they would hold two midnights.
        counts, first = (self.counts, 1) if span_us >= DAY_US else (self.timed, 0)
        return sum(counts[bisect_left(self.slots, end - span_us // SLOT_US + first) : bisect(self.slots, end)])


class Volume(Struct, omit_defaults=True):
    #: Complaints and other reviews on each of the newest days that had a review.
    days: dict[int, list[int]] = {}
    first_day: int | None = None
    #: Days before this belong to a level that the app has left.
    floor_day: int = 0
    complaints: Tally = field(default_factory=Tally)
    others: Tally = field(default_factory=Tally)
    #: The baseline on `judged_day`, kept until that day or the days before it change.
    judged_day: int | None = None
    judged: Baseline | None = None

    @property
    def learning_until_us(self) -> int:
        return ((self.first_day or 0) + _LEARNING_DAYS + 1) * DAY_US

    def add(self, at_us: int, is_timed: bool, is_complaint: bool, change: int = 1) -> None:
        (self.complaints if is_complaint else self.others).add(at_us, is_timed, change)
        day = at_us // DAY_US
        if day not in self.days:
            self.days[day] = [0, 0]
            self.first_day = day if self.first_day is None else min(self.first_day, day)
        self.days[day][not is_complaint] += change
        if len(self.days) > _DAYS_KEPT:
            del self.days[min(self.days)]
        if self.judged_day is not None and day < self.judged_day - 1:
            self.judged_day = None

    def baseline(self, at_us: int) -> Baseline | None:
        """From four weeks that end before yesterday, so that a rise cannot hide itself. None while learning."""
        if self.judged_day != (day := at_us // DAY_US):
            self.judged_day, self.judged = day, self._judge(day - 1)
        return self.judged

    def start_over(self, at_us: int) -> None:
        self.floor_day, self.judged_day = at_us // DAY_US - 1, None

    def _judge(self, end_day: int) -> Baseline | None:
        days = self._observed_days(end_day)
        if len(days) < _LEARNING_DAYS:
            return None
        complaints, others = zip(*days, strict=True)
        share = (sum(complaints) + 1) / (sum(complaints) + sum(others) + 2)
        return Baseline(_usual(complaints), _usual(others), share)

    def _observed_days(self, end_day: int) -> list[list[int]]:
        """The counts of the newest days before `end_day`, without the gaps in the data."""
        active = sorted((day for day in self.days if self.floor_day <= day < end_day), reverse=True)
        daily = median(sum(self.days[day]) for day in active) if len(active) >= _LEARNING_DAYS else 0
        observed: list[list[int]] = []
        for day in active:
            empty = end_day - day - 1
            if daily < _GAP_MIN_DAILY or empty * daily < _GAP_REVIEWS:
                observed += [[0, 0]] * min(empty, _BASELINE_DAYS)
            observed.append(self.days[day])
            end_day = day
        return observed[:_BASELINE_DAYS]


def _usual(counts: Sequence[int]) -> float:
    """A mean in which an earlier incident weighs little, so that it cannot blunt the next four weeks."""
    ceiling = 4 * median(counts) + 6
    return (sum(min(count, ceiling) for count in counts) + 1) / len(counts)
