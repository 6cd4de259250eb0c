"""How many reviews an app gets: by the day for its baseline, and by five minutes for the last days."""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from statistics import median

from msgspec import Struct, field, structs

from models.time import DAY_US, MINUTE_US

#: A review further behind its feed's watermark than this fills the baselines, and raises nothing.
FRESH_US = 3 * DAY_US
#: So does one that is further behind the app's other feeds than this.
MAX_LAG_US = 5 * DAY_US
SLOT_US = 5 * MINUTE_US

_SLOTS_KEPT = (MAX_LAG_US + 2 * DAY_US) // SLOT_US
_BASELINE_DAYS, _LEARNING_DAYS, _DAYS_KEPT = 28, 6, 60
# Days without any review are missing data, not calm, where so many reviews would have been usual.
_GAP_REVIEWS, _GAP_MIN_DAILY = 20, 3
# A lone review that lies so far before the next may be dated wrongly, and says nothing of the days in between.
_STRAY_DAYS = 365
# Bare ratings have stopped coming once so many of them are overdue.
_OVERDUE_RATINGS = 10

#: Complaints and other reviews on each day that had a review.
Days = dict[int, list[int]]


class Baseline(Struct, frozen=True, array_like=True):
    complaints_per_day: float
    #: Reviews of three stars or more.
    others_per_day: float
    #: The complaints' part of all reviews.
    share: float
    #: Where there are both, that of the written reviews alone, and the complaints' part of the bare ratings.
    written: "Baseline | None" = None
    bare_share: float = 0.0

    def share_among(self, reviews: int, bare: int) -> float:
        """The usual share in so many reviews, of which so many are bare ratings."""
        if not (self.written and reviews):
            return self.share
        return (self.written.share * (reviews - bare) + self.bare_share * bare) / reviews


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
        if change < 0:
            self.counts[row], self.timed[row] = max(self.counts[row], 0), max(self.timed[row], 0)

    def forget(self, before_slot: int) -> None:
        aged = bisect_left(self.slots, before_slot)
        del self.slots[:aged], self.counts[:aged], self.timed[:aged]

    def last_day(self, end_us: int) -> "Tally":
        first = bisect_left(self.slots, (end_us - DAY_US) // SLOT_US)
        return Tally(self.slots[first:], self.counts[first:], self.timed[first:])

    def count(self, end_us: int, span_us: int) -> int:
        """A review that has only a date may have come at any hour, so it counts in whole days alone."""
        end = end_us // SLOT_US
        # A span starts within a slot. Day-long ones leave that slot out, or they would hold two midnights.
        counts, first = (self.counts, 1) if span_us >= DAY_US else (self.timed, 0)
        return sum(counts[bisect_left(self.slots, end - span_us // SLOT_US + first) : bisect(self.slots, end)])


class Volume(Struct, omit_defaults=True):
    #: The newest days, and the part of them that is ratings without text.
    days: Days = {}
    bare_days: Days = {}
    #: An export holds bare ratings and a store's API does not, so they may stop while written reviews go on.
    bare_until_us: int = 0
    first_day: int | None = None
    #: Days before this belong to a level that the app has left.
    floor_day: int = 0
    complaints: Tally = field(default_factory=Tally)
    others: Tally = field(default_factory=Tally)
    #: The tallies hold nothing earlier.
    first_slot: int = 0
    #: The baseline on `judged_day`, kept until that day or the days before it change.
    judged_day: int | None = None
    judged: Baseline | None = None

    @property
    def learning_until_us(self) -> int:
        return ((self.first_day or 0) + _LEARNING_DAYS + 1) * DAY_US

    def add(self, at_us: int, is_timed: bool, is_complaint: bool, change: int = 1, is_bare: bool = False) -> None:
        if at_us // SLOT_US >= self.first_slot:
            (self.complaints if is_complaint else self.others).add(at_us, is_timed, change)
        day = at_us // DAY_US
        _add(self.days, day, is_complaint, change)
        if is_bare:
            _add(self.bare_days, day, is_complaint, change)
        if self.first_day is None or day < self.first_day:
            self.first_day = day
        if self.judged_day is not None and day < self.judged_day - 1:
            self.judged_day = None

    def advance(self, clock_us: int) -> None:
        """Forget old slots, a day's at a time."""
        if (first_slot := clock_us // DAY_US * DAY_US // SLOT_US - _SLOTS_KEPT) > self.first_slot:
            self.first_slot = first_slot
            self.complaints.forget(first_slot)
            self.others.forget(first_slot)

    def baseline(self, at_us: int) -> Baseline | None:
        """From four weeks that end before yesterday, so that a rise cannot hide itself. None while learning."""
        if self.judged_day != (day := at_us // DAY_US):
            self.judged_day, self.judged = day, self._judge(day - 1)
        return self.judged

    def comparable(self, usual: Baseline, end_us: int, span_us: int) -> Baseline:
        """The baseline for one window. It expects bare ratings only in the part for which they have come."""
        if not (written := usual.written):
            return usual
        written_per_day = written.complaints_per_day + written.others_per_day
        bare_per_day = usual.complaints_per_day + usual.others_per_day - written_per_day
        if bare_per_day <= 0:
            return usual
        stopped_us = self.bare_until_us + _OVERDUE_RATINGS * DAY_US / bare_per_day
        if (part := max(1 - (end_us - stopped_us) / span_us, 0)) >= 1:
            return usual
        weight = part * (written_per_day + bare_per_day) / (written_per_day + part * bare_per_day)
        return Baseline(
            written.complaints_per_day + part * (usual.complaints_per_day - written.complaints_per_day),
            written.others_per_day + part * (usual.others_per_day - written.others_per_day),
            written.share + weight * (usual.share - written.share),
        )

    def usual_per_day(self, end_us: int) -> float | None:
        """The complaints that are usual in the 24 hours up to a time. None while learning."""
        usual = self.baseline(end_us)
        return self.comparable(usual, end_us, DAY_US).complaints_per_day if usual else None

    def start_over(self, at_us: int) -> None:
        self.floor_day, self.judged_day = at_us // DAY_US - 1, None

    def _judge(self, end_day: int) -> Baseline | None:
        days = {day: counts for day, counts in self.days.items() if self.floor_day <= day < end_day}
        usual = _fit(days, end_day)
        recent = sorted(days)[-_BASELINE_DAYS:]
        if not (usual and (bare := [self.bare_days[day] for day in recent if day in self.bare_days])):
            return usual
        written = {
            day: [max(every - some, 0) for every, some in zip(counts, self.bare_days.get(day, (0, 0)), strict=True)]
            for day, counts in days.items()
        }
        written = {day: counts for day, counts in written.items() if any(counts)}
        return structs.replace(usual, written=_fit(written, end_day), bare_share=_share(bare))


def _add(days: Days, day: int, is_complaint: bool, change: int) -> None:
    if day in days:
        # An edit may take back what was never counted here, or has been forgotten.
        days[day][not is_complaint] = max(days[day][not is_complaint] + change, 0)
    elif change >= 0:
        days[day] = [change * is_complaint, change * (not is_complaint)]
        if len(days) > _DAYS_KEPT:
            del days[min(days)]


def _fit(days: Days, end_day: int) -> Baseline | None:
    observed = _observed(days, end_day)
    if len(observed) < _LEARNING_DAYS:
        return None
    complaints, others = zip(*observed, strict=True)
    return Baseline(_usual(complaints), _usual(others), _share(observed))


def _observed(days: Days, end_day: int) -> list[list[int]]:
    """The counts of the newest days before `end_day`, without the gaps in the data."""
    daily = median(map(sum, days.values())) if len(days) >= _LEARNING_DAYS else 0
    observed: list[list[int]] = []
    for day in sorted(days, reverse=True):
        empty = end_day - day - 1
        if empty > _STRAY_DAYS and sum(days[day]) == 1:
            continue
        if daily < _GAP_MIN_DAILY or empty * daily < _GAP_REVIEWS:
            observed += [[0, 0]] * min(empty, _BASELINE_DAYS)
        observed.append(days[day])
        end_day = day
    return observed[:_BASELINE_DAYS]


def _share(days: Sequence[Sequence[int]]) -> float:
    return (sum(complaints for complaints, _ in days) + 1) / (sum(map(sum, days)) + 2)


def _usual(counts: Sequence[int]) -> float:
    """A mean in which an earlier incident weighs little, so that it cannot blunt the next four weeks."""
    ceiling = 4 * median(counts) + 6
    return (sum(min(count, ceiling) for count in counts) + 1) / len(counts)
