"""One batch of the review stream: from changes to predictions, issues and alerts."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Self

from msgspec import Struct, field

from models.alerts.lifecycle import AlertEvent, Kind, OpenAlerts, Verdict
from models.detectors import prominent_issue
from models.detectors.review_spike import FRESH_US, Complaint, ReviewRules, SpikeWatch
from models.detectors.review_spike.recent import Recent
from models.issues import Embedding, Issue, IssueEncoder, IssueIndex
from models.reviews.review import MAX_COMPLAINT_RATING, Change, Posted, Review, ReviewKey, posts_complaint
from models.votes import Prediction, VoteMemory, VoteModel


class ReviewState(Struct):
    clock_us: int = 0
    reviews: int = 0
    votes: VoteMemory = field(default_factory=VoteMemory)
    alerts: OpenAlerts = field(default_factory=OpenAlerts)
    issues: IssueIndex = field(default_factory=IssueIndex)
    spikes: SpikeWatch = field(default_factory=SpikeWatch)
    warnings: prominent_issue.Budget = field(default_factory=prominent_issue.Budget)

    def close_issue(self, app_id: str, issue_id: str, reason: str) -> list[AlertEvent]:
        """Resolve the alerts that an issue drives."""
        self.spikes.close(issue_id, self.clock_us)
        driven = [alert for alert in self.alerts.open if alert.finding.evidence["issue_id"] in self._aliases(issue_id)]
        return [self.alerts.resolve(app_id, self.clock_us, alert, reason) for alert in driven]

    def change_model(self, app_id: str, issue_encoder: IssueEncoder, votes: VoteMemory) -> list[AlertEvent]:
        """Drop every vector of the old encoder. Issues keep their ids and marks, and the counts their baselines."""
        self.votes, self.spikes.recent, self.spikes.spikes = votes, Recent(), []
        self.issues.read_anew(issue_encoder)
        return self.alerts.resolve_all(app_id, self.clock_us, "the model was changed")

    def _aliases(self, issue_id: str) -> set[str]:
        return {issue.id for issue in self.issues.issues if issue_id in (issue.id, issue.merged_into)}


class Scored(Struct, frozen=True, gc=False):
    """A complaint's prediction, and the issue that it belongs to, if any."""

    prediction: Prediction
    issue_id: str | None = None

    @property
    def app_id(self) -> str:
        return self.prediction.app_id

    def to_record(self) -> dict[str, object]:
        return self.prediction.to_record() | {"issue_id": self.issue_id}


class ReviewOutcome(Struct):
    predictions: list[Scored] = []
    alerts: list[AlertEvent] = []
    #: For each of those, the place of the change that caused it.
    prediction_causes: list[int] = []
    alert_causes: list[int] = []

    @classmethod
    def interleave(cls, parts: Sequence[Self], places: Sequence[Sequence[int]]) -> Self:
        """The outcome of a batch whose apps were applied apart. `places` tells where each part's changes lay."""
        predictions: dict[int, Scored] = {}
        alerts: list[tuple[int, AlertEvent]] = []
        for part, own in zip(parts, places, strict=True):
            predictions.update(zip(map(own.__getitem__, part.prediction_causes), part.predictions, strict=True))
            alerts += zip(map(own.__getitem__, part.alert_causes), part.alerts, strict=True)
        causes = sorted(predictions)
        alerts.sort(key=itemgetter(0))
        return cls([predictions[cause] for cause in causes], [a for _, a in alerts], causes, [c for c, _ in alerts])


def apply_reviews(
    states: dict[str, ReviewState],
    earlier: dict[ReviewKey, Scored],
    changes: Sequence[Change],
    model: VoteModel,
    issue_encoder: IssueEncoder,
    rules: Callable[[str], ReviewRules],
) -> ReviewOutcome:
    texts = [change.review.body for change in changes if posts_complaint(change)]
    vectors = model.encoder.encode(texts)
    memories = {app_id: state.votes for app_id, state in states.items()}
    known = {key: scored.prediction for key, scored in earlier.items()}
    predictions = model.predict(memories, known, changes, vectors)

    outcome, newest, embeddings = ReviewOutcome(), dict(earlier), iter(issue_encoder.embeddings(texts, vectors))
    apps = {app_id: AppStream(app_id, state, issue_encoder, rules(app_id), outcome) for app_id, state in states.items()}
    for place, (change, prediction) in enumerate(zip(changes, predictions, strict=True)):
        review = change.review
        embedding = next(embeddings) if posts_complaint(change) else None
        if scored := apps[review.app_id].apply(change, embedding, prediction, newest.get(review.key)):
            newest[review.key] = scored
            outcome.prediction_causes.append(place)
        outcome.alert_causes += [place] * (len(outcome.alerts) - len(outcome.alert_causes))
    return outcome


class AppStream(Struct):
    """Takes one app's changes, one at a time, so that nothing depends on where a batch ends."""

    app_id: str
    state: ReviewState
    issue_encoder: IssueEncoder
    rules: ReviewRules
    outcome: ReviewOutcome

    def apply(
        self, change: Change, embedding: Embedding | None, prediction: Prediction | None, earlier: Scored | None
    ) -> Scored | None:
        """`earlier` is the review's last prediction. Return its new one."""
        review, state = change.review, self.state
        former = state.issues.find(earlier.issue_id) if earlier and (prediction or isinstance(change, Posted)) else None
        if isinstance(change, Posted):
            if earlier and former and change.replaces and change.replaces.is_complaint:
                former.remove(change.replaces)
                former.expect(earlier.prediction, -1)
            issue = self.post(change, embedding, was_counted=earlier is not None)
            issue_id, now_us = issue.id if issue else None, state.clock_us
        elif earlier and prediction:
            issue, issue_id = former, former.id if former else earlier.issue_id
            now_us = max(state.clock_us, change.count.observed_at_us)
            if issue:
                issue.expect(earlier.prediction, -1)
        else:
            return None
        if prediction is None:
            return None
        if issue:
            issue.expect(prediction, 1)
            self._warn(issue, review, prediction, now_us)
        self.outcome.predictions.append(scored := Scored(prediction, issue_id))
        return scored

    def post(self, change: Posted, embedding: Embedding | None, was_counted: bool = False) -> Issue | None:
        review, state = change.review, self.state
        if review.updated_at_us > state.clock_us:
            state.clock_us = review.updated_at_us
            self._check_ends()
        if change.replaces is None:
            state.reviews += 1
            state.spikes.note(review, state.clock_us)
        elif change.replaces.rating <= MAX_COMPLAINT_RATING:
            was_counted = True

        issue = None
        if embedding is not None:
            if state.issues.is_full:
                state.issues.retire({alert.finding.evidence["issue_id"] for alert in state.alerts.open})
            issue = state.issues.file(review, embedding, self.issue_encoder)
        if review.rating <= MAX_COMPLAINT_RATING and not was_counted:
            complaint = Complaint(review, embedding, issue)
            verdicts = state.spikes.hear(complaint, state.clock_us, state.issues, self.issue_encoder, self.rules)
            self._announce("review_spike", verdicts, state.clock_us)
        return issue

    def _check_ends(self) -> None:
        state, now_us = self.state, self.state.clock_us
        self._announce("review_spike", state.spikes.check_ends(now_us, self.rules), now_us)
        if state.alerts.open:
            self._announce("prominent_issue", prominent_issue.expire(state.alerts, now_us), now_us)

    def _warn(self, issue: Issue, review: Review, prediction: Prediction, now_us: int) -> None:
        state = self.state
        if now_us - review.updated_at_us > FRESH_US or any(s.issue_id == issue.id for s in state.spikes.open):
            return
        if warning := prominent_issue.warn(state.warnings, issue, review, prediction, now_us, self.rules):
            self._announce("prominent_issue", [warning], now_us)

    def _announce(self, kind: Kind, verdicts: Iterable[Verdict], at_us: int) -> None:
        for verdict in verdicts:
            if line := self.state.alerts.announce(self.app_id, at_us, kind, verdict):
                self.outcome.alerts.append(line)
