"""One app's spikes: when a rise is news, when it pages again, and when it is over."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from msgspec import Struct, field

from models.alerts.evidence import Kind
from models.alerts.lifecycle import Cleared, Finding, Phase, Raised, Severity, Verdict
from models.detectors.protocols import Observation, Readiness, ReviewContext
from models.detectors.review_spike import rises, tails
from models.detectors.review_spike.descent import Descent
from models.detectors.review_spike.feeds import ComplaintFeeds, slowest_feed
from models.detectors.review_spike.findings import Rise, blame, describe, find_cause
from models.detectors.review_spike.recent import Recent, Row
from models.detectors.review_spike.rules import ReviewRules
from models.detectors.review_spike.spike import Spike, is_news, was_seen_to
from models.detectors.review_spike.versions import VersionRatings, note_version
from models.detectors.review_spike.volume import FRESH_US, MAX_LAG_US, Volume
from models.issues import Issue, IssueEncoder, IssueIndex
from models.issues.embeddings import pack
from models.issues.wording import excerpt
from models.releases import release_order
from models.reviews.review import Posted, Review
from models.time import DAY_US, HOUR_US, MINUTE_US
from models.wording import until

if TYPE_CHECKING:
    from models.reviews.state import ReviewState

_SUBJECT_SPAN_US = 7 * DAY_US
_REPAGE_AFTER_US = 6 * HOUR_US
# A whole day's count must be ordinary, and stay so for this long: a quiet night is not enough.
_CALM_US, _CALM_BELOW = 12 * HOUR_US, 1.0
# A rise is easing once these hours are not significantly above the usual.
_EASING_SPAN_US, _EASING_BELOW = 3 * HOUR_US, 1.5
_RELAPSES, _LOOKS_BACK = 3, 5
# Every time zone's midnight falls on a quarter of an hour.
_ZONE_STEP_US = 15 * MINUTE_US


class Complaint(NamedTuple):
    """A review of one or two stars. One that names no problem has no issue, and no place in `Recent`."""

    at_us: int
    version: str = ""
    place: int = -1
    issue: Issue | None = None


class SpikeDetector(Struct, omit_defaults=True):
    kind: ClassVar[Kind] = "review_spike"

    volume: Volume = field(default_factory=Volume)
    recent: Recent = field(default_factory=Recent)
    versions: dict[str, VersionRatings] = {}
    #: Those that are open, and those whose complaints may still be among the recent ones.
    spikes: list[Spike] = []
    raised: int = 0
    last_complaint_us: int = 0
    feeds: ComplaintFeeds = field(default_factory=ComplaintFeeds)
    descent: Descent = field(default_factory=Descent)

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
        """A review counts once. An edit that changes its category moves it to the time of the edit."""
        post, state = seen.change, app.state
        if not isinstance(post, Posted):
            return []
        review, category = post.review, post.review.category
        if post.replaces and post.replaces.category == category:
            return []
        at_us, (is_complaint, is_bare), verdicts = review.updated_at_us, category, []
        is_fresh = state.watermarks[post.feed].at_us - at_us <= FRESH_US
        is_fresh &= state.clock_us - at_us <= (FRESH_US if post.is_backfill else MAX_LAG_US)
        if post.replaces:
            self._take_back(post.replaces, seen.former_issue)
        else:
            if self.descent.completes_day(review.posted_at_us // DAY_US, is_fresh):
                verdicts = self._look_back(app)
            if review.app_version:
                note_version(self.versions, review.app_version, at_us, is_fresh, is_bare)
        if is_bare:
            self.volume.bare_until_us = max(self.volume.bare_until_us, min(at_us, state.clock_us))
        if not is_complaint:
            self.volume.add(at_us, bool(at_us % DAY_US), False, 1, is_bare)
        elif (complaint := self._count_complaint(review, seen, is_bare)) and is_fresh:
            self.feeds.add(None if post.is_backfill else post.feed)
            if version := self.versions.get(review.app_version):
                version.complaints += 1
            verdicts += self._judge(complaint, seen.at_us, app)
        return verdicts

    def _count_complaint(self, review: Review, seen: Observation, is_bare: bool) -> Complaint | None:
        """None for one that is to be expected."""
        at_us, name, issue = review.updated_at_us, review.app_version, seen.issue
        is_timed = bool(at_us % DAY_US) and (at_us != self.last_complaint_us or bool(at_us % _ZONE_STEP_US))
        self.last_complaint_us = at_us
        is_counted, place = not (issue and issue.excuses(name)), -1
        if issue and seen.embedding is not None:
            row = Row(at_us, issue.id, name, excerpt(review.body), is_timed, is_counted)
            place = self.recent.add(row, seen.embedding)
        self.volume.add(at_us, is_timed, True, is_counted, is_bare)
        return Complaint(at_us, name, place, issue) if is_counted else None

    def _take_back(self, review: Review, issue: Issue | None) -> None:
        at_us, (is_complaint, is_bare) = review.counted_at_us, review.category
        if issue:
            self.recent.remove(at_us, issue.id)
        if not (issue and issue.excuses(review.app_version)):
            self.volume.add(at_us, bool(at_us % DAY_US), is_complaint, -1, is_bare)

    def _look_back(self, app: ReviewContext) -> list[Verdict]:
        """Judge the newest complaints again, now that more of what came before them is known."""
        clock_us, rows = app.state.clock_us, self.recent.rows
        last_day = range(self.recent.place_of(clock_us - DAY_US), self.recent.place_of(clock_us + 1))
        newest = [Complaint(rows[n].at_us, rows[n].version, n) for n in last_day[-_LOOKS_BACK:] if rows[n].is_counted]
        return next(filter(None, (self._judge(each, clock_us, app) for each in [Complaint(clock_us), *newest])), [])

    def _judge(self, complaint: Complaint, clock_us: int, app: ReviewContext) -> list[Verdict]:
        for rise, severity in self._rises(complaint, clock_us, app.rules):
            if verdicts := self._raise(rise, severity, clock_us, app.state.issues, app.issue_encoder):
                return verdicts
        return []

    def _rises(self, complaint: Complaint, clock_us: int, rules: ReviewRules) -> Iterator[tuple[Rise, Severity]]:
        """The rises that pass a limit, pages first. Once someone is paged, the incident is the baseline."""
        at_us, name, place, _ = complaint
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
        bursts = self.recent.bursts(place, starts_us, paged.began_us if paged else 0, least, max(at_us, clock_us))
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
        at_us, _, _, issue = complaint
        if not (issue and issue.fixed_in):
            return None
        fixed, rows = release_order(issue.fixed_in), self.recent.rows
        places = [
            place
            for place in range(self.recent.place_of(at_us - _SUBJECT_SPAN_US), len(rows))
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
        cause = find_cause(rise, self.recent)
        alike = [spike for spike in self.spikes if spike.is_about(cause)]
        if not is_news(rise, severity, alike) or was_seen_to(rise, severity, cause, self.spikes, alike):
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
        self.feeds.charge(spike, rise.complaints)
        self.spikes.append(spike)
        title, evidence = describe(rise, cause, version, issues, issue_encoder)
        return [*verdicts, Raised(Finding(spike.subject, severity, title, evidence), rise.reason)]

    def phase(self, subject: str) -> Phase:
        spike = next((spike for spike in self.open if spike.subject == subject), None)
        return "calm" if not spike or spike.calm_since_us else "easing" if spike.eased_at_us else "rising"

    def dismiss(self, subject: str, clock_us: int) -> None:
        for spike in self.open:
            if spike.subject == subject:
                spike.ended_us, spike.ended_by = clock_us, "dismissal"
                spike.seen = self.volume.complaints.last_day(clock_us)
        for row in self.recent.rows:
            row.is_dismissed = True

    def tick(self, app: ReviewContext) -> list[Verdict]:
        """A spike goes by the watermarks of its own feeds, so one that has fallen silent ends nothing."""
        clock_us = app.state.clock_us
        self.volume.advance(clock_us)
        verdicts: list[Verdict] = []
        for spike in self.spikes:
            if spike.ended_us is None:
                if reason := self._why_over(spike, app):
                    verdicts.append(self._end(spike, clock_us, reason))
            elif clock_us - spike.ended_us >= _SUBJECT_SPAN_US:
                self.spikes = [other for other in self.spikes if other is not spike]
        return verdicts

    def _why_over(self, spike: Spike, app: ReviewContext) -> str | None:
        clock_us, days = app.state.clock_us, app.rules.accept_after_days
        now_us, _ = slowest_feed(spike, app.state.watermarks, clock_us)
        if now_us // HOUR_US == spike.checked_hour or clock_us - now_us > MAX_LAG_US:
            return None
        spike.checked_hour = now_us // HOUR_US
        is_calm = self._is_calm(spike, now_us)
        # Dates without times say nothing of the last hours.
        is_easing = is_calm or (bool(now_us % DAY_US) and self._is_calm(spike, now_us, _EASING_SPAN_US, _EASING_BELOW))
        spike.eased_at_us = (spike.eased_at_us or now_us) if is_easing else None
        if is_calm:
            spike.calm_since_us = spike.calm_since_us or now_us
            return "complaints are back to their usual level" if now_us - spike.calm_since_us >= _CALM_US else None
        spike.calm_since_us = None
        self.feeds.charge(spike, self.volume.complaints.count(now_us, DAY_US))
        if now_us - spike.raised_us < days * DAY_US:
            return None
        if spike.scope == "app" and spike.severity == "critical":
            self.volume.start_over(spike.raised_us)
        return f"still up after {days} days, and now taken as the usual level"

    def known_until(self, subject: str, state: "ReviewState") -> tuple[int, str]:
        spike = next((spike for spike in self.open if spike.subject == subject), None)
        return slowest_feed(spike, state.watermarks, state.clock_us) if spike else (state.clock_us, "")

    def _is_calm(self, spike: Spike, clock_us: int, span_us: int = DAY_US, limit: float = _CALM_BELOW) -> bool:
        # Where reviews have only dates, the day that the clock has just entered is still empty.
        end_us = clock_us if clock_us % DAY_US else clock_us - 1
        usual = self.volume.baseline(clock_us)
        if usual:
            window = rises.in_window(self.volume, rises.Setting(usual, self.versions), end_us, span_us)
            if window.significance > limit:
                return False
        during = slice(self.recent.place_of(clock_us - span_us), self.recent.place_of(clock_us + 1))
        rows = [row for row in self.recent.rows[during] if row.is_counted]
        own = sum(row.issue_id == spike.issue_id for row in rows)
        return own < 2 or tails.nbinom_tail(own, spike.usual_share * len(rows)) <= limit

    def _end(self, spike: Spike, clock_us: int, reason: str) -> Cleared:
        spike.ended_us = clock_us
        return Cleared(spike.subject, reason, spike.eased_at_us)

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

    def move(self, reviews: Iterable[tuple[Review, str | None]], target: Issue) -> None:
        """A person has moved each review from the issue with that id. A row has no id, so its time and text tell."""
        rows = self.recent.rows
        for review, former_id in reviews:
            at_us, text = review.counted_at_us, excerpt(review.body)
            then = rows[self.recent.place_of(at_us) : self.recent.place_of(at_us + 1)]
            if review.is_complaint and (alike := [row for row in then if row.issue_id == former_id]):
                max(alike, key=lambda row: (row.text == text, row.version == review.app_version)).issue_id = target.id
        self.recount(target)

    def read_anew(self, issues: IssueIndex, issue_encoder: IssueEncoder) -> None:
        """After a change of encoder. Only the rows that still have their text can be kept."""
        rows = [row for row in self.recent.rows if row.text]
        self.recent = Recent(rows, bytearray(pack(issue_encoder.embed([row.text for row in rows]))))
        for spike in self.spikes:
            issue = issues.find(spike.issue_id)
            spike.contrast = pack(issues.centroid(issue)) if issue else b""

    def close(self, issue_id: str, clock_us: int) -> None:
        for spike in self.open:
            if spike.issue_id == issue_id:
                spike.ended_us, spike.ended_by = clock_us, "mark"
                spike.seen = self.volume.complaints.last_day(clock_us)

    def resume(self, issue_id: str, clock_us: int) -> list[str]:
        """Undo `close`. Return the subjects of the spikes that are not over."""
        closed = [spike for spike in self.spikes if (spike.issue_id, spike.ended_by) == (issue_id, "mark")]
        for spike in closed:
            spike.ended_by, spike.seen = "", None
            if not self._is_calm(spike, clock_us):
                spike.ended_us = spike.calm_since_us = None
        return [spike.subject for spike in closed if spike.ended_us is None]


def _passing(found: list[Rise], limit: float, rules: ReviewRules) -> list[Rise]:
    return [rise for rise in found if rise.significance >= limit and rise.complaints >= rules.min_complaints]
