"""The three tests that each fresh complaint sets off, on one scale of significance: -log10 of the p-value."""

from collections.abc import Iterator
from math import inf, log10
from operator import attrgetter
from typing import NamedTuple

from models.detectors.review_spike import tails
from models.detectors.review_spike.findings import Rise
from models.detectors.review_spike.recent import Burst, Recent
from models.detectors.review_spike.versions import VersionRatings, released_us
from models.detectors.review_spike.volume import SLOT_US, Baseline, Volume
from models.time import DAY_US, HOUR_US, MINUTE_US

# Each window's span and its multiple-testing penalty. The spans in between must add few false alarms to the main three.
_WINDOWS = {20 * MINUTE_US: 0.7, HOUR_US: 0, 3 * HOUR_US: 0.7, 6 * HOUR_US: 0, 12 * HOUR_US: 0.7, DAY_US: 0}
# An incident's own level is known only once it has lasted this long.
_SIZING_US = 6 * HOUR_US
# A multiple-testing penalty: the search for a burst tries many sizes and spans, and finds about this much by chance.
_BURST_PENALTY = 1.0
# The significance of p = 0.1, which is taken off when two tests are combined.
_CHANCE_PART = 1.0
# Better ratings that are this significant mean more traffic. A share is steadier than a count, so it weighs more.
_TRAFFIC_ABOVE, _SHARE_WEIGHT = 2.0, 1.6
# A short window holds too few better ratings to show more traffic, so longer ones are looked at too.
_TRAFFIC_SPANS_US = (0, 3 * HOUR_US, 12 * HOUR_US)
# A release brings reviews of every kind, a bad one too, so any sign of a higher share is then enough.
_SHARE_WEIGHT_AT_RELEASE = 5.0
# Those who update first are harder to please, so a version is compared with twice the usual odds of a complaint.
_EARLY_ODDS = 2


class Setting(NamedTuple):
    """What the count of complaints is judged against."""

    usual: Baseline
    versions: dict[str, VersionRatings]
    #: The start of the incident that someone has been paged for, if any. Its own level is then the one to exceed.
    paged_since_us: int | None = None


def overall(volume: Volume, setting: Setting, at_us: int, clock_us: int) -> Rise | None:
    """The most significant window."""
    per_us = volume.comparable(setting.usual, at_us, SLOT_US).complaints_per_day / DAY_US
    raised = [
        in_window(volume, setting, end_us, span_us)
        for end_us, span_us in _windows(at_us, clock_us)
        if volume.complaints.count(end_us, span_us) >= 2 * per_us * span_us + 2  # Any less is far from every limit.
    ]
    return max(raised, key=attrgetter("significance"), default=None)


def in_window(volume: Volume, setting: Setting, end_us: int, span_us: int) -> Rise:
    usual, days = volume.comparable(setting.usual, end_us, span_us), span_us / DAY_US
    count, expected = volume.complaints.count(end_us, span_us), usual.complaints_per_day * days
    if setting.paged_since_us is not None:
        expected = max(expected, _daily_level(volume, setting.paged_since_us, end_us - span_us) * days)
    found = tails.nbinom_tail(count, expected) - _WINDOWS[span_us]
    if found > _CHANCE_PART and (weight := _share_weight(volume, setting, end_us, span_us)):
        reviews = count + volume.others.count(end_us, span_us)
        found = min(found, weight * tails.binom_tail(count, reviews, usual.share))
    return Rise("app", found, count, expected, end_us - span_us, end_us)


def _share_weight(volume: Volume, setting: Setting, end_us: int, span_us: int) -> float | None:
    """If better ratings are far above the usual too, as when a store features the app, the share must also rise."""

    def is_busier(end_us: int, span_us: int) -> bool:
        usual = volume.comparable(setting.usual, end_us, span_us).others_per_day * span_us / DAY_US
        return tails.nbinom_tail(volume.others.count(end_us, span_us), usual) > _TRAFFIC_ABOVE

    release_us = released_us(setting.versions, end_us)
    if release_us and not is_busier(release_us - 1, DAY_US):
        return _SHARE_WEIGHT_AT_RELEASE if is_busier(end_us, span_us) else None
    spans_us = {max(span_us, longer_us) for longer_us in _TRAFFIC_SPANS_US}
    return _SHARE_WEIGHT if any(is_busier(end_us, span_us) for span_us in spans_us) else None


def _windows(at_us: int, clock_us: int) -> Iterator[tuple[int, int]]:
    """The ends and spans of the windows that end with a complaint and, if it came late, of those that begin with it."""
    for span_us in _WINDOWS:
        yield at_us, span_us
        if at_us < clock_us:
            yield min(clock_us, at_us + span_us - SLOT_US), span_us


def _daily_level(volume: Volume, since_us: int, until_us: int) -> float:
    """An incident's complaints a day, over its last day at most. Infinite until it has lasted long enough to tell."""
    has_only_dates = since_us % DAY_US == 0 == until_us % DAY_US
    span_us = min(until_us - since_us + has_only_dates * DAY_US, DAY_US)
    return volume.complaints.count(until_us, span_us) * DAY_US / span_us if span_us >= _SIZING_US else inf


def burst_penalty(complaints_per_day: float) -> float:
    """A busy app makes more tests a year, so each must be more significant."""
    return _BURST_PENALTY + 0.5 * log10(max(complaints_per_day / 10, 1))


def least_that_counts(total: Rise | None, limit: float) -> float:
    """The significance under which a subject neither passes the limit nor changes a total that could."""
    return _CHANCE_PART if total and 2 * total.significance >= limit else limit


def on_subject(recent: Recent, burst: Burst, penalty: float) -> Rise:
    rows = [recent.rows[place] for place in burst.rows]
    first_us, last_us = min(row.at_us for row in rows), max(row.at_us for row in rows)
    start_us = first_us - (1 if rows[0].is_timed else DAY_US)
    return Rise("issue", burst.significance - penalty, len(rows), burst.usual, start_us, last_us, burst.rows)


def strengthened(total: Rise, subjects: list[Rise]) -> Rise:
    """Combine the test of the count with that of the subject. They are independent, so their p-values multiply."""
    alike = max((subject.significance for subject in subjects), default=0)
    return total._replace(significance=total.significance + max(min(alike, total.significance) - _CHANCE_PART, 0))


def in_version(name: str, version: VersionRatings, usual: Baseline, at_us: int) -> Rise:
    share = usual.share_among(version.reviews, version.bare)
    allowed = _EARLY_ODDS * share / (1 + (_EARLY_ODDS - 1) * share)
    found = tails.binom_tail(version.complaints, max(version.reviews, version.complaints), allowed)
    start_us = version.first_seen_us - (1 if at_us % DAY_US else DAY_US)
    return Rise("version", found, version.complaints, version.reviews * share, start_us, at_us, version=name)
