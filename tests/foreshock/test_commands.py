from importlib.metadata import version

import pytest

from foreshock.errors import ForeshockError
from foreshock.settings import load_settings
from tests.product import foreshock
from tests.records import APP, at, event, read_lines, review, write_lines
from tests.servers import free_port


def test_replay_writes_the_contracts_files(tmp_path):
    records = [review(app_id=None), event("uninstall", at=at(hours=1)), event(), event(), {"rating": "\x1b[2J"}]
    write_lines(tmp_path / "in.jsonl", [*records[:4], review("bad", **records[4])])
    output = foreshock(tmp_path, "replay", "in.jsonl", "--out", "out", "--app", APP).stdout

    assert "5 records read: 3 used, 1 repeated, 1 rejected" in output
    assert "\x1b" not in output
    [prediction] = read_lines(tmp_path / "out/predictions.jsonl")
    fields = {"app_id", "review_id", "revision", "vote_class", "prominent", "p_prominent", "expected_votes", "issue_id"}
    assert fields <= prediction.keys()
    totals = {"reviews": 1, "devices": 1, "installs": 1, "updates": 0, "uninstalls": 1, "sd_u": 1, "du": 1, "ud": 0}
    assert read_lines(tmp_path / "out/apps.jsonl") == [{"app_id": APP, **totals}]
    assert [(r["source"], r["position"]) for r in read_lines(tmp_path / "out/rejected.jsonl")] == [("in.jsonl", 5)]
    assert read_lines(tmp_path / "out/alerts.jsonl") == []
    assert APP in (tmp_path / "out/report.html").read_text()


def test_a_report_holds_no_device_id_and_survives_a_placeholder_date(tmp_path):
    write_lines(tmp_path / "in.jsonl", [review(), review("r2", posted_at="9999-12-31"), event("open", "DEVICE-42")])
    (tmp_path / "metrics.txt").write_text("from another run")
    assert "2 rejected" in foreshock(tmp_path, "replay", "in.jsonl", "--out", ".").stdout
    assert "DEVICE-42" not in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "metrics.txt").exists()


def test_output_in_an_encoding_that_lacks_a_letter(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    write_lines(tmp_path / "in.jsonl", [review(), review("r2", rating="五")])
    assert "\\u4e94" in foreshock(tmp_path, "replay", "in.jsonl", "--out", "out").stdout


def test_a_record_from_the_future_does_not_reach_a_live_store(tmp_path, start_monitor):
    write_lines(tmp_path / "in.jsonl", [review(votes=3), review("r2", posted_at="2871-01-01"), event(at="2871-01-01")])
    assert "1 used, 0 repeated, 2 rejected" in foreshock(tmp_path, "backfill", "in.jsonl").stdout
    monitor = start_monitor()
    assert monitor.post([event()])["used"] == 1
    assert "1 sent, 2 rejected" in foreshock(tmp_path, "send", "in.jsonl", "--url", monitor.url).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replay absent.csv --out out", "cannot read absent.csv"),
        ("replay apps.jsonl --out .", "would overwrite the input"),
        ("replay apps.jsonl --out apps.jsonl/out", "cannot write"),
        ("replay apps.jsonl --out out --model absent", "absent"),
        ("run --port 0 --kafka 127.0.0.1:{closed}", "cannot reach Kafka"),
        ("run --port 0 --store postgresql://me:hunter2@127.0.0.1:{closed}/db", "cannot use the store"),
        ("run --port 0 --store apps.jsonl", "not a database"),
        ("run --port 0 --store :memory:", "must be a SQLite file"),
        ("send apps.jsonl --url http://127.0.0.1:1x", "malformed"),
        ("run --port 0 --host 0.0.0.0", "needs a token"),
        ("send apps.jsonl --kafka 127.0.0.1:{closed}", "cannot reach Kafka"),
        ("send apps.jsonl --url http://127.0.0.1:{closed}", "cannot reach a monitor"),
    ],
)
def test_a_failure_is_one_clear_line(tmp_path, arguments, message):
    write_lines(tmp_path / "apps.jsonl", [review()])
    [line] = foreshock(tmp_path, *arguments.format(closed=free_port()).split(), status=1).stderr.splitlines()
    assert message in line
    assert "hunter2" not in line


def test_the_help_is_whole_and_the_version_is_the_package_s(tmp_path):
    assert "..." not in foreshock(tmp_path, "-h").stdout.partition("Commands:")[2]
    assert foreshock(tmp_path, "--version").stdout == f"foreshock {version('foreshock')}\n"


@pytest.mark.parametrize(
    ("host", "url"), [("192.0.2.7", "http://192.0.2.7:9"), ("::1", "http://[::1]:9"), ("0.0.0.0", "http://localhost:9")]
)
def test_send_finds_the_monitor_where_it_listens(host, url):
    assert load_settings(host=host, port=9).local_url == url


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "foreshock.toml").write_text(
        'port = 1\npartitions = 1\ntopic_prefix = "file"\n'
        "[quality]\nmin_rise = 0.5\n"
        '[apps."com.Example".quality]\nfalse_pages_per_year = 12\n'
    )
    monkeypatch.setenv("FORESHOCK_PORT", "2")
    monkeypatch.setenv("FORESHOCK_PARTITIONS", "2")
    monkeypatch.setenv("FORESHOCK_RETENTION__DEVICE_DAYS", "30")
    settings = load_settings(port=3, host=None)
    assert (settings.port, settings.partitions, settings.topic_prefix, settings.host) == (3, 2, "file", "127.0.0.1")
    assert settings.retention.device_days == 30
    own = settings.apps["com.Example"].quality
    assert (own.min_rise, own.false_pages_per_year, settings.quality.false_pages_per_year) == (0.5, 12, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("port = ", "cannot read foreshock.toml"),
        ("prot = 1", "prot: there is no such setting"),
        ('port = "high"', "bad setting port"),
        ('kafka = "localhost"', "HOST:PORT"),
        ('token = "short"', "bad setting token: give 16 or more"),
        ("[retention]\ndevice_days = 1", "device_days"),
        ("[apps.a.quality]\nmin_raise = 1", "no setting min_raise"),
        ("quality = 1\napps = {a = 2}", "bad setting quality"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "foreshock.toml").write_text(text)
    with pytest.raises(ForeshockError, match=message):
        load_settings()


def test_variables_reach_into_tables_and_only_tables_are_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "foreshock.toml").write_text('Notify = "a://1 b://2"\n[retention]\nreview_days = 61\nalert_days = 3')
    variables = {
        "RETENTION__DEVICE_DAYS": "010",
        "RETENTION": '{"device_days": 9, "alert_days": 9}',
        "DESTINATIONS__OPS__URL": "https://example.com/hidden",
        "DESTINATIONS__OPS__APPS": '["a*"]',
        "KAFKA_SECURITY__USERNAME": "null",
        "KAFKA_SECURITY__PASSWORD": '["hidden"]',
        "TOKEN": "hidden" * 3,
        "PORT": "",
        "UNHEARD_OF": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"FORESHOCK_{name}", value)
    settings = load_settings()
    assert (settings.retention.device_days, settings.retention.alert_days, settings.retention.review_days) == (
        10,
        9,
        61,
    )
    assert (settings.kafka_security.username, settings.kafka_security.password) == ("null", '["hidden"]')
    assert (settings.destinations["ops"].apps, settings.port) == (("a*",), 8750)
    assert [url.get_secret_value() for url in settings.notify] == ["a://1", "b://2"]
    assert "hidden" not in repr(settings)


@pytest.mark.parametrize(
    "name", ["token", "port", "device", "kafka", "retention", "kafka_security.mechanism", "apps.a.quality.min_rise"]
)
def test_an_error_names_the_setting_and_not_its_value(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(f"FORESHOCK_{name.upper().replace('.', '__')}", "hunter2")
    with pytest.raises(ForeshockError, match=f"^bad setting {name}: ") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)
