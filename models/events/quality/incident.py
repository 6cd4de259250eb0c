"""One platform's verdicts: when a rise begins an incident, what it is blamed on, and when it is over."""

from typing import NamedTuple

from msgspec import Struct

from models.alerts import Finding, Severity
from models.events.quality.cohorts import BLOCK_SLOTS
from models.events.quality.findings import decay_finding, decay_subject, drop_finding, drop_subject
from models.events.quality.platform import PlatformRecord
from models.events.quality.rules import QualityRules
from models.events.quality.scan import ALL, LONGEST, WINDOWS, Reading, Scan, threshold
from models.events.quality.signals import SLOT_US
from models.time import DAY_US, HOUR_US

_CALM_US = 3 * HOUR_US
# An incident's size is first judged from a few cohorts, and may be revised for this long without a second page.
_SIZING_US = 6 * HOUR_US
_FURTHER_RISE = 2.0
_BLAME_SHARE = 0.6
_MIN_EXPECTED = 20
_WITHDRAWN = 0.2


class Raised(NamedTuple):
    finding: Finding
    reason: str


class Cleared(NamedTuple):
    subject: str
    reason: str


Verdict = Raised | Cleared


class Incident(Struct):
    severity: Severity
    kind: int
    #: The version blamed, or "".
    version: str
    began_slot: int
    raised_us: int
    #: Losses as a multiple of the usual.
    level: float
    #: The part of the platform's usual losses that falls on this kind and version.
    reach: float
    calm_since_us: int | None = None


class PlatformWatch(Struct):
    """All times are the uninstall feed's, so nothing begins or ends while it is silent."""

    name: str
    record: PlatformRecord
    incident: Incident | None = None
    #: Cohorts before this slot belong to an incident that is over.
    first_slot: int = 0
    decay_raised_us: int | None = None
    #: Whether the last check saw a rise, significant or not.
    uneasy: bool = False

    def check(self, rules: QualityRules, platforms: int) -> list[Verdict]:
        """`platforms` is the number that share the app's allowance of false alarms."""
        record = self.record
        if self.incident and self.incident.severity == "critical":
            record.spoil(self.incident.began_slot)
        verdicts = self._check_decay(rules) if record.learn() else []
        if not record.has_baseline:
            return verdicts

        # While uninstalls come in disorder the newest cohorts look too good, and would hide a rise in the older ones.
        scans = [record.scan(self.first_slot, record.feed.newest_us)]
        if record.feed.disorder_us > HOUR_US:
            scans.append(record.scan(self.first_slot, record.feed.complete_us))
        rises = [(scan, reading) for scan in scans for reading in scan.rises(rules)]
        self.uneasy = bool(rises) and self.incident is None
        return verdicts + (self._check_rises(rises, rules, platforms) or self._check_end(scans[-1], rules))

    def _check_rises(self, rises: list[tuple[Scan, Reading]], rules: QualityRules, platforms: int) -> list[Verdict]:
        scored = [(self._score(scan, reading), scan, reading) for scan, reading in rises]
        allowances: dict[Severity, float] = {"critical": rules.false_pages_per_year}
        if self.incident is None:
            allowances["warning"] = rules.false_warnings_per_year
        for severity, allowance in allowances.items():
            limit = threshold(allowance / platforms)
            if significant := [rise for rise in scored if rise[0] >= limit]:
                # The likeliest window is the best guess at when it began.
                score, scan, reading = max(significant, key=lambda rise: rise[2].deviance)
                reason = f"a rise of {score:.1f} standard deviations, where the limit is {limit:.1f}"
                return self._raise(scan, reading, severity, reason)
        return []

    def _score(self, scan: Scan, reading: Reading) -> float:
        """Once a person has been paged, only a later version or a marked further rise is news."""
        incident, versions = self.incident, self.record.versions
        if incident is None or incident.severity != "critical":
            return scan.score(reading)
        place = versions.place_of(incident.version)
        if reading.place not in (ALL, place) and versions.at(reading.place).since_us > incident.raised_us:
            return scan.score(reading)
        if (reading.kind, reading.place) != (incident.kind, place):
            return 0.0
        if self.record.feed.newest_us - incident.raised_us < _SIZING_US:
            if reading.expected >= _MIN_EXPECTED / incident.level:
                incident.level = max(incident.level, reading.ratio)
        elif reading.ratio >= _FURTHER_RISE * incident.level:
            return scan.score(reading._replace(expected=reading.expected * incident.level))
        return 0.0

    def _raise(self, scan: Scan, reading: Reading, severity: Severity, reason: str) -> list[Verdict]:
        reading = _blame(scan, reading)
        version = self.record.versions.at(reading.place) if reading.place != ALL else None
        began_slot = max(scan.start_slot(reading.window), version.since_us // SLOT_US if version else 0)
        finding = drop_finding(reading, severity, self.name, version, began_slot * SLOT_US)

        verdicts: list[Verdict] = []
        if earlier := self.incident:
            began_slot = min(began_slot, earlier.began_slot)
            if earlier.severity == "critical" or drop_subject(earlier.version) != finding.subject:
                verdicts.append(Cleared(drop_subject(earlier.version), "replaced by an alert for a further rise"))
        reach = reading.expected / scan.pooled(reading.window).expected
        name, raised_us = version.name if version else "", self.record.feed.newest_us
        self.incident = Incident(severity, reading.kind, name, began_slot, raised_us, reading.ratio, reach)
        return [*verdicts, Raised(finding, reason)]

    def _check_end(self, scan: Scan, rules: QualityRules) -> list[Verdict]:
        incident, record = self.incident, self.record
        if incident is None:
            return []
        now_us, place = record.feed.newest_us, record.versions.place_of(incident.version)
        reason = _recovery(scan, incident, place, rules)
        incident.calm_since_us = (incident.calm_since_us or now_us) if reason else None
        if not (incident.calm_since_us and now_us - incident.calm_since_us >= _CALM_US):
            if now_us - incident.raised_us < rules.accept_after_days * DAY_US:
                return []
            reason = f"unchanged for {rules.accept_after_days} days, and now taken as the usual level"
            if incident.severity == "critical":
                record.start_over(incident.began_slot)
        if place != ALL and incident.severity == "critical":
            # Stragglers on a withdrawn version must not page again.
            record.versions.at(place).previous = ""
        self.incident, self.first_slot = None, record.feed.complete_us // SLOT_US
        return [Cleared(drop_subject(incident.version), reason)]

    def _check_decay(self, rules: QualityRules) -> list[Verdict]:
        trend, now_us = self.record.trend, self.record.feed.newest_us
        if self.decay_raised_us is None:
            decay = None if self.incident else trend.rise(rules)
            if decay and trend.has_drifted(decay.usual_share, rules):
                self.decay_raised_us = now_us
                return [Raised(decay_finding(decay, self.name), "the Page-Hinkley test found a drift over weeks")]
        elif now_us - self.decay_raised_us >= rules.accept_after_days * DAY_US:
            self.decay_raised_us = None
            trend.forget()
            return [Cleared(decay_subject(self.name), "the last two weeks are now taken as the usual level")]
        return []


def _blame(scan: Scan, rise: Reading) -> Reading:
    """The reading of a new version, if it has most of the excess and no clean record before. Else that of all."""
    overall = scan.read(rise.window, rise.kind, ALL)
    for place in scan.predecessors:
        during, ever = scan.read(rise.window, rise.kind, place), scan.read(LONGEST, rise.kind, place)
        if during.ratio <= 1 or during.left - during.expected < _BLAME_SHARE * (overall.left - overall.expected):
            continue
        left, expected = ever.left - during.left, ever.expected - during.expected
        was_clean = expected >= max(_MIN_EXPECTED, during.expected) and left / expected < (1 + during.ratio) / 2
        if not was_clean and rise.place in (ALL, place):
            return during
    return overall if overall.ratio > 1 else rise


def _recovery(scan: Scan, incident: Incident, place: int, rules: QualityRules) -> str:
    """Why the incident looks over, or "". It takes enough recent cohorts to tell its level from the usual one."""
    needed = max(_MIN_EXPECTED, 16 * incident.level / (incident.level - 1) ** 2)
    windows = range(int(WINDOWS.searchsorted(BLOCK_SLOTS)), len(WINDOWS))
    own = [scan.read(window, incident.kind, place) for window in windows]
    reading = next((reading for reading in own if reading.expected >= needed), own[-1])
    if reading.expected >= _MIN_EXPECTED and reading.ratio < 1 + min(rules.min_rise, (incident.level - 1) / 2):
        return "uninstalls are back to their usual level"

    for reading in own:
        pooled = scan.pooled(reading.window)
        if pooled.expected >= max(_MIN_EXPECTED, 1 / (_WITHDRAWN * incident.reach)):
            if reading.expected < _WITHDRAWN * incident.reach * pooled.expected and pooled.ratio < 1 + rules.min_rise:
                return "few devices still meet it, and the others leave at the usual rate"
            break
    return ""
