import json
import re
from datetime import datetime
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse_history
from prometheus_client.parser import text_string_to_metric_families as parse

from foreshock.metrics import Metrics, catalogue
from foreshock.replayed_paging import ReplayedPaging
from foreshock.replaying import Summary
from foreshock.watchdog import Watchdog
from foreshock.web.report import write_report
from models.alerts.paging.policy import PagingPolicy
from streams.pipeline.live import Monitor
from streams.pipeline.transaction import Pipeline
from tests.foreshock.web.story import NOTES, ODD, TOKEN
from tests.records import event, review
from tests.servers import wait_for
from tests.servers.prometheus import promtool, running_prometheus

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"
VARIABLES = {"$app": ".+", "$window": "24h", "$__rate_interval": "1m"}


def panel_queries(*names):
    for name in names:
        for panel in json.loads((DEPLOY / f"grafana/dashboards/{name}.json").read_text())["panels"]:
            for target in panel["targets"]:
                yield panel["title"], re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], target["expr"])


def test_the_rules_pass_their_own_tests():
    promtool("test", "rules", DEPLOY / "prometheus/rules.test.yml")
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")


def test_rules_dashboards_and_docs_name_the_catalogue_s_metrics():
    def named_in(*paths):
        return {name for path in paths for name in re.findall(r"\bforeshock_\w+?(?=_bucket|\b)", path.read_text())}

    defined = {metric.name for metric in catalogue.ALL}
    assert named_in(DEPLOY / "prometheus/rules.yml", *DEPLOY.glob("grafana/dashboards/*")) <= defined
    assert named_in(ROOT / "docs/metrics.md") == defined


def test_metrics_follow_the_conventions_and_no_answer_holds_a_secret(live):
    promtool("check", "metrics", input=live.http.get("/metrics").text)
    for path in "/metrics", "/health", "/api/health":
        assert "webhook" in (text := live.http.get(path).text)
        assert not re.search(f"s3cret|{TOKEN}", text)


def test_every_panel_has_data_and_a_second_worker_doubles_nothing(next_day, tmp_path):
    # Two targets that are one process stand for two workers on one store.
    targets = [{"targets": [next_day.url.removeprefix("http://")], "labels": {"instance": name}} for name in "ab"]
    job = {"job_name": "foreshock", "authorization": {"credentials": TOKEN}, "static_configs": targets}
    config = {"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}
    with running_prometheus(tmp_path, config) as query:
        wait_for(lambda: len(query("count_over_time(foreshock_healthy[1m]) > 1")) == 2, "two scrapes of each")
        assert [title for title, expression in panel_queries("apps", "pipeline") if not query(expression)] == []
        (critical,) = query(dict(panel_queries("apps"))["Critical alerts"])
    assert float(critical["value"][1]) == next_day.metric("foreshock_alerts_firing", severity="critical") > 0
    assert (
        next_day.metric("foreshock_app_like_ratio", app=ODD) == next_day.get("/api/app", app_id=ODD)["like_rate"] == 0.7
    )


def test_a_replay_s_history_ends_where_the_live_metrics_stand(next_day, replayed):
    history = [sample for family in parse_history((replayed / "metrics.txt").read_text()) for sample in family.samples]
    last = {(s.name, frozenset(s.labels.items() - {("job", "replay")})): s.value for s in history}
    samples = (sample for family in parse(next_day.http.get("/metrics").text) for sample in family.samples)
    now = {(s.name, frozenset(s.labels.items())): s.value for s in samples}
    # A window of an hour can differ by the five minutes in which the app's clock stands.
    compared = [key for key in last if ("app", NOTES) in key[1] and ("window", "1h") not in key[1]]
    assert len(compared) > 30
    assert {key: last[key] for key in compared} == pytest.approx({key: now[key] for key in compared}, rel=0.03)


def test_promtool_backfills_a_replay_and_the_dashboard_shows_it(replayed, tmp_path):
    create = "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h"
    promtool(*create, replayed / "metrics.txt", tmp_path / "data")
    between_samples = datetime.fromisoformat("2026-11-12T22:30Z").timestamp()
    with running_prometheus(tmp_path, {}) as query:
        shown = {title: found for title, q in panel_queries("apps") if (found := query(q, time=between_samples))}
    assert len(shown) == 7
    assert {(s["metric"]["app"], s["metric"]["platform"]) for s in shown["SD-U in $window"]} == {
        (NOTES, "android"),
        (ODD, "<img src=x>"),
    }


def test_metrics_and_the_report_do_not_grow_with_the_apps(serve, sqlite_store, tmp_path):
    http, sizes = serve(sqlite_store), []
    for first in 1000, 2000:
        app_ids = [f"app{number}" for number in range(first, first + 250)]
        http.post("/api/records", json=[make(app_id=app_id) for app_id in app_ids for make in (review, event)])
        write_report(tmp_path / "report.html", sqlite_store, Summary(), ReplayedPaging(Summary(), PagingPolicy()))
        series = sum(line.startswith("foreshock_") for line in http.get("/metrics").text.splitlines())
        sizes.append((series, (tmp_path / "report.html").stat().st_size))
    assert sizes[0] == sizes[1]


def test_a_partition_that_has_moved_leaves_no_series(sqlite_store, model):
    lag = {("reviews", 0): 5, ("reviews", 1): 7}
    value = Metrics(Watchdog(Monitor(Pipeline(sqlite_store, model))), lag=lambda: lag).registry.get_sample_value
    assert value("foreshock_lag_records", {"topic": "reviews", "partition": "1"}) == 7
    del lag["reviews", 1]
    assert value("foreshock_lag_records", {"topic": "reviews", "partition": "1"}) is None
