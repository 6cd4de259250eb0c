"""What people can do. The API takes each as JSON, and the page as a form."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from models.time import MINUTE_US
from streams.alerting import triage
from streams.clock import now_us
from streams.store import Store

Minutes = Annotated[int, Field(ge=1, le=366 * 24 * 60, description="How long a mute lasts.")]


class AlertAction(BaseModel, extra="forbid"):
    action: Literal["acknowledge", "unacknowledge", "resolve", "mute", "unmute"]
    minutes: Minutes = 60

    def apply(self, store: Store, alert_id: str) -> None:
        match self.action:
            case "acknowledge":
                triage.acknowledge(store, alert_id, now_us())
            case "unacknowledge":
                triage.unacknowledge(store, alert_id, now_us())
            case "resolve":
                triage.resolve(store, alert_id, now_us())
            case _:
                AppAction(action=self.action, minutes=self.minutes).apply(store, alert_id)


class AppAction(BaseModel, extra="forbid"):
    action: Literal["mute", "unmute"]
    minutes: Minutes = 60

    def apply(self, store: Store, target_id: str) -> None:
        now = now_us()
        triage.mute(store, target_id, now + self.minutes * MINUTE_US if self.action == "mute" else now, now)


class IssueAction(BaseModel, extra="forbid"):
    """`value` is the version for `fixed`, the title for `rename`, and the other issue's id for `merge`."""

    action: Literal["fixed", "known", "watch", "rename", "merge"]
    value: Annotated[str, Field(max_length=200, pattern=r"^\P{Cc}*$")] = ""

    def apply(self, store: Store, app_id: str, issue_id: str) -> None:
        match self.action:
            case "fixed":
                triage.mark_fixed(store, app_id, issue_id, self.value, now_us())
            case "rename":
                triage.rename(store, app_id, issue_id, self.value)
            case "merge":
                triage.merge(store, app_id, issue_id, self.value, now_us())
            case _:
                triage.mark_known(store, app_id, issue_id, now_us(), known=self.action == "known")
