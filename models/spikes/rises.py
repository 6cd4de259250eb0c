"""The three tests that each fresh complaint sets off, on one scale of surprise."""

from collections.abc import Iterator
from math import inf, log10

from models.spikes import surprise
from models.spikes.findings import Rise
from models.spikes.recent import Crowd, Recent
from models.spikes.versions import Version
from models.spikes.volume import SLOT_US, Baseline, Volume
from models.time import DAY_US, HOUR_US, MINUTE_US

_WINDOWS_US = (20 * MINUTE_US, HOUR_US, 3 * HOUR_US, 6 * HOUR_US, 12 * HOUR_US, DAY_US)
# An incident's own level is known only once it has lasted this long.
_SIZING_US = 6 * HOUR_US
# The search for a crowd tries many sizes and spans, and what people write about drifts even in calm weeks.
_CROWD_DISCOUNT = 1.0
_TRAFFIC_ABOVE, _IN_STEP_BELOW = 2.0, 2.0


def overall(volume: Volume, usual: Baseline, at_us: int, clock_us: int, paged_since_us: int | None) -> Rise | None:
    """The most surprising window. During an incident, its own level is the one to exceed."""
    best = None
    for end_us, span_us in _windows(at_us, clock_us):
        count, expected = volume.complaints.count(end_us, span_us), usual.complaints_per_day * span_us / DAY_US
        if count < max(3, 1.5 * expected):
            continue
        if paged_since_us is not None:
            expected = max(expected, _daily_level(volume, paged_since_us, end_us - span_us) * span_us / DAY_US)
        found = surprise.of_count(count, expected)
        if found > (best.surprise if best else 0):
            best = Rise("app", found, count, expected, end_us - span_us, end_us)
    return best


def _windows(at_us: int, clock_us: int) -> Iterator[tuple[int, int]]:
    """The ends and spans of the windows that end with a complaint and, if it came late, of those that begin with it."""
    for span_us in _WINDOWS_US:
        yield at_us, span_us
        if at_us < clock_us:
            yield min(clock_us, at_us + span_us - SLOT_US), span_us


def _daily_level(volume: Volume, since_us: int, until_us: int) -> float:
    """An incident's complaints a day, over its last day at most. Infinite until it has lasted long enough to tell."""
    has_only_dates = since_us % DAY_US == 0 == until_us % DAY_US
    span_us = min(until_us - since_us + has_only_dates * DAY_US, DAY_US)
    return volume.complaints.count(until_us, span_us) * DAY_US / span_us if span_us >= _SIZING_US else inf


def is_traffic(volume: Volume, usual: Baseline, rise: Rise) -> bool:
    """Whether better ratings have risen in step, as when a store features the app."""
    span_us = rise.end_us - rise.start_us
    others = volume.others.count(rise.end_us, span_us)
    if surprise.of_count(others, usual.others_per_day * span_us / DAY_US) < _TRAFFIC_ABOVE:
        return False
    return surprise.beyond_share(rise.complaints, rise.complaints + others, usual.share) < _IN_STEP_BELOW


def on_subject(recent: Recent, crowd: Crowd, complaints_per_day: float) -> Rise:
    """A busy app makes more tests a year, so each must be more surprising."""
    rows = [recent.rows[place] for place in crowd.rows]
    start_us, end_us = min(row.at_us for row in rows), max(row.at_us for row in rows)
    span_us = end_us - start_us + (1 if rows[0].is_timed else DAY_US)
    found = crowd.surprise - _CROWD_DISCOUNT - 0.5 * log10(max(complaints_per_day / 10, 1))
    return Rise("issue", found, len(rows), crowd.usual, end_us - span_us, end_us, crowd.rows)


def in_version(name: str, version: Version, usual: Baseline, at_us: int) -> Rise:
    start_us = version.first_seen_us - (1 if at_us % DAY_US else DAY_US)
    expected = version.reviews * usual.share
    found = surprise.beyond_share(version.complaints, max(version.reviews, version.complaints), usual.share)
    return Rise("version", found, version.complaints, expected, start_us, at_us, version=name)
