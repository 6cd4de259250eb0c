import polars as pl
import pytest

from models.time import DAY_US
from streams.simulator import App, Platform, Release, Scenario, Wave, demo_scenario, ending_at, events_of, simulate
from tests.models.events.driver import Worker

SMALL = Scenario((App("a", 20, reviews_per_day=30, existing_devices=200, releases=(Release("2", 2),)),), days=5)


def test_a_seed_fixes_the_records_and_they_are_in_time_order():
    records = simulate(SMALL, 1)
    assert records.equals(simulate(SMALL, 1))
    assert not records.equals(simulate(SMALL, 2))
    assert records.select(pl.coalesce("at", "posted_at", "observed_at")).to_series().is_sorted()
    assert set(records["type"]) == {"review", "votes", "app_event"}


@pytest.mark.parametrize("apps", [(), (App("a", 0),)])
def test_a_scenario_may_be_empty(apps):
    records = simulate(Scenario(apps, days=1))
    assert (len(records), records.schema) == (0, simulate(SMALL).schema)


def test_a_device_acts_only_while_it_has_the_app():
    steps = simulate(SMALL).filter(type="app_event").with_columns(before=pl.col("action").shift().over("device_id"))
    assert set(steps.drop_nulls("before").select("before", "action").iter_rows()) == {
        ("install", "update"),
        ("install", "uninstall"),
        ("update", "uninstall"),
        ("uninstall", "install"),
    }


def test_volume_and_sd_u_are_as_asked():
    totals = Worker().feed(events_of(simulate(Scenario((App("a", 100, install_loss=0.2),), 14)))).state("a").totals
    assert totals.devices == pytest.approx(100 * 24 * 14, rel=0.08)
    assert totals.sd_u / totals.devices == pytest.approx(0.2, abs=0.015)


def test_a_wave_multiplies_installs_and_a_platform_may_hide_uninstalls():
    scenario = Scenario((App("a", 200, waves=(Wave(1),), platforms=(Platform(reports_uninstalls=False),)),), 2)
    events = events_of(simulate(scenario))
    in_wave = (events["at_us"] >= scenario.start_us + DAY_US).sum()
    assert in_wave / (len(events) - in_wave) == pytest.approx(5, rel=0.3)
    assert set(events["action"]) == {0}


def test_the_demo_ends_with_one_page_for_the_bad_release_and_nothing_for_the_others():
    records = simulate(demo_scenario())
    alerts = Worker().feed(events_of(records)).alerts
    assert len(records) <= 300_000
    assert {(a.app_id, a.evidence.app_version, a.status) for a in alerts} == {("simulated.notes", "4.2", "firing")}
    assert alerts[-1].severity == "critical"

    signed_out = records.filter(pl.col("text").str.contains("(?i)sign(ed|s|ing) (me )?out"))
    assert (len(signed_out) > 50, set(signed_out["app_version"])) == (True, {"4.2"})


def test_records_can_be_moved_to_end_at_any_time():
    records, end_us = simulate(Scenario((App("app", 5, reviews_per_day=20),), days=2)), 2 * 10**15
    times_us, moved_us = (
        each.select(pl.coalesce("at", "posted_at", "observed_at").dt.epoch("us")).to_series()
        for each in (records, ending_at(records, end_us))
    )
    assert (moved_us.max(), (moved_us - times_us).n_unique()) == (end_us, 1)
