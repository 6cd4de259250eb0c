"""Alerts and issues in the terminal."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import structs

from foreshock.terminal import console, say, show_alert
from foreshock.times import moment
from models.alerts.lifecycle import Status
from models.alerts.paging import REASONS, Mutes, Standing, muted_until
from models.issues import Issue
from streams.alerting.triage import NotFound
from streams.clock import now_us
from streams.store import Store, alerts, issues, mutes, statistics


@dataclass(frozen=True)
class Listing:
    store: Store
    limit: int
    as_json: bool

    def alerts(self, app_id: str | None, status: Status | None) -> None:
        with self.store.reading() as db:
            found, muted = alerts.standings(db, app_id, status, self.limit), mutes.active(db, now_us())
        if self.as_json:
            _print_json(found)
        elif found:
            for standing in found:
                show_alert(standing.line)
                say(f"  {standing.line.id}  {_notes(standing, muted)}")
        else:
            say("No alert is firing." if status else "There are no alerts.")

    def alert(self, alert_id: str) -> None:
        with self.store.reading() as db:
            lines, muted = alerts.timeline(db, alert_id), mutes.active(db, now_us())
        if not lines:
            raise NotFound(f"there is no alert {alert_id}")
        if self.as_json:
            _print_json(lines)
        else:
            _print_life(lines, muted)

    def issues(self, app_id: str) -> None:
        with self.store.reading() as db:
            app, found = statistics.find(db, app_id), issues.of_app(db, app_id)[: self.limit]
        if app is None or not app.reviews.reviews:
            raise NotFound(f"the store {self.store.name} has no reviews of {app_id}")
        if self.as_json:
            _print_json(found)
        else:
            _print_issues(app, found)


def _print_life(lines: list[Standing], muted: Mutes) -> None:
    for standing in lines:
        show_alert(standing.line)
        say(f"  {standing.line.reason}; {_notes(standing, muted)}")
    for name, value in structs.asdict(lines[-1].line.evidence).items():
        for item in value if name == "quotes" else [value]:
            if item is not None:
                say(f"{name}: {item}")


def _print_issues(app: statistics.App, found: list[Issue]) -> None:
    complaints = app.complaints()
    usual = f"usually {complaints.usual_per_day or 0:,.1f}"
    if complaints.learning_until_us:
        usual = f"learning until {moment(complaints.learning_until_us):%F}"
    say(f"Complaints in the 24 hours to {_second(app.reviews.clock_us)}: {complaints.last_day:,}, {usual}.")
    say(f"{'ISSUE':<8}{'REVIEWS':>8}{'VOTES':>8}  {'LAST SEEN':<12}TITLE")
    for issue in found:
        mark = " [known]" if issue.is_known else f" [fixed in {issue.fixed_in}]" if issue.fixed_in else ""
        figures = f"{issue.reviews:>8,}{issue.expected_votes:>8,.0f}  {moment(issue.last_seen_us):%F}"
        say(f"{issue.id:<8}{figures}  {issue.title}{mark}")


def _notes(standing: Standing, muted: Mutes) -> str:
    notes = [REASONS[standing.decision]]
    if standing.sent_as:
        notes.append(f"told: {', '.join(standing.destinations) or 'no destination is set'}")
    if issue_id := standing.line.evidence.about.issue_id:
        notes.append(f"issue {issue_id}")
    if standing.related:
        notes.append(f"related to {', '.join(standing.related)}")
    if standing.acknowledged_at_us:
        notes.append(f"acknowledged at {_second(standing.acknowledged_at_us)}")
    if muted_until_us := muted_until(standing.line, muted):
        notes.append(f"muted until {_second(muted_until_us)}")
    return "; ".join(notes)


def _print_json(found: Iterable[Standing | Issue]) -> None:
    for one in found:
        console.out(json.dumps(one.to_record()))


def _second(at_us: int) -> str:
    return f"{moment(at_us):%FT%TZ}"
