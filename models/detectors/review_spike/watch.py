"""One app's spikes: when a rise is news, when it pages again, and when it is over."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from msgspec import Struct, field

from models.alerts.evidence import Kind
from models.alerts.lifecycle import Cleared, Finding, Raised, Severity, Verdict
from models.detectors.protocols import Observation, Readiness, ReviewContext
from models.detectors.review_spike import rises, tails
from models.detectors.review_spike.findings import Cause, Rise, blame, describe, find_cause
from models.detectors.review_spike.recent import Recent, Row
from models.detectors.review_spike.rules import ReviewRules
from models.detectors.review_spike.spike import Spike, is_news
from models.detectors.review_spike.versions import VersionRatings, note_version
from models.detectors.review_spike.volume import FRESH_US, Volume
from models.issues import Embedding, Issue, IssueEncoder, IssueIndex
from models.issues.embeddings import pack
from models.issues.issue import release_order
from models.issues.wording import excerpt
from models.reviews.review import MAX_COMPLAINT_RATING, Posted, Review
from models.time import DAY_US, HOUR_US, MINUTE_US
from models.wording import until

_SUBJECT_SPAN_US = 7 * DAY_US
_REPAGE_AFTER_US = 6 * HOUR_US
# A whole day's count must be ordinary, and stay so for this long: a quiet night is not enough.
_CALM_US, _CALM_BELOW = 12 * HOUR_US, 1.0
_RELAPSES = 3
# Every time zone's midnight falls on a quarter of an hour.
_ZONE_STEP_US = 15 * MINUTE_US


class Complaint(NamedTuple):
    """A review of one or two stars. One that names no problem has neither embedding nor issue."""

    review: Review
    embedding: Embedding | None
    issue: Issue | None


class SpikeDetector(Struct, omit_defaults=True):
    kind: ClassVar[Kind] = "review_spike"

    volume: Volume = field(default_factory=Volume)
    recent: Recent = field(default_factory=Recent)
    versions: dict[str, VersionRatings] = {}
    #: Those that are open, and those whose complaints may still be among the recent ones.
    spikes: list[Spike] = []
    raised: int = 0
    checked_hour: int = 0
    last_complaint_us: int = 0

    @property
    def open(self) -> list[Spike]:
        return [spike for spike in self.spikes if spike.ended_us is None]

    @staticmethod
    def needs(app: Readiness) -> str | None:
        volume = app.reviews.spikes.volume
        if lack := app.needs_reviews():
            return lack
        if volume.baseline(app.reviews.clock_us):
            return None
        end = until(volume.learning_until_us if volume.days else None)
        return f"a week of reviews{end}: `foreshock backfill` an export, or wait"

    def observe(self, seen: Observation, app: ReviewContext) -> list[Verdict]:
        change, state = seen.change, app.state
        if isinstance(change, Posted) and change.replaces is None:
            self._count_review(change.review, state.clock_us)
        if not seen.is_new_complaint:
            return []
        complaint = Complaint(change.review, seen.embedding, seen.issue)
        return self._count_complaint(complaint, state.clock_us, state.issues, app.issue_encoder, app.rules)

    def _count_review(self, review: Review, clock_us: int) -> None:
        at_us = review.updated_at_us
        if review.rating > MAX_COMPLAINT_RATING:
            self.volume.add(at_us, bool(at_us % DAY_US), is_complaint=False)
        if review.app_version:
            note_version(self.versions, review.app_version, at_us, clock_us - at_us <= FRESH_US)

    def _count_complaint(
        self, complaint: Complaint, clock_us: int, issues: IssueIndex, issue_encoder: IssueEncoder, rules: ReviewRules
    ) -> list[Verdict]:
        """Return what it raises."""
        review, embedding, issue = complaint
        at_us, name = review.updated_at_us, review.app_version
        is_timed = bool(at_us % DAY_US) and (at_us != self.last_complaint_us or bool(at_us % _ZONE_STEP_US))
        self.last_complaint_us = at_us
        is_counted, place = not (issue and issue.excuses(name)), -1
        if issue and embedding is not None:
            place = self.recent.add(Row(at_us, issue.id, name, excerpt(review.body), is_timed, is_counted), embedding)
        self.volume.add(at_us, is_timed, is_complaint=True, change=is_counted)
        if not is_counted or clock_us - at_us > FRESH_US:
            return []
        if name in self.versions:
            self.versions[name].complaints += 1

        for rise, severity in self._rises(complaint, place, clock_us, rules):
            if verdicts := self._raise(rise, severity, clock_us, issues, issue_encoder):
                return verdicts
        return []

    def _rises(
        self, complaint: Complaint, place: int, clock_us: int, rules: ReviewRules
    ) -> Iterator[tuple[Rise, Severity]]:
        """The rises that pass a limit, pages first. Once someone is paged, the incident is the baseline."""
        at_us, name = complaint.review.updated_at_us, complaint.review.app_version
        paged = next((spike for spike in reversed(self.open) if spike.severity == "critical"), None)
        version = self.versions.get(name)
        if version and (paged or version.has_paged or not version.is_new(at_us)):
            version = None
        # Most of a small app's complaints are too few to test, and need no baseline.
        most = max(self.volume.complaints.count(at_us, DAY_US), version.complaints if version else 0)
        usual = self.volume.baseline(at_us) if most >= rules.min_complaints or at_us < clock_us else None
        total = None
        if usual and not (paged and clock_us - paged.raised_us < _REPAGE_AFTER_US):
            setting = rises.Setting(usual, self.versions, paged.began_us if paged else None)
            total = rises.overall(self.volume, setting, at_us, clock_us)
        starts_us = at_us - _SUBJECT_SPAN_US, at_us - DAY_US
        penalty = rises.burst_penalty(usual.complaints_per_day if usual else 0)
        least = rises.least_that_counts(total, rules.warn_above) + penalty
        bursts = self.recent.bursts(place, starts_us, paged.began_us if paged else 0, least)
        subjects = [rises.on_subject(self.recent, burst, penalty) for burst in bursts]
        counts = [rises.strengthened(total, subjects)] if total else []
        if usual and version:
            counts.append(rises.in_version(name, version, usual, at_us))

        # A subject that takes days to show is worth a warning, and nobody's sleep.
        sudden = [rise for rise in subjects if rise.start_us >= at_us - 2 * DAY_US]
        for rise in _passing(counts, rules.page_above, rules) + _passing(sudden, rules.subject_page_above, rules):
            yield rise, "critical"
        if relapse := self._relapse(complaint):
            yield relapse, "warning"
        for rise in _passing(subjects if self.open else counts + subjects, rules.warn_above, rules):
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

    def _raise(
        self, rise: Rise, severity: Severity, clock_us: int, issues: IssueIndex, issue_encoder: IssueEncoder
    ) -> list[Verdict]:
        cause = find_cause(rise, self.recent, issue_encoder)
        alike = [spike for spike in self.spikes if spike.is_about(cause, issue_encoder)]
        if not is_news(rise, severity, alike) or self._was_dismissed(rise, severity, cause, alike):
            return []
        version = blame(rise, cause, self.versions)
        verdicts: list[Verdict] = []
        subject = ""
        if severity == "critical":
            for spike in [spike for spike in self.open if spike in alike or spike.scope == "app"]:
                if spike.severity == "warning" and not subject:
                    # It escalates, and keeps its id.
                    self.spikes.remove(spike)
                    subject = spike.subject
                elif rise.scope == "app":
                    verdicts.append(self._end(spike, clock_us, "replaced by an alert for a further rise"))
            if version in self.versions:
                self.versions[version].has_paged = True

        self.raised += 1
        spike = Spike(subject or f"spike {self.raised}", rise.scope, severity, rise.start_us, clock_us)
        if cause:
            spike.began_us, spike.issue_id, spike.contrast = cause.began_us, cause.issue_id, pack(cause.contrast)
            spike.usual_share = self.recent.share_of(cause.issue_id, rise.start_us)
        self.spikes.append(spike)
        title, evidence = describe(rise, cause, version, issues, issue_encoder)
        return [*verdicts, Raised(Finding(spike.subject, severity, title, evidence), rise.reason)]

    def _was_dismissed(self, rise: Rise, severity: Severity, cause: Cause | None, alike: list[Spike]) -> bool:
        """Whether a person has resolved this rise. It is a further one once half of its complaints have come since."""
        resolved = [
            spike.ended_us or 0
            for spike in (self.spikes if rise.scope == "app" else alike)
            if spike.ended_by == "dismissal" and (spike.severity == "critical" or severity == "warning")
        ]
        if not resolved or (last_us := max(resolved)) < rise.start_us:
            return False
        if cause:
            return 2 * sum(row.is_dismissed for row in cause.rows) > len(cause.rows)
        return 2 * self.volume.complaints.count(last_us, last_us - rise.start_us) > rise.complaints

    def is_ongoing(self, subject: str) -> bool:
        return any(spike.subject == subject and not spike.calm_since_us for spike in self.open)

    def dismiss(self, subject: str, clock_us: int) -> None:
        for spike in self.open:
            if spike.subject == subject:
                spike.ended_us, spike.ended_by = clock_us, "dismissal"
        for row in self.recent.rows:
            row.is_dismissed = True

    def tick(self, app: ReviewContext) -> list[Verdict]:
        """Only reviews move the clock, so a source that has fallen silent resolves nothing."""
        clock_us, rules = app.state.clock_us, app.rules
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
        if usual:
            last_day = rises.in_window(self.volume, rises.Setting(usual, self.versions), end_us, DAY_US)
            if last_day.significance > _CALM_BELOW:
                return False
        rows = [row for row in self.recent.rows[self.recent.place_of(clock_us - DAY_US) :] if row.is_counted]
        own = sum(row.issue_id == spike.issue_id for row in rows)
        return own < 2 or tails.nbinom_tail(own, spike.usual_share * len(rows)) <= _CALM_BELOW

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
                spike.ended_us, spike.ended_by = clock_us, "mark"

    def resume(self, issue_id: str, clock_us: int) -> list[str]:
        """Undo `close`. Return the subjects of the spikes that are not over."""
        closed = [spike for spike in self.spikes if (spike.issue_id, spike.ended_by) == (issue_id, "mark")]
        for spike in closed:
            spike.ended_by = ""
            if not self._is_calm(spike, clock_us):
                spike.ended_us = spike.calm_since_us = None
        return [spike.subject for spike in closed if spike.ended_us is None]


def _passing(found: list[Rise], limit: float, rules: ReviewRules) -> list[Rise]:
    return [rise for rise in found if rise.significance >= limit and rise.complaints >= rules.min_complaints]
