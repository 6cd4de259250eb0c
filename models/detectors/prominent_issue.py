"""Raise `prominent_issue`: one warning for an issue whose complaints are likely to gather many votes."""

from math import exp

from msgspec import Struct

from models.alerts.lifecycle import Cleared, Finding, OpenAlerts, Raised
from models.detectors.review_spike import ReviewRules
from models.issues import Issue
from models.issues.issue import MAX_QUOTES
from models.issues.wording import excerpt
from models.reviews.review import Review
from models.time import DAY_US, HOUR_US, rfc3339
from models.votes import Prediction

# Nothing tells when a prediction is over, so its warning resolves after this long.
_LIFE_DAYS = 3
_WEEK_US = 7 * DAY_US
_WARN_AGAIN_AFTER_US = 90 * DAY_US
_REVIEW_CHANCE, _ISSUE_CHANCE, _ISSUE_REVIEWS = 0.2, 0.3, 3
# The budget can be saved up to two warnings. Only a complaint predicted to pass 100 votes may spend the last one.
_SAVED = 2


class Budget(Struct, omit_defaults=True):
    spent: float = 0.0
    at_us: int = 0

    def take(self, now_us: int, per_week: float, reserve: int) -> bool:
        spent = max(self.spent - max(now_us - self.at_us, 0) / _WEEK_US * per_week, 0)
        if not per_week or spent + 1 + reserve > max(_SAVED, per_week):
            return False
        self.spent, self.at_us = spent + 1, max(now_us, self.at_us)
        return True


def expire(alerts: OpenAlerts, now_us: int) -> list[Cleared]:
    return [
        Cleared(alert.finding.subject, f"{_LIFE_DAYS} days have passed")
        for alert in alerts.open
        if alert.finding.kind == "prominent_issue" and now_us - alert.opened_at_us >= _LIFE_DAYS * DAY_US
    ]


def warn(
    budget: Budget, issue: Issue, review: Review, prediction: Prediction, now_us: int, rules: ReviewRules
) -> Raised | None:
    if issue.excuses(review.app_version) or (issue.warned_at_us and now_us - issue.warned_at_us < _WARN_AGAIN_AFTER_US):
        return None
    issue_chance = 1 - exp(-issue.standouts)
    is_growing = issue.reviews >= _ISSUE_REVIEWS and now_us - issue.first_seen_us < _WEEK_US
    if prediction.prominent:
        scope, votes, chance = "review", 100, prediction.p_prominent
    elif prediction.p_standout >= _REVIEW_CHANCE:
        scope, votes, chance = "review", prediction.standout_votes, prediction.p_standout
    elif is_growing and issue_chance >= _ISSUE_CHANCE:
        scope, votes, chance = "issue", prediction.standout_votes, issue_chance
    else:
        return None
    if not budget.take(now_us, rules.prominent_per_week, reserve=not prediction.prominent):
        return None

    issue.warned_at_us = now_us
    quotes = dict.fromkeys([excerpt(review.body), *(quote.text for quote in issue.quotes)])
    evidence = {
        "scope": scope,
        "issue_id": issue.id,
        "review_id": review.review_id,
        "app_version": review.app_version or None,
        "began_at": rfc3339(issue.first_seen_us),
        "window_hours": round((issue.last_seen_us - issue.first_seen_us) / HOUR_US, 2),
        "observed": issue.reviews,
        "usual": None,
        "quotes": list(quotes)[:MAX_QUOTES],
        "votes_above": votes,
        "chance": round(chance, 4),
        "expected_votes": round(issue.expected_votes, 4),
    }
    what = issue.title if issue.is_renamed else f"“{issue.title}”"
    finding = Finding("prominent_issue", issue.id, "warning", f"{what}: may gather more than {votes} votes", evidence)
    who = "a complaint" if scope == "review" else "one of a new issue's complaints"
    return Raised(finding, f"{who} is unusually likely to pass {votes} votes")
