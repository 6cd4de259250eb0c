"""One batch of the review stream: from changes to predictions and alerts."""

from collections.abc import Sequence

from msgspec import Struct, field

from models.alerts import Alert, AlertBook, Finding
from models.reviews import Change, Posted, Review, ReviewKey
from models.time import DAY_US
from models.votes import Prediction, VoteMemory, VoteModel

_WARNING_SPACING_US = 3 * DAY_US
_WARNING_LIFE_US = 7 * DAY_US


class ReviewState(Struct):
    clock_us: int = 0
    reviews: int = 0
    votes: VoteMemory = field(default_factory=VoteMemory)
    alerts: AlertBook = field(default_factory=AlertBook)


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
    alerts: list[Alert] = []


def apply_reviews(
    states: dict[str, ReviewState], earlier: dict[ReviewKey, Scored], changes: Sequence[Change], model: VoteModel
) -> ReviewOutcome:
    complaints = [c.review.body for c in changes if isinstance(c, Posted) and c.review.is_complaint]
    memories = {app_id: state.votes for app_id, state in states.items()}
    known = {key: scored.prediction for key, scored in earlier.items()}
    predictions = model.predict(memories, known, changes, model.encoder.encode(complaints))

    outcome = ReviewOutcome()
    for change, prediction in zip(changes, predictions, strict=True):
        review = change.review
        state = states[review.app_id]
        if isinstance(change, Posted):
            state.clock_us = max(state.clock_us, review.updated_at_us)
            state.reviews += change.replaces is None
            for alert in [a for a in state.alerts.open if state.clock_us - a.opened_at_us >= _WARNING_LIFE_US]:
                outcome.alerts.append(state.alerts.resolve(review.app_id, state.clock_us, alert, "a week has passed"))
        if prediction:
            outcome.predictions.append(Scored(prediction))
            if prediction.prominent and (warning := _warn(state, review, prediction)):
                outcome.alerts.append(warning)
    return outcome


def _warn(state: ReviewState, review: Review, prediction: Prediction) -> Alert | None:
    if any(state.clock_us - alert.opened_at_us < _WARNING_SPACING_US for alert in state.alerts.open):
        return None
    evidence = {"review_id": review.review_id, "quotes": [review.body[:300]], "p_prominent": prediction.p_prominent}
    finding = Finding("prominent_issue", review.review_id, "warning", "A complaint may gather many votes", evidence)
    return state.alerts.fire(review.app_id, state.clock_us, finding, "predicted to pass 100 votes")
