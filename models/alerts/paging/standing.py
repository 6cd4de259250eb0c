"""An alert's line together with what people have been told of the alert, and have done about it."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from models.alerts.lifecycle import AlertEvent, Severity
from models.time import rfc3339

Decision = Literal["sent", "related", "acknowledged", "over_budget", "muted", "history", "unwatched", "never_told"]

REASONS: dict[Decision, str] = {
    "sent": "sent",
    "related": "wakes nobody again: a related alert has paged",
    "acknowledged": "wakes nobody: it has been acknowledged",
    "over_budget": "wakes nobody: the day's budget is spent",
    "muted": "held back: it is muted",
    "history": "held back: it was raised on history",
    "unwatched": "not sent: the app is outside the watch list",
    "never_told": "not sent: nobody was told that it fired",
}
#: These are decided again once their cause has passed, if the alert is still firing.
HELD: tuple[Decision, ...] = ("muted", "history")
#: The scope of a mute that covers every alert of an app.
WHOLE_APP = ""
#: The end of each mute, by app and scope.
Mutes = Mapping[tuple[str, str], int]


class Standing(Struct):
    line: AlertEvent
    opened_at_us: int
    decision: Decision = "never_told"
    decided_at_us: int = 0
    #: How this line went to people, and where to. `critical` woke someone; None is not at all.
    sent_as: Severity | None = None
    destinations: tuple[str, ...] = ()
    #: The same over the alert's life so far.
    told_as: Severity | None = None
    told: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    acknowledged_at_us: int | None = None
    #: The outputs for programs that carry this alert's lines, so that any process can add its last one.
    feeds: tuple[str, ...] = ()

    def to_message(self) -> dict[str, Any]:
        """The alert record as people's destinations get it: its severity is that of the decision."""
        return self.line.to_record() | {
            "severity": self.sent_as or self.line.severity,
            "opened_at": rfc3339(self.opened_at_us),
            "decision": self.decision,
            "related": list(self.related),
        }

    def to_record(self) -> dict[str, Any]:
        return self.to_message() | {
            "severity": self.line.severity,
            "decision_reason": REASONS[self.decision],
            "sent_as": self.sent_as,
            "told": list(self.told),
            "acknowledged_at": self.acknowledged_at_us and rfc3339(self.acknowledged_at_us),
        }


def muted_until(line: AlertEvent, mutes: Mutes) -> int:
    """The end of the longest mute that covers a line. 0 without any."""
    return max(mutes.get((line.app_id, scope), 0) for scope in (WHOLE_APP, mute_scope(line)))


def mute_scope(line: AlertEvent) -> str:
    """Muting an alert also covers later ones of its app and kind about the same thing."""
    about = line.evidence.about
    return f"{line.kind} {about.issue_id or about.source or about.app_version or ''}"
