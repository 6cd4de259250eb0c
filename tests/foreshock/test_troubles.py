"""A monitor that cannot see or report a fault says so on its pages, in a metric, in its log and in `check`."""

import resource
import sys

import pytest

from tests.product import foreshock
from tests.records import review
from tests.servers import receivers, wait_for
from tests.servers.receivers import Receiver

# No alert fires in the tests that have it, so it is never called.
UNUSED = "http://127.0.0.1:9/"


def assert_loud(monitor, kind, summary, count):
    def troubles():
        return [trouble for trouble in monitor.get("/api/health")["troubles"] if trouble["kind"] == kind]

    [trouble] = wait_for(troubles, f"the trouble {kind}")
    assert (trouble["summary"], trouble["count"] >= count, bool(trouble["since"])) == (summary, True, True)
    assert f"Alerts may be missed: {summary}" in monitor.http.get("/").text
    assert "The monitor needs attention" in (page := monitor.http.get("/health").text)
    assert trouble["remedy"].partition("`")[0] in page
    assert monitor.metric("foreshock_troubles", kind=kind) == 1
    wait_for(lambda: summary in monitor.log.read_text(), "the log")


def test_no_destination(tmp_path, start_monitor):
    assert_loud(start_monitor(), "no_destination", "there is no destination", 0)
    assert "alerts reach nobody" in foreshock(tmp_path, "check").stdout


def test_most_records_are_rejected_until_most_are_taken_again(tmp_path, start_monitor):
    monitor = start_monitor(notify=UNUSED)
    monitor.post([review(f"r{number}", rating=9) for number in range(500)])
    assert_loud(monitor, "rejects", "most records are rejected", 500)
    assert "500 of 500" in foreshock(tmp_path, "check", status=1).stdout
    monitor.post([review(f"r{number}", rating=5) for number in range(500)])
    assert "The monitor is working" in monitor.http.get("/health").text


def test_a_dead_source_can_page_and_a_wrong_key_is_loud_until_it_is_mended(tmp_path, start_monitor):
    (tmp_path / "foreshock.toml").write_text('[[sources.folder]]\npath = "missing"\nsilent_severity = "critical"\n')
    with Receiver(receivers.pagerduty) as pagerduty:
        wrong, right = (f"pagerduty+http://{key}@{pagerduty.address}/" for key in ("wrong", "k" * 32))
        monitor = start_monitor(notify=wrong)
        assert_loud(monitor, "destination", "pagerduty is broken", 1)
        assert "pagerduty is broken" in foreshock(tmp_path, "check", notify=wrong, status=1).stdout
        [alert] = monitor.get("/api/alerts")
        assert (alert["decision"], alert["told"], alert["waiting_for"]) == ("waiting", [], ["pagerduty"])
        monitor.process.terminate()
        monitor.process.wait()

        monitor = start_monitor(notify=right)
        wait_for(lambda: monitor.get("/api/alerts")[0]["told"], "the page")
    assert [(event["event_action"], event["payload"]["class"]) for event in pagerduty.accepted] == [
        ("trigger", "source_silent")
    ]
    assert [entry["type"] for entry in monitor.get(f"/api/alerts/{alert['id']}/log")] == [
        "fired",
        "failed",
        "delivered",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process")
def test_a_full_disk_until_there_is_room_again(start_monitor):
    monitor = start_monitor(notify=UNUSED)
    # The log is still under this size, and the database is not.
    resource.prlimit(monitor.process.pid, resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
    assert monitor.http.post("/api/records", json=review()).status_code == 503
    assert monitor.http.get("/readyz").status_code == 503
    assert_loud(monitor, "cannot_write", "the store takes no writes", 1)
    resource.prlimit(monitor.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    monitor.await_ready()


def test_the_heartbeat_comes_only_from_a_monitor_that_can_page(start_monitor):
    with Receiver() as switch:
        url = f"http://{switch.address}/beat"
        troubled = start_monitor(heartbeat_url=url)
        wait_for(lambda: "no destination" in troubled.log.read_text(), "its first round")
        troubled.kill()
        assert switch.tried_at_s == []
        start_monitor(heartbeat_url=url, notify=url)
        wait_for(lambda: switch.tried_at_s, "the heartbeat")
