import json
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import httpx
import pytest

from tests.product import RunningMonitor, foreshock
from tests.records import APP, at, event, review, write_lines


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    with RunningMonitor(tmp_path_factory.mktemp("embedded")) as running:
        yield running


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda records: json.dumps(records, indent=2),
        lambda records: "\r\n".join(map(json.dumps, records)) + "\r\n",
        lambda records: "\ufeff" + json.dumps(records),
    ],
    ids=["array", "indented", "lines", "bom"],
)
def test_a_post_is_answered_with_what_became_of_each_record(monitor, spell, request):
    good = review(app_id=request.node.name)
    receipt = monitor.http.post("/api/records", content=spell([good, review(rating=7), good])).json()
    assert [receipt[name] for name in ("read", "used", "repeated", "rejected")] == [3, 1, 1, 1]
    assert [(r["position"], json.loads(r["record"])) for r in receipt["rejects"]] == [(2, review(rating=7))]


def test_posts_that_share_a_transaction_each_get_their_own_answer(monitor):
    def post(number):
        own = {"app_id": f"shared.{number}"}
        late = event(at=at(days=-9), **own)
        receipt = monitor.post([review(**own), *[event(**own)] * (1 + number), late, review(**own), {}])
        return receipt["used"], receipt["repeated"], {reject["position"] for reject in receipt["rejects"]}

    with ThreadPoolExecutor(12) as clients:
        assert list(clients.map(post, range(24))) == [(2, n + 1, {n + 3, n + 5}) for n in range(24)]


def test_one_object_is_one_record(monitor):
    assert monitor.http.post("/api/records", content=json.dumps(event(app_id="one"), indent=2)).json()["used"] == 1


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"[{}, ", 400), (b" " * (33 << 20), 413), (b"1\n" * 100_001, 413)],
    ids=["cut", "long", "many"],
)
def test_a_body_that_cannot_be_taken_is_refused_whole(monitor, body, status):
    assert monitor.http.post("/api/records", content=body).status_code == status


def test_metrics_show_rolling_statistics_with_app_ids_as_text(monitor):
    app = 'quoted"app\\\n{x}'
    stream = event(), event(device_id="d2"), event("uninstall", at=at(minutes=5))
    monitor.post([record | {"app_id": app} for record in stream])
    assert monitor.metric("foreshock_app_sd_u_ratio", app=app, window="1h") == 0.5
    assert monitor.metric("foreshock_app_window_events", app=app, window="7d", measure="du") == 1
    assert monitor.get("/api/app", app_id=app)["sd_u"] == 1


@pytest.mark.parametrize("header", [{"origin": "https://example.com"}, {"origin": "null"}, {"host": "example.com"}])
def test_another_site_can_neither_read_nor_write(monitor, header):
    assert monitor.http.get("/api/apps", headers=header).status_code == 403
    assert monitor.http.post("/api/records", json=review(), headers=header).status_code == 403


def test_send_reports_rejects_at_their_place_in_the_file(monitor, tmp_path):
    write_lines(
        tmp_path / "in.jsonl",
        [review("later", posted_at="2999-01-01T00:00:00Z"), review("sent", votes=1, observed_at=at(days=1))],
    )
    output = foreshock(tmp_path, "send", "in.jsonl", "--url", monitor.url).stdout
    assert "2 records read: 1 sent, 1 rejected" in output
    assert "in.jsonl:1: posted_at is more than 24 hours in the future" in output


def test_a_token_guards_everything_and_answered_posts_survive_a_kill(start_monitor):
    token = "a-token-of-some-length"
    first = start_monitor(token=token)
    first.post([review(), event()])
    assert {httpx.get(first.url + path).status_code for path in ("/metrics", "/api/apps")} == {401}
    assert httpx.post(first.url + "/api/records", json=review()).status_code == 401
    first.kill()

    second = start_monitor(token=token)
    assert [(app["app_id"], app["reviews"], app["installs"]) for app in second.get("/api/apps")] == [(APP, 1, 1)]
    second.process.send_signal(signal.SIGTERM)
    assert second.process.wait(timeout=30) == 0


def test_a_monitor_that_is_behind_pushes_back_and_loses_nothing(start_monitor, tmp_path):
    monitor = start_monitor()

    def post(lines):
        return httpx.post(f"{monitor.url}/api/records", content="\n".join(lines), timeout=120)

    with ThreadPoolExecutor(3) as producers:
        # While this holds the store's write lock, nothing becomes durable and no post is answered.
        with closing(sqlite3.connect(tmp_path / "foreshock.db")) as db:
            db.execute("BEGIN IMMEDIATE")
            posts = [producers.submit(post, [json.dumps(event())] * 100_000) for _ in range(3)]
            refused = next(as_completed(posts)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert sorted(answer.result().status_code for answer in posts) == [200, 200, 429]
    assert monitor.metric("foreshock_records_total") == 200_000
