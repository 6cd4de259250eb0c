"""Alerts and issues in the terminal."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from foreshock.terminal import console, say, show_alert
from models.alerts import Status
from models.paging import REASONS, Standing, muted_until
from models.time import SECOND_US, rfc3339
from streams.clock import now_us
from streams.store import Store, alerts, issues, mutes, statistics
from streams.triage import NotFound


@dataclass(frozen=True)
class Listing:
    store: Store
    limit: int
    as_json: bool

    def alerts(self, app_id: str | None, status: Status | None) -> None:
        with self.store.reading() as db:
            found, muted = alerts.standings(db, app_id, status, self.limit), mutes.active(db, now_us())
        if self.as_json:
            return _print_json(standing.to_record() for standing in found)
        for standing in found:
            show_alert(standing.line)
            say(f"  {standing.line.id}  {_notes(standing, muted_until(standing.line, muted))}")
        if not found:
            say("No alert is firing." if status else "There are no alerts.")
        return None

    def alert(self, alert_id: str) -> None:
        with self.store.reading() as db:
            lines, muted = alerts.timeline(db, alert_id), mutes.active(db, now_us())
        if not lines:
            raise NotFound(f"there is no alert {alert_id}")
        if self.as_json:
            return _print_json(standing.to_record() for standing in lines)
        for standing in lines:
            show_alert(standing.line)
            say(f"  {standing.line.reason}; {_notes(standing, muted_until(standing.line, muted))}")
        for name, value in lines[-1].line.evidence.items():
            for item in value if name == "quotes" else () if value is None else [value]:
                say(f"{name}: {item}")
        return None

    def issues(self, app_id: str) -> None:
        with self.store.reading() as db:
            app, found = next(statistics.apps(db, [app_id]), None), issues.of_app(db, app_id)[: self.limit]
        if app is None or not app.reviews.reviews:
            raise NotFound(f"the store {self.store.name} has no reviews of {app_id}")
        if self.as_json:
            return _print_json(issue.to_record() for issue in found)
        complaints = app.complaints()
        usual = f"usually {complaints.usual_per_day or 0:,.1f}"
        if complaints.learning_until_us:
            usual = f"learning until {_day(complaints.learning_until_us)}"
        say(f"Complaints in the 24 hours to {_second(app.reviews.clock_us)}: {complaints.last_day:,}, {usual}.")
        say(f"{'ISSUE':<8}{'REVIEWS':>8}{'VOTES':>8}  {'LAST SEEN':<12}TITLE")
        for issue in found:
            mark = " [known]" if issue.is_known else f" [fixed in {issue.fixed_in}]" if issue.fixed_in else ""
            figures = f"{issue.reviews:>8,}{issue.expected_votes:>8,.0f}  {_day(issue.last_seen_us):<12}"
            say(f"{issue.id:<8}{figures}{issue.title}{mark}")
        return None


def _notes(standing: Standing, muted_until_us: int) -> str:
    notes = [REASONS[standing.decision]]
    if standing.sent_as:
        notes.append(f"told: {', '.join(standing.destinations) or 'no destination is set'}")
    if issue_id := standing.line.evidence.get("issue_id"):
        notes.append(f"issue {issue_id}")
    if standing.related:
        notes.append(f"related to {', '.join(standing.related)}")
    if standing.acknowledged_at_us:
        notes.append(f"acknowledged at {_second(standing.acknowledged_at_us)}")
    if muted_until_us:
        notes.append(f"muted until {_second(muted_until_us)}")
    return "; ".join(notes)


def _print_json(records: Iterable[object]) -> None:
    for record in records:
        console.out(json.dumps(record))


def _second(at_us: int) -> str:
    return rfc3339(at_us - at_us % SECOND_US)


def _day(at_us: int) -> str:
    return rfc3339(at_us)[:10]
