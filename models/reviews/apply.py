"""One batch of the review stream: from changes to predictions, issues and alerts."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Self

from msgspec import Struct

from models.alerts.evidence import Kind
from models.alerts.lifecycle import AlertEvent, Verdict
from models.detectors.protocols import Observation, ReviewContext
from models.detectors.review_spike import ReviewRules
from models.issues import Embedding, IssueEncoder
from models.reviews.review import Change, Posted, ReviewKey, Voted, posts_complaint
from models.reviews.state import ReviewState
from models.votes import Prediction, VoteModel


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
    apps = {
        app_id: AppStream(app_id, ReviewContext(state, issue_encoder, rules(app_id)), outcome)
        for app_id, state in states.items()
    }
    for place, (change, prediction) in enumerate(zip(changes, predictions, strict=True)):
        review = change.review
        embedding = next(embeddings) if posts_complaint(change) else None
        if scored := apps[review.app_id].apply(change, embedding, prediction, newest.get(review.key)):
            newest[review.key] = scored
            outcome.prediction_causes.append(place)
        outcome.alert_causes += [place] * (len(outcome.alerts) - len(outcome.alert_causes))
    return outcome


class AppStream:
    """Takes one app's changes, one at a time, so that nothing depends on where a batch ends."""

    def __init__(self, app_id: str, context: ReviewContext, outcome: ReviewOutcome) -> None:
        self.app_id, self.context, self.outcome = app_id, context, outcome
        self.state = context.state
        self._detectors = self.state.detectors()

    def apply(
        self, change: Change, embedding: Embedding | None, prediction: Prediction | None, earlier: Scored | None
    ) -> Scored | None:
        """`earlier` is the review's last prediction. Return its new one."""
        if isinstance(change, Posted):
            seen = self.post(change, embedding, earlier)
            issue_id = seen.issue.id if seen.issue else None
        elif earlier and prediction:
            seen = self._recount(change, earlier)
            issue_id = seen.issue.id if seen.issue else earlier.issue_id
        else:
            return None
        if seen.issue and prediction:
            seen.issue.expect(prediction, 1)
        seen.prediction = prediction
        self.detect(seen)
        if prediction is None:
            return None
        self.outcome.predictions.append(scored := Scored(prediction, issue_id))
        return scored

    def post(self, change: Posted, embedding: Embedding | None, earlier: Scored | None) -> Observation:
        review, replaced, state = change.review, change.replaces, self.state
        former = state.issues.find(earlier.issue_id) if earlier and replaced and replaced.is_complaint else None
        if earlier and replaced and former:
            former.remove(replaced)
            former.expect(earlier.prediction, -1)
        trusted_us = review.updated_at_us if change.trusted_us is None else change.trusted_us
        self._advance(change.feed, trusted_us, change.received_at_us)
        state.reviews += replaced is None
        known_at_us = min(review.updated_at_us, change.received_at_us)
        state.newest_us = max(state.newest_us, known_at_us)
        seen = Observation(change, max(state.clock_us, known_at_us), former, embedding)
        if embedding is not None:
            if state.issues.is_full:
                state.issues.retire({alert.finding.evidence.about.issue_id for alert in state.alerts.open})
            seen.issue = state.issues.file(review, embedding, self.context.issue_encoder)
        return seen

    def note_no_news(self, feed: str, now_us: int) -> None:
        """The feed has come up to now, less the time that its store takes to publish a review."""
        self._advance(feed, now_us - self.state.watermarks[self.state.feed_named(feed)].delay_us, now_us)

    def _advance(self, feed: str, until_us: int, now_us: int) -> None:
        state = self.state
        watermark = state.watermarks[state.feed_named(feed)]
        if until_us > watermark.at_us:
            watermark.at_us, state.clock_us = until_us, max(state.clock_us, min(until_us, now_us))
            for detector in self._detectors:
                if verdicts := detector.tick(self.context):
                    self._announce(detector.kind, verdicts, state.clock_us)

    def detect(self, seen: Observation) -> None:
        for detector in self._detectors:
            if verdicts := detector.observe(seen, self.context):
                self._announce(detector.kind, verdicts, seen.at_us)

    def _recount(self, change: Voted, earlier: Scored) -> Observation:
        if issue := self.state.issues.find(earlier.issue_id):
            issue.expect(earlier.prediction, -1)
        return Observation(change, max(self.state.clock_us, change.count.observed_at_us), issue=issue)

    def _announce(self, kind: Kind, verdicts: Iterable[Verdict], at_us: int) -> None:
        for verdict in verdicts:
            if event := self.state.alerts.announce(self.app_id, at_us, kind, verdict):
                self.outcome.alerts.append(event)
