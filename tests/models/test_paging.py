import pytest
from msgspec.structs import replace

from models.alerts.lifecycle import AlertEvent
from models.alerts.paging import WHOLE_APP, Desk, PagingRules
from models.time import HOUR_US
from tests.alerts import evidence

PRODUCT = {"notes": ("android", "ios")}


def people(app_id, severity):
    return ["pager", "chat"] if severity == "critical" else ["chat"]


def line(name, hour=0, app="android", kind="review_spike", severity="critical", **fields):
    return AlertEvent(name, 0, "firing", severity, app, hour * HOUR_US, "title", evidence(kind, **fields), "reason")


def then(earlier, hour, **changes):
    return replace(earlier, sequence=earlier.sequence + 1, at_us=hour * HOUR_US, **changes)


def decide(lines, route=people, muted=None, **rules):
    desk = Desk(PagingRules(**rules), route, mutes=muted)
    return [desk.decide(one, one.at_us) for one in lines]


def outline(standings):
    return [(standing.decision, *standing.destinations) for standing in standings]


@pytest.mark.parametrize(
    ("second", "is_related"),
    [
        (line("b", 60, kind="quality_drop", app_version="4.2"), True),
        (line("b", 1, kind="quality_drop", app_version="4.3"), False),
        (line("b", 1, kind="quality_drop"), True),
        (line("b", 30, kind="quality_drop"), False),
        (line("b", 1, app="ios", app_version="17.0"), True),
        (line("b", 1, app="another", app_version="4.2"), False),
        (line("b", 1, app_version="4.2"), False),
        (line("b", 1, kind="source_silent"), False),
    ],
)
def test_related_alerts_refer_to_each_other_and_wake_a_person_once(second, is_related):
    a, b = decide([line("a", app_version="4.2"), second], products=PRODUCT)
    if is_related:
        assert (a.related, b.related, outline([b])) == (("b",), ("a",), [("related", "chat")])
        assert (b.to_message()["severity"], b.to_record()["severity"]) == ("warning", "critical")
    else:
        assert (a.related, b.related, outline([b])) == ((), (), [("sent", "pager", "chat")])


def test_another_teams_pager_is_woken_all_the_same():
    found = decide([line("a"), line("b", app="ios")], lambda app, severity: [app, "chat"], products=PRODUCT)
    assert outline(found) == [("sent", "android", "chat"), ("sent", "ios")]


def test_a_further_rise_pages_despite_a_related_page():
    spike = line("b", 1)
    found = decide([line("a", kind="quality_drop"), spike, then(spike, 9, status="resolved"), line("c", 9)])
    assert [standing.sent_as for standing in found] == ["critical", "warning", "warning", "critical"]


def test_a_resolution_goes_to_exactly_those_who_were_told():
    told, untold = line("a", severity="warning"), line("b", 2, kind="quality_drop")
    lines = told, untold, then(told, 3, severity="critical")
    ends = then(lines[2], 4, status="resolved"), then(untold, 4, status="resolved")
    found = decide([*lines, *ends], muted={("android", "quality_drop "): 9 * HOUR_US})
    assert outline(found) == [
        ("sent", "chat"),
        ("muted",),
        ("sent", "pager", "chat"),
        ("sent", "chat", "pager"),
        ("never_told",),
    ]


def test_a_mute_ends():
    found = decide([line("a", 1), line("b", 2)], muted={("android", WHOLE_APP): 2 * HOUR_US})
    assert [standing.decision for standing in found] == ["muted", "sent"]


def test_the_watch_list_takes_patterns():
    found = decide([line("a", app="com.acme.notes"), line("b", app="com.other")], watch=("com.acme.*",))
    assert [standing.decision for standing in found] == ["sent", "unwatched"]


def test_the_budget_turns_pages_into_warnings_then_holds_them_and_returns_after_a_day():
    lines = [line(str(hour), hour, app=f"app{hour}") for hour in (1, 2, 3, 26)]
    assert outline(decide(lines, pages_per_day=1, warnings_per_day=1)) == [
        ("sent", "pager", "chat"),
        ("over_budget", "chat"),
        ("over_budget",),
        ("sent", "pager", "chat"),
    ]
