import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from foreshock.cli import app
from foreshock.errors import ForeshockError
from foreshock.ranking import activity
from foreshock.ranking.market import MarketShape, simulate
from foreshock.ranking.model_file import load_model
from models.ranking.metrics import kendall_tau
from models.time import DAY_US, HOUR_US, rfc3339

NOW_US = 20_800 * DAY_US


def cohort(app_id, installs, quick, platform="android", days_ago=5):
    """Installs at one time, the first `quick` of them removed an hour later."""
    return [
        {"app_id": app_id, "device_id": f"{platform}-{days_ago}-{device}", "action": action, "platform": platform}
        | {"at": rfc3339(NOW_US - days_ago * DAY_US + wait_us)}
        for action, devices, wait_us in (("install", installs, 0), ("uninstall", quick, HOUR_US))
        for device in range(devices)
    ]


def rank(events, out, *flags):
    if isinstance(events, list):
        (out / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
        events = out / "events.jsonl"
    result = CliRunner().invoke(app, ["rank", *map(str, (events, "--out", out, *flags))], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output, pl.read_csv(out / "ranking.csv", infer_schema_length=None)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    simulate(MarketShape(apps=400, median_devices=60, cheats=0.04), seed=7).write(folder)
    return folder


@pytest.fixture(scope="module")
def fitted(market):
    flags = "--ratings", market / "ratings.csv", "--learner", "lasso", "--learner", "ridge"
    return rank(market / "events.parquet", market / "out", *flags)


def test_without_ratings_apps_rank_by_shrunk_sd_u(tmp_path):
    hostile = "=$\\x$\x1b[2J[bold]応用"
    events = [
        *cohort("good", 200, 20),
        *cohort("good", 200, 20),
        *cohort("tiny", 5, 0),
        *cohort(hostile, 200, 50),
        # Neither a wave of installs that are too young to judge nor a platform without uninstalls may help.
        *cohort("bad", 200, 80),
        *cohort("bad", 2000, 0, days_ago=0),
        *cohort("bad", 2000, 0, platform="ios"),
        *cohort("iphone", 30, 0, platform="ios"),
        *cohort("mute", 100, 0),
        *cohort("new", 9, 0, days_ago=0),
        {"app_id": "good", "device_id": "d", "action": "launch", "at": "2027-01-01"},
    ]
    output, ranking = rank(events, tmp_path)
    assert ranking["rank", "app_id", "settled_installs", "sd_u", "note"].rows() == [
        (1, "good", 200, 20, None),
        (2, "tiny", 5, 0, None),
        (3, f"'{hostile}", 200, 50, None),
        (4, "bad", 200, 80, None),
        (None, "new", 0, 0, "no settled installs"),
        (None, "iphone", None, None, "no uninstall data"),
        (None, "mute", None, None, "no uninstall data"),
    ]
    assert "220 repeated, 1 rejected" in output
    assert "\x1b" not in output
    assert "launch" in json.loads((tmp_path / "rejected.jsonl").read_text())["reason"]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (cohort("a", 3, 0), "no uninstalls"),
        (cohort("a", 3, 1), "give a longer log"),
        ([{"app_id": "a", "posted_at": "2027-01-01", "rating": 1}], "no app events"),
    ],
)
def test_a_log_that_cannot_rank_says_why(tmp_path, events, message):
    with pytest.raises(ForeshockError, match=message):
        rank(events, tmp_path)


def test_an_input_is_never_overwritten(tmp_path):
    with pytest.raises(ForeshockError, match="choose another --out"):
        rank(cohort("a", 3, 1), tmp_path, "--ratings", tmp_path / "scores.csv")


@pytest.mark.parametrize(
    ("command", "name", "given"), [("rank", "ranking.csv", "."), ("replay", "metrics.txt", "metrics.txt")]
)
def test_nor_is_one_inside_a_folder_or_with_an_unusual_name(tmp_path, command, name, given):
    (tmp_path / name).write_text(text := pl.DataFrame(cohort("a", 3, 1)).write_csv())
    with pytest.raises(ForeshockError, match=f"{name}: choose another --out"):
        CliRunner().invoke(app, [command, str(tmp_path / given), "--out", str(tmp_path)], catch_exceptions=False)
    assert (tmp_path / name).read_text() == text


def test_too_few_ratings_fit_no_model_and_say_so(tmp_path):
    (tmp_path / "ratings.csv").write_text("app_id,likes,dislikes\na,90,10\nelsewhere,1,1")
    output, ranking = rank(
        cohort("a", 9, 1) + cohort("a", 1, 0, days_ago=0), tmp_path, "--ratings", tmp_path / "ratings.csv"
    )
    assert ranking["like_rate", "more_ratings_than_users"].rows() == [(0.9, True)]
    assert "No model was fitted" in output
    assert "without usable events: 1." in output


def test_the_encoding_applies_to_the_ratings_too(tmp_path):
    (tmp_path / "ratings.csv").write_text("app_id,likes,dislikes,category\na,9,1,Météo", encoding="cp1252")
    flags = "--ratings", tmp_path / "ratings.csv", "--encoding", "windows-1252"
    _, ranking = rank(cohort("a", 9, 1) + cohort("a", 1, 0, days_ago=0), tmp_path, *flags)
    assert ranking["category"].to_list() == ["Météo"]


def test_ratings_that_are_all_alike_leave_the_order_to_sd_u(market, tmp_path):
    pl.read_csv(market / "ratings.csv").head(32).select("app_id", likes=9, dislikes=0).write_csv(tmp_path / "same.csv")
    flags = "--ratings", tmp_path / "same.csv", "--features", "unit", "--learner", "lasso", "--tune", "map"
    output, ranking = rank(market / "events.parquet", tmp_path, *flags)
    assert "No pattern predicts these ratings" in output
    assert ranking["sd_u_rate_high"].is_sorted()


def test_the_ranking_recovers_planted_quality_better_than_downloads(market, fitted):
    apps = fitted[1].join(pl.read_csv(market / "truth.csv"), on="app_id")
    ranks, downloads, quality = apps["rank", "installs", "quality"].to_numpy().T
    assert kendall_tau(-ranks, quality) > max(0.4, kendall_tau(downloads, quality) + 0.2)
    assert apps.filter(pl.col("rank") <= 5)["devices"].min() > 20
    held = apps["settled_like_rate"].is_between(apps["predicted_like_rate_low"], apps["predicted_like_rate_high"])
    assert held.mean() > 0.88
    assert apps.filter("cheat")["more_ratings_than_users"].mean() > 0.5


def test_the_experiment_is_reported(market, fitted):
    scores = pl.read_csv(market / "out" / "scores.csv")
    chosen, downloads = scores.filter(role="chosen"), scores.filter(method="downloads")
    assert chosen["tau"].item() > downloads["tau"].item()
    assert scores.filter(role="correction").height == 5
    first = pl.read_csv(market / "out" / "patterns.csv").row(0, named=True)
    assert first["sign"] == (-1 if "U" in first["pattern"] else 1)
    plots = {path.stem for path in (market / "out").glob("*.png")}
    assert plots == {"ranking", "activity", "indicators", "scores", "propensity", "patterns"}


def test_a_saved_model_gives_the_same_like_rates_in_batch_and_live(market, fitted, tmp_path):
    path = market / "out" / "like-rate-model.json"
    _, again = rank(market / "events.parquet", tmp_path, "--like-model", path)
    assert again.equals(fitted[1][again.columns])

    measured = activity.measure(activity.tidy_log([simulate(MarketShape(400, 60, cheats=0.04), seed=7).events]))
    counts = measured.table(np.array([measured.app_ids.index(again["app_id"][50])]))[0]
    sparse = {int(index): int(counts[index]) for index in np.flatnonzero(counts)}
    assert load_model(path).predict(sparse) == pytest.approx(again["predicted_like_rate"][50], abs=1e-4)


def test_counts_do_not_depend_on_where_chunks_are_cut(monkeypatch):
    log = activity.tidy_log(simulate(MarketShape(apps=20), seed=0).events.iter_slices(500))
    whole = activity.measure(log)
    monkeypatch.setattr(activity, "_CHUNK_EVENTS", 101)
    assert (activity.measure(log).counts != whole.counts).nnz == 0
    assert whole.count("D").sum() + whole.count("P").sum() + whole.count("U").sum() == log.events.height
