"""Raise `prominent_issue`: one warning for an issue whose complaints are likely to gather many votes."""

from math import exp
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from msgspec import Struct

from models.alerts.evidence import Kind, ProminenceEvidence
from models.alerts.lifecycle import Cleared, Finding, Phase, Raised, Verdict
from models.detectors.protocols import Observation, ReviewContext
from models.detectors.review_spike import FRESH_US
from models.issues import Issue
from models.issues.issue import MAX_QUOTES
from models.issues.wording import excerpt
from models.reviews.review import Review
from models.time import DAY_US, HOUR_US, rfc3339
from models.votes import Prediction

if TYPE_CHECKING:
    from models.reviews.state import ReviewState

# Nothing tells when a prediction is over, so its warning resolves after this long.
_LIFE_DAYS = 3
_WEEK_US = 7 * DAY_US
_WARN_AGAIN_AFTER_US = 90 * DAY_US
_REVIEW_CHANCE, _ISSUE_CHANCE, _ISSUE_REVIEWS = 0.2, 0.3, 3
# The budget can be saved up to two warnings. Only a complaint predicted to pass 100 votes may spend the last one.
_SAVED = 2


class ProminenceDetector(Struct, omit_defaults=True):
    """Its state is the budget of warnings, a token bucket."""

    kind: ClassVar[Kind] = "prominent_issue"

    spent: float = 0.0
    at_us: int = 0

    def tick(self, app: ReviewContext) -> list[Verdict]:
        return [
            Cleared(alert.finding.subject, f"{_LIFE_DAYS} days have passed")
            for alert in app.state.alerts.open
            if alert.finding.kind == self.kind and app.state.clock_us - alert.opened_at_us >= _LIFE_DAYS * DAY_US
        ]

    def observe(self, seen: Observation, app: ReviewContext) -> list[Verdict]:
        review, issue, prediction, now_us = seen.change.review, seen.issue, seen.prediction, seen.at_us
        if not (issue and prediction) or now_us - review.updated_at_us > FRESH_US or issue.excuses(review.app_version):
            return []
        if issue.warned_at_us and now_us - issue.warned_at_us < _WARN_AGAIN_AFTER_US:
            return []
        if any(spike.issue_id == issue.id for spike in app.state.spikes.open):
            return []
        forecast = _forecast(issue, prediction, now_us)
        if not (forecast and self._spend(now_us, app.rules.prominent_per_week, reserve=not prediction.prominent)):
            return []
        issue.warned_at_us = now_us
        return [_warning(issue, review, forecast)]

    def phase(self, subject: str) -> Phase:
        return "rising"

    def dismiss(self, subject: str, clock_us: int) -> None:
        """An issue that has warned keeps quiet for months in any case."""

    def known_until(self, subject: str, state: "ReviewState") -> tuple[int, str]:
        return state.clock_us, ""

    def _spend(self, now_us: int, per_week: float, reserve: int) -> bool:
        spent = max(self.spent - max(now_us - self.at_us, 0) / _WEEK_US * per_week, 0)
        if not per_week or spent + 1 + reserve > max(_SAVED, per_week):
            return False
        self.spent, self.at_us = spent + 1, max(now_us, self.at_us)
        return True


class _Forecast(NamedTuple):
    scope: Literal["review", "issue"]
    votes_above: int
    chance: float


def _forecast(issue: Issue, prediction: Prediction, now_us: int) -> _Forecast | None:
    """The strongest claim that is worth a warning."""
    if prediction.prominent:
        return _Forecast("review", 100, prediction.p_prominent)
    if prediction.p_standout >= _REVIEW_CHANCE:
        return _Forecast("review", prediction.standout_votes, prediction.p_standout)
    chance = 1 - exp(-issue.standouts)
    is_growing = issue.reviews >= _ISSUE_REVIEWS and now_us - issue.first_seen_us < _WEEK_US
    return _Forecast("issue", prediction.standout_votes, chance) if is_growing and chance >= _ISSUE_CHANCE else None


def _warning(issue: Issue, review: Review, forecast: _Forecast) -> Raised:
    scope, votes, chance = forecast
    quotes = dict.fromkeys([excerpt(review.body), *(quote.text for quote in issue.quotes)])
    evidence = ProminenceEvidence(
        scope=scope,
        issue_id=issue.id,
        review_id=review.review_id,
        app_version=review.app_version or None,
        began_at=rfc3339(issue.first_seen_us),
        window_hours=round((issue.last_seen_us - issue.first_seen_us) / HOUR_US, 2),
        observed=issue.reviews,
        usual=None,
        quotes=tuple(quotes)[:MAX_QUOTES],
        votes_above=votes,
        chance=round(chance, 4),
        expected_votes=round(issue.expected_votes, 4),
    )
    finding = Finding(issue.id, "warning", f"{issue.heading}: may gather more than {votes} votes", evidence)
    who = "a complaint" if scope == "review" else "one of a new issue's complaints"
    return Raised(finding, f"{who} is unusually likely to pass {votes} votes")
