"""A rise that has been reported, and what makes another one news."""

from typing import Literal

from msgspec import Struct

from models.alerts.evidence import SpikeScope
from models.alerts.lifecycle import Severity
from models.detectors.review_spike.findings import Cause, Rise
from models.detectors.review_spike.volume import Tally
from models.issues.embeddings import ALIKE, unpack

# The similarity of two contrasts. Within one issue, it takes little to be the same cause.
_SAME_CAUSE, _SAME_CAUSE_IN_ISSUE = 0.35 * ALIKE, 0.16 * ALIKE


class Spike(Struct):
    subject: str
    scope: SpikeScope
    severity: Severity
    began_us: int
    raised_us: int
    issue_id: str = ""
    #: The packed contrast of its cause.
    contrast: bytes = b""
    #: The issue's part of the complaints before it began.
    usual_share: float = 0.0
    calm_since_us: int | None = None
    ended_us: int | None = None
    #: What ended it, if a person did: resolving it, or marking its issue as known or fixed.
    ended_by: Literal["", "dismissal", "mark"] = ""
    #: The app's complaints of the day before that, which the person has seen to.
    seen: Tally | None = None
    #: Since when the last hours have not shown it.
    eased_at_us: int | None = None
    #: Those that have brought a good part of its complaints. It ends by their watermarks.
    feeds: list[str] = []
    checked_hour: int = 0

    def is_about(self, cause: Cause | None) -> bool:
        if cause is None or not self.contrast:
            return cause is None and not self.contrast
        limit = _SAME_CAUSE_IN_ISSUE if self.issue_id == cause.issue_id else _SAME_CAUSE
        return bool(unpack(self.contrast, len(self.contrast))[0] @ cause.contrast >= limit)


def is_news(rise: Rise, severity: Severity, alike: list[Spike]) -> bool:
    """Whether a rise says more than the spikes on the same cause have said."""
    alike = [spike for spike in alike if spike.ended_by != "dismissal"]
    if rise.scope == "regression":
        return all(spike.ended_us for spike in alike)
    if severity == "warning":
        return not alike
    paged = [spike for spike in alike if spike.severity == "critical"]
    return rise.scope == "app" or all(spike.ended_us and spike.ended_us <= rise.start_us for spike in paged)


def was_seen_to(rise: Rise, severity: Severity, cause: Cause | None, spikes: list[Spike], alike: list[Spike]) -> bool:
    """Whether a person has ended this rise. It is a further one once half of its excess has come since."""

    def covers(spike: Spike) -> bool:
        return (spike.ended_us or 0) >= rise.start_us and (spike.severity == "critical" or severity == "warning")

    if rise.scope != "app":
        if not (cause and any(spike.ended_by == "dismissal" and covers(spike) for spike in alike)):
            return False
        return 2 * sum(row.is_dismissed for row in cause.rows) > len(cause.rows)
    span_us = rise.end_us - rise.start_us
    for spike in filter(covers, spikes):
        if spike.seen and spike.ended_us:
            usual_since = rise.usual * max(rise.end_us - spike.ended_us, 0) / span_us
            excess_since = rise.complaints - spike.seen.count(rise.end_us, span_us) - usual_since
            if 2 * excess_since < rise.complaints - rise.usual:
                return True
    return False
