"""Timelines through the pure planner, with destinations that answer at once."""

import pytest

from models.alerts.paging.freshness import Freshness
from models.alerts.paging.policy import PagingPolicy, Route, Routing
from models.alerts.paging.simulation import Simulation
from models.time import DAY_US, HOUR_US, SECOND_US
from tests import alerts
from tests.alerts import CHAT, PAGER

PRODUCT = {"notes": ("android", "ios")}


def fired(name, hour=0, **fields):
    return alerts.fired(name, hour * HOUR_US, **fields)


def then(earlier, hour, **changes):
    return alerts.then(earlier, hour * HOUR_US, **changes)


def play(*events, routes=(PAGER, CHAT), **policy):
    return Simulation(Routing(PagingPolicy(**policy), routes), events, 99 * DAY_US)


def got(simulation, destination):
    own = (sent for sent in simulation.sent if sent.destination == destination)
    return [(sent.at_us // HOUR_US, sent.event.id, sent.sent_as or "resolved") for sent in own]


@pytest.mark.parametrize(
    ("second", "is_related"),
    [
        (fired("b", 60, kind="quality_drop", app_version="4.2"), True),
        (fired("b", 1, kind="quality_drop", app_version="4.3"), False),
        (fired("b", 1, kind="quality_drop"), True),
        (fired("b", 30, kind="quality_drop"), False),
        (fired("b", 1, app="ios", app_version="17.0"), True),
        (fired("b", 1, app="another", app_version="4.2"), False),
        (fired("b", 1, app_version="4.2"), False),
        (fired("b", 1, kind="source_silent"), False),
    ],
)
def test_related_alerts_wake_a_person_once(second, is_related):
    played = play(fired("a", app_version="4.2"), second, products=PRODUCT)
    told = played.sent[-1].message
    expected = ("related", ["a"], "warning", ["a"]) if is_related else ("sent", [], "critical", ["a", "b"])
    assert (told["decision"], told["related"], told["severity"], list(played.first("critical"))) == expected


def test_an_inhibited_alert_pages_when_its_inhibitor_ends():
    spike = fired("spike")
    played = play(spike, fired("drop", 1, kind="quality_drop"), then(spike, 5, status="resolved"))
    assert got(played, "pager") == [(0, "spike", "critical"), (5, "spike", "resolved"), (5, "drop", "critical")]


def test_a_further_rise_takes_over_the_inhibition_of_the_alert_that_it_replaces():
    spike = fired("spike")
    played = play(spike, fired("drop", 1, kind="quality_drop"), then(spike, 50, status="resolved"), fired("more", 50))
    assert list(played.first("critical")) == ["spike", "more"]


def test_another_teams_pager_is_woken_all_the_same():
    routes = Route("android", ("android",)), Route("ios", ("ios",)), CHAT
    played = play(fired("a"), fired("b", 1, app="ios"), routes=routes, products=PRODUCT)
    assert (got(played, "ios"), got(played, "chat")[-1]) == ([(1, "b", "critical")], (1, "b", "warning"))


def test_a_further_rise_pages_despite_a_related_page():
    spike = fired("b", 1)
    played = play(fired("a", kind="quality_drop"), spike, then(spike, 9, status="resolved"), fired("c", 9))
    assert list(played.first("critical")) == ["a", "c"]


def test_a_resolution_goes_only_to_those_who_were_told():
    warning = fired("a", severity="warning")
    played = play(warning, then(warning, 4, status="resolved"))
    assert (got(played, "pager"), got(played, "chat")) == ([], [(0, "a", "warning"), (4, "a", "resolved")])


def test_the_watch_list_takes_patterns():
    played = play(fired("a", app="com.acme.notes"), fired("b", app="com.other"), watch=("com.acme.*",))
    assert (list(played.first("critical")), played.holds) == (["a"], {"b": "unwatched"})


def test_what_is_over_budget_warns_and_then_pages_in_its_turn_when_there_is_room():
    over = fired("over", 4, app="d")
    events = *(fired(app, hour, app=app) for hour, app in enumerate("abc", 1)), over, then(over, 9, status="resolved")
    played = play(*events, pages_per_day=1, warnings_per_day=1)
    assert got(played, "pager") == [(1, "a", "critical"), (25, "b", "critical"), (49, "c", "critical")]
    assert got(played, "chat")[:2] == [(1, "a", "critical"), (2, "b", "warning")]
    assert played.holds["over"] == "over_budget"


@pytest.mark.parametrize("others", [[], [Route("theirs", ("other*",))]], ids=["no destination", "another team's"])
def test_other_apps_do_not_spend_a_destinations_budget(others):
    flood = [fired(f"o{number}", app=f"other{number}") for number in range(20)]
    played = play(*flood, fired("own", 1), routes=(Route("ours", ("android",)), *others))
    assert got(played, "ours") == [(1, "own", "critical")]


def test_a_backlog_is_current_once_it_has_stopped_gaining_on_the_clock():
    now_us, freshness = 100 * DAY_US, Freshness(90 * DAY_US)
    for second, day in enumerate((94, 95, 96)):
        freshness.advance(day * DAY_US, True, at_us := now_us + 5 * second * SECOND_US)
        assert not freshness.is_current(at_us + 5 * SECOND_US)
    # From here on the feed keeps pace, four days behind.
    freshness.advance(96 * DAY_US + 10 * SECOND_US, True, at_us + 10 * SECOND_US)
    assert freshness.is_current(at_us + 10 * SECOND_US)
