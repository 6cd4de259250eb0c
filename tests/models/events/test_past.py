"""Events from long before the app's clock: a backfill, or a partition that is read after the others."""

import polars as pl
import pytest

from models.time import DAY_US
from streams.simulator import App, Release, Scenario, events_of, simulate
from tests.models.events.driver import SCHEMA, Worker

APP = "simulated.app"
SCENARIO = Scenario((App(APP, 100, releases=(Release("1.1", day=4), Release("2.0", day=17, install_loss=0.4))),), 18)


@pytest.fixture(scope="module")
def events():
    return events_of(simulate(SCENARIO, seed=3))


def days(events, first, end):
    return events.filter(((pl.col("at_us") - SCENARIO.start_us) / DAY_US).is_between(first, end, closed="left"))


def counts(worker):
    return worker.state(APP).totals, worker.state(APP).patterns


def test_a_backfill_after_the_start_gives_exact_totals_and_a_baseline(events):
    worker = Worker().feed(days(events, 14, 15))
    assert [platform.status for platform in worker.state(APP).quality()] == ["learning"]
    worker.feed(days(events, 0, 14.5), batch_size=5_000, backfill=True)
    [platform] = worker.state(APP).quality()
    assert (platform.status, platform.baselines["sd_u"]) == ("watching", pytest.approx(0.15, abs=0.02))

    assert not worker.feed(days(events, 15, 17)).alerts
    worker.feed(days(events, 17, 18))
    assert [alert.evidence.app_version for alert in worker.alerts if alert.severity == "critical"] == ["2.0"]
    assert (worker.late, counts(worker)) == ([], counts(Worker().feed(events)))


def test_partitions_that_are_read_one_after_another_give_exact_totals(events):
    worker = Worker()
    for partition in range(3):
        worker.feed(events.gather_every(3, partition), batch_size=7_000)
    assert (worker.late, counts(worker)) == ([], counts(Worker().feed(events)))
    assert worker.state(APP).quality()[0].baselines["sd_u"] == pytest.approx(0.15, abs=0.02)


def test_what_cannot_be_counted_exactly_is_refused():
    def updates(*on_days):
        rows = [(APP, 1, 1, SCENARIO.start_us + int(day * DAY_US), "", "") for day in on_days]
        return pl.DataFrame(rows, SCHEMA, orient="row")

    worker = Worker().feed(updates(*range(1_100))).feed(updates(1_100)).feed(updates(1, 1, 800, 800.5))
    assert (worker.late, worker.repeated) == ([1_101, 1_102], 1)
    assert counts(worker) == counts(Worker().feed(updates(*sorted([*range(1_101), 800.5]))))
