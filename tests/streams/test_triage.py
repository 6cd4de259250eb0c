"""Paging and people's actions, through the pipeline and a real store."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from foreshock.errors import ForeshockError
from models.alerts.lifecycle import AlertEvent
from models.detectors.review_spike import ReviewRules
from models.time import DAY_US, HOUR_US
from streams.alerting import triage
from streams.alerting.notification import LIVE_SINCE
from streams.pipeline.transaction import Pipeline, Routes
from streams.records import Batch, decode_json
from streams.store import alerts, issues, outbox
from tests.alerts import evidence
from tests.complaints import CAMERA, EVERYDAY, LOGIN, START_US, in_time, records, written
from tests.records import APP


class Office:
    """A live pipeline with a pager, a chat and a topic, whose app has ten calm days behind it."""

    def __init__(self, store, model):
        routes = Routes(
            topics={"alerts": "topic"}, people=lambda app, severity: ["pager" if severity == "critical" else "chat"]
        )
        self.pipeline = Pipeline(store, model, routes=routes, review_rules=lambda _: ReviewRules(prominent_per_week=0))
        self.store = store
        self.feed(written(EVERYDAY, 0, 10, 10))

    def feed(self, *streams, late_days=0, **options):
        reviews = in_time(*streams)
        self.now_us = reviews[-1].posted_at_us + late_days * DAY_US
        values = [json.dumps(record).encode() for record in records(reviews)]
        batch = Batch(decode_json(values, range(len(values)), "test").records)
        return self.pipeline.process(batch, self.now_us, **options).alerts

    def burst(self, texts=LOGIN, day=10, version="4.2", **options):
        return self.feed(written(texts, day, 0.1, 200, version=version), **options)

    def got(self, destination):
        with self.store.reading() as db:
            messages = [json.loads(message.payload) for message in outbox.waiting(db, destination, 99)]
        return [(message["id"], message["status"]) for message in messages]

    def read(self, query, *arguments):
        with self.store.reading() as db:
            return query(db, *arguments)


@pytest.fixture
def office(store, model):
    return Office(store, model)


def bare(name, kind="review_spike", severity="critical", sequence=0):
    return AlertEvent(name, sequence, "firing", severity, APP, START_US, "title", evidence(kind), "reason")


@pytest.mark.parametrize("options", [{"history": True}, {"late_days": 30}])
def test_history_reaches_nobody_and_what_still_fires_when_live_is_told_once(office, options):
    page = office.burst(**options)[-1]
    assert office.got("pager") == office.got("chat") == []
    assert office.read(alerts.find, page.id).decision == "history"
    assert office.pipeline.catch_up(page.at_us + 30 * DAY_US) == []
    for day in 10.2, 10.3:
        office.burst(day=day)
    assert office.got("pager") == [(page.id, "firing")]
    assert len(office.got("topic")) == page.sequence + 1


def test_history_is_released_only_by_live_records_and_only_while_it_is_recent(office):
    office.burst(history=True)
    assert office.pipeline.catch_up(office.now_us) == []
    office.feed(written(["Great"], 40, 0.1, 10, rating=5))
    assert office.got("pager") == office.got("chat") == []


def test_a_first_start_on_a_recent_backlog_does_not_page_for_what_is_over(office):
    office.store.settle(LIVE_SINCE, str(START_US + int(12.8 * DAY_US)))
    lines = office.burst(late_days=2.7) + office.feed(written(EVERYDAY, 10.1, 2.7, 10))
    assert (lines[-1].severity, lines[-1].status) == ("critical", "resolved")
    assert office.got("pager") == office.got("chat") == []


def test_an_incident_that_ended_in_history_is_never_told(office):
    lines = office.feed(written(LOGIN, 10, 0.1, 200), written(EVERYDAY, 10, 4, 10), history=True)
    office.feed(written(EVERYDAY, 14, 1, 10))
    assert lines[-1].status == "resolved"
    assert office.got("pager") == office.got("chat") == []


def test_a_muted_alert_is_told_when_the_mute_ends(office):
    until_us = office.now_us + 9 * HOUR_US
    triage.mute(office.store, APP, until_us, office.now_us)
    page = office.burst()[-1]
    assert office.pipeline.catch_up(until_us - 1) == office.got("pager") == []
    for _ in range(2):
        office.pipeline.catch_up(until_us)
    assert office.got("pager") == [(page.id, "firing")]


def test_an_acknowledged_warning_escalates_without_waking(office):
    def save(line):
        with office.store.transaction() as db:
            return office.pipeline.save_alerts(db, [line])[0]

    save(bare("a", severity="warning"))
    triage.acknowledge(office.store, "a", START_US)
    assert save(bare("a", sequence=1)).decision == "acknowledged"
    assert (office.got("pager"), len(office.got("chat"))) == ([], 2)


def test_two_workers_with_related_alerts_wake_a_person_once(office):
    def save(kind):
        with office.store.transaction() as db:
            office.pipeline.save_alerts(db, [bare(kind, kind)])

    with ThreadPoolExecutor(2) as workers:
        list(workers.map(save, ["review_spike", "quality_drop"]))
    assert (len(office.got("pager")), len(office.got("chat"))) == (1, 1)
    assert office.read(alerts.find, "review_spike").related == ("quality_drop",)


def test_a_resolved_alert_ends_everywhere_and_does_not_fire_again(office):
    page = office.burst()[-1]
    triage.resolve(office.store, page.id, office.now_us)
    assert office.got("pager")[-1] == office.got("topic")[-1] == (page.id, "resolved")
    assert office.feed(written(LOGIN, 10.1, 1, 200), written(EVERYDAY, 10.1, 4, 10)) == []
    with pytest.raises(ForeshockError, match="already resolved"):
        triage.resolve(office.store, page.id, office.now_us)


def test_a_known_issue_leaves_the_counts_while_another_problem_pages(office):
    page = office.burst()[-1]
    triage.mark_known(office.store, APP, page.evidence.issue_id, office.now_us)
    assert office.got("pager")[-1] == (page.id, "resolved")
    assert office.feed(written(LOGIN, 10.1, 0.2, 500), written(EVERYDAY, 10.1, 0.2, 10)) == []
    other = office.burst(CAMERA, day=10.3)[-1]
    assert (other.severity, "black" in other.title) == ("critical", True)


def test_only_a_later_version_reopens_a_fixed_issue(office):
    page = office.burst()[-1]
    triage.mark_fixed(office.store, APP, page.evidence.issue_id, "4.9", office.now_us)
    assert office.read(alerts.find, page.id).line.reason == "marked as fixed in 4.9"
    assert office.burst(day=11) == office.burst(day=12, version="") == []
    assert office.feed(written(LOGIN, 13, 2, 1.5, version="4.9")) == []
    [relapse] = office.feed(written(LOGIN, 15, 2, 1.5, version="4.10"))
    assert (relapse.evidence.scope, relapse.evidence.app_version) == ("regression", "4.10")


def test_merged_issues_share_their_complaints_past_and_future_under_the_given_name(office):
    office.feed(written(LOGIN, 10, 2, 1), written(CAMERA, 10, 3, 1))
    source, target = (issue.id for issue in sorted(office.read(issues.of_app, APP), key=lambda i: i.reviews)[:2])
    triage.merge(office.store, APP, source, target, office.now_us)
    triage.rename(office.store, APP, source, "Face unlock")
    page = office.burst(day=14)[-1]
    assert (page.evidence.issue_id, page.title.startswith("Face unlock")) == (target, True)
    assert {issue.id: issue.reviews for issue in office.read(issues.of_app, APP)}[target] == 25
    assert [len(office.read(issues.complaints, APP, name, 99)) for name in (source, target)] == [0, 25]
    with pytest.raises(ForeshockError, match="one issue already"):
        triage.merge(office.store, APP, target, source, office.now_us)
