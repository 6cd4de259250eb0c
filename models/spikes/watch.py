"""One app's spikes: when a rise is news, when it pages again, and when it is over."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from models.alerts import Cleared, Finding, Raised, Severity, Verdict
from models.issues import Gist, Issue, IssueBook, Reader
from models.issues.gists import pack, unpack
from models.issues.issue import release_order
from models.issues.wording import excerpt
from models.reviews import MAX_COMPLAINT_RATING, Review
from models.spikes import rises, surprise
from models.spikes.findings import Cause, Rise, Scope, blame, describe, find_cause
from models.spikes.recent import Recent, Row
from models.spikes.rules import ReviewRules
from models.spikes.versions import Version, note_version
from models.spikes.volume import FRESH_US, Volume
from models.time import DAY_US, HOUR_US, MINUTE_US

_SUBJECT_SPAN_US = 7 * DAY_US
_REPAGE_AFTER_US = 6 * HOUR_US
# A whole day's count must be ordinary, and stay so for this long: a quiet night is not enough.
_CALM_US, _CALM_BELOW = 12 * HOUR_US, 1.0
_RELAPSES = 3
# A subject pages on its own only when it is far beyond what warns, as calm apps too have passing subjects.
_SUBJECT_PAGE_MARGIN = 4.0
# Every time zone's midnight falls on a quarter of an hour.
_ZONE_STEP_US = 15 * MINUTE_US


class Complaint(NamedTuple):
    """A review of one or two stars. One that names no problem has neither gist nor issue."""

    review: Review
    gist: Gist | None
    issue: Issue | None


class Spike(Struct):
    subject: str
    scope: Scope
    severity: Severity
    issue_id: str
    centre: bytes
    began_us: int
    raised_us: int
    #: The issue's part of the complaints before it began.
    usual_share: float
    calm_since_us: int | None = None
    ended_us: int | None = None

    def is_about(self, cause: Cause | None, reader: Reader) -> bool:
        if cause is None or not self.centre:
            return cause is None and not self.centre
        likeness = unpack(self.centre, len(self.centre))[0] @ cause.centre
        return self.issue_id == cause.issue_id or bool(likeness >= reader.same_issue)


class SpikeWatch(Struct, omit_defaults=True):
    volume: Volume = field(default_factory=Volume)
    recent: Recent = field(default_factory=Recent)
    versions: dict[str, Version] = {}
    #: Those that are open, and those whose complaints may still be among the recent ones.
    spikes: list[Spike] = []
    raised: int = 0
    checked_hour: int = 0
    last_complaint_us: int = 0

    @property
    def open(self) -> list[Spike]:
        return [spike for spike in self.spikes if spike.ended_us is None]

    def note(self, review: Review, clock_us: int) -> None:
        """Count a new review of any rating. A complaint is then also heard."""
        at_us = review.updated_at_us
        if review.rating > MAX_COMPLAINT_RATING:
            self.volume.add(at_us, bool(at_us % DAY_US), is_complaint=False)
        if review.app_version:
            note_version(self.versions, review.app_version, at_us, clock_us - at_us <= FRESH_US)

    def hear(
        self, complaint: Complaint, clock_us: int, issues: IssueBook, reader: Reader, rules: ReviewRules
    ) -> list[Verdict]:
        """Count a complaint, and say what it raises."""
        review, gist, issue = complaint
        at_us, name = review.updated_at_us, review.app_version
        is_timed = bool(at_us % DAY_US) and (at_us != self.last_complaint_us or bool(at_us % _ZONE_STEP_US))
        self.last_complaint_us = at_us
        is_counted, place = not (issue and issue.excuses(name)), -1
        if issue and gist is not None:
            place = self.recent.add(Row(at_us, issue.id, name, excerpt(review.body), is_timed, is_counted), gist)
        self.volume.add(at_us, is_timed, is_complaint=True, change=is_counted)
        if not is_counted or clock_us - at_us > FRESH_US:
            return []
        if name in self.versions:
            self.versions[name].complaints += 1

        for rise, severity in self._rises(complaint, place, clock_us, rules):
            if verdicts := self._raise(rise, severity, clock_us, issues, reader):
                return verdicts
        return []

    def _rises(
        self, complaint: Complaint, place: int, clock_us: int, rules: ReviewRules
    ) -> Iterator[tuple[Rise, Severity]]:
        """The rises that pass a limit, pages first. Once someone is paged, the incident is the baseline."""
        at_us, name = complaint.review.updated_at_us, complaint.review.app_version
        paged = next((spike for spike in reversed(self.open) if spike.severity == "critical"), None)
        usual = self.volume.baseline(at_us)
        total = subject = release = None
        if usual and not (paged and clock_us - paged.raised_us < _REPAGE_AFTER_US):
            total = rises.overall(self.volume, usual, at_us, clock_us, paged.began_us if paged else None)
        if crowd := self.recent.crowd(place, at_us - _SUBJECT_SPAN_US, paged.began_us if paged else 0):
            subject = rises.on_subject(self.recent, crowd, self.volume.complaints.count(clock_us, DAY_US))
        version = self.versions.get(name)
        if usual and version and version.is_new(at_us) and not (paged or version.has_paged):
            release = rises.in_version(name, version, usual, at_us)

        if total and subject and subject.surprise > 0:
            # More complaints, and alike ones: the two tests are independent, so each strengthens the other.
            total = total._replace(surprise=total.surprise + min(subject.surprise, total.surprise) / 2)
        if usual and total and total.surprise >= rules.warn_above and rises.is_traffic(self.volume, usual, total):
            total = None
        found = [rise for rise in (total, release, subject) if rise and rise.complaints >= rules.min_complaints]
        for rise in found:
            if rise.surprise >= rules.page_above + (_SUBJECT_PAGE_MARGIN if rise is subject else 0):
                yield rise, "critical"
        if relapse := self._relapse(complaint):
            yield relapse, "warning"
        for rise in found:
            if rise.surprise >= rules.warn_above and (rise is subject or not self.open):
                yield rise, "warning"

    def _relapse(self, complaint: Complaint) -> Rise | None:
        review, _, issue = complaint
        if not (issue and issue.fixed_in):
            return None
        fixed, rows = release_order(issue.fixed_in), self.recent.rows
        places = [
            place
            for place in range(self.recent.place_of(review.updated_at_us - _SUBJECT_SPAN_US), len(rows))
            if rows[place].issue_id == issue.id and rows[place].text and release_order(rows[place].version) > fixed
        ]
        if len(places) < _RELAPSES:
            return None
        issue.fixed_in = ""
        first, last = rows[places[0]], rows[places[-1]]
        return Rise("regression", 0, len(places), 0, first.at_us, last.at_us, places, last.version)

    def _raise(self, rise: Rise, severity: Severity, clock_us: int, issues: IssueBook, reader: Reader) -> list[Verdict]:
        cause = find_cause(rise, self.recent, reader)
        alike = [spike for spike in self.spikes if spike.is_about(cause, reader)]
        if not _is_news(rise, severity, alike):
            return []

        verdicts: list[Verdict] = []
        reason = _reason(rise)
        if rise.scope == "app" and severity == "critical":
            for spike in self.open:
                if spike.severity == "critical" and (spike in alike or spike.scope == "app"):
                    verdicts.append(self._end(spike, clock_us, "replaced by an alert for a further rise"))
        # A warning on the same cause, or on the same total, escalates and keeps its id.
        warned = next((s for s in self.open if s.severity == "warning" and (s in alike or s.scope == "app")), None)
        if warned and severity == "critical":
            self.spikes.remove(warned)
            subject = warned.subject
        else:
            self.raised += 1
            subject = f"spike {self.raised}"

        version = blame(rise, cause, self.versions)
        if version in self.versions and severity == "critical":
            self.versions[version].has_paged = True
        issue_id, centre = (cause.issue_id, pack(cause.centre)) if cause else ("", b"")
        earlier = self.recent.rows[: self.recent.place_of(rise.start_us + 1)]
        share = (sum(row.issue_id == issue_id for row in earlier) + 1) / (len(earlier) + 10)
        began_us = min(row.at_us for row in cause.rows) if cause else rise.start_us
        self.spikes.append(Spike(subject, rise.scope, severity, issue_id, centre, began_us, clock_us, share))
        title, evidence = describe(rise, cause, version, issues, reader)
        return [*verdicts, Raised(Finding("review_spike", subject, severity, title, evidence), reason)]

    def check_ends(self, clock_us: int, rules: ReviewRules) -> list[Verdict]:
        """Only reviews move the clock, so a source that has fallen silent resolves nothing."""
        if not self.spikes or clock_us // HOUR_US == self.checked_hour:
            return []
        self.checked_hour = clock_us // HOUR_US
        self.spikes = [s for s in self.spikes if s.ended_us is None or clock_us - s.ended_us < _SUBJECT_SPAN_US]
        verdicts: list[Verdict] = []
        for spike in self.open:
            spike.calm_since_us = (spike.calm_since_us or clock_us) if self._is_calm(spike, clock_us) else None
            if spike.calm_since_us:
                if clock_us - spike.calm_since_us >= _CALM_US:
                    verdicts.append(self._end(spike, clock_us, "complaints are back to their usual level"))
            elif clock_us - spike.raised_us >= rules.accept_after_days * DAY_US:
                if spike.scope == "app" and spike.severity == "critical":
                    self.volume.start_over(spike.raised_us)
                reason = f"still up after {rules.accept_after_days} days, and now taken as the usual level"
                verdicts.append(self._end(spike, clock_us, reason))
        return verdicts

    def _is_calm(self, spike: Spike, clock_us: int) -> bool:
        # Where reviews have only dates, the day that the clock has just entered is still empty.
        end_us = clock_us if clock_us % DAY_US else clock_us - 1
        usual = self.volume.baseline(clock_us)
        if (
            usual
            and surprise.of_count(self.volume.complaints.count(end_us, DAY_US), usual.complaints_per_day) > _CALM_BELOW
        ):
            return False
        rows = [row for row in self.recent.rows[self.recent.place_of(clock_us - DAY_US) :] if row.is_counted]
        own = sum(row.issue_id == spike.issue_id for row in rows)
        return own < 2 or surprise.of_count(own, spike.usual_share * len(rows)) <= _CALM_BELOW

    def _end(self, spike: Spike, clock_us: int, reason: str) -> Cleared:
        spike.ended_us = clock_us
        return Cleared(spike.subject, reason)

    def recount(self, issue: Issue, former_id: str = "") -> None:
        """Bring the counts in line with what people have said of an issue, or of one that was merged into it."""
        for spike in self.spikes:
            if spike.issue_id == former_id != "":
                spike.issue_id = issue.id
        for row in self.recent.rows:
            if row.issue_id in (issue.id, former_id):
                is_counted = not issue.excuses(row.version)
                if change := is_counted - row.is_counted:
                    self.volume.add(row.at_us, row.is_timed, is_complaint=True, change=change)
                    if version := self.versions.get(row.version):
                        version.complaints = max(version.complaints + change, 0)
                row.issue_id, row.is_counted = issue.id, is_counted

    def close(self, issue_id: str, clock_us: int) -> None:
        for spike in self.open:
            if spike.issue_id == issue_id:
                spike.ended_us = clock_us


def _is_news(rise: Rise, severity: Severity, alike: list[Spike]) -> bool:
    """Whether a rise says more than the spikes on the same cause have said."""
    if rise.scope == "regression":
        return all(spike.ended_us for spike in alike)
    if severity == "warning":
        return not alike
    paged = [spike for spike in alike if spike.severity == "critical"]
    return rise.scope == "app" or all(spike.ended_us and spike.ended_us <= rise.start_us for spike in paged)


def _reason(rise: Rise) -> str:
    if rise.scope == "regression":
        return "a version after the one with the fix has the same complaints"
    what = {"app": "so many complaints", "issue": "so many on one subject", "version": "so many in one version"}
    return f"{what[rise.scope]} come by chance about once in 10^{rise.surprise:.0f} tries"
