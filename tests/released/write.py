"""Have the released code write the fixtures from invented data, and record what it answers about them.

The fixtures are never written again: a later version that cannot open them needs a migration. This script is the record
of how they were made. It needs the `train` extra, Kafka and PostgreSQL, and a checkout of the release:

    PYTHONPATH=RELEASE:$PWD python tests/released/write.py
"""

import csv
import hashlib
import io
import json
import lzma
import random
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from tests import product
from tests.product import RunningMonitor, foreshock, read_topic
from tests.records import read_lines, write_lines
from tests.released.scenario import (
    ADS,
    BANK,
    BATTERY,
    CAMERA,
    EVERYDAY,
    FIXTURES,
    FORGOTTEN_WORDS,
    LOGIN,
    MAPS,
    NOTES,
    PHOTOS,
    PRICE,
    PUZZLE,
    RADIO,
    STREAMED,
    TRANSIT,
    at,
    clock_at,
    complaints,
    event,
    in_time,
    installs,
    prepare,
    restore,
    review,
    time_of,
)
from tests.servers import wait_for
from tests.servers.kafka import running_kafka
from tests.servers.postgres import running_postgres
from tests.servers.receivers import Receiver
from tests.servers.stores import feed_entry, running_stores

COMMIT = "28014c7"
RELEASE = Path(product.__file__).parent.parent
OUTPUTS = "predictions", "alerts", "dead-letters"
FEED = [feed_entry("900000001", at(-4.5), "The widget is blank")]


def pack(name, content):
    data = content if isinstance(content, bytes) else json.dumps(content, indent=1, ensure_ascii=False).encode()
    (FIXTURES / f"{name}.xz").write_bytes(lzma.compress(data, preset=9))


def with_final_votes(reviews, votes_of):
    return [record | {"votes": votes_of(record["text"]), "observed_at": at(-4.5)} for record in reviews]


def story():
    voted = complaints(BANK, EVERYDAY, -70, -36, 60)
    votes = [
        {"type": "votes", "app_id": BANK, "review_id": r["review_id"], "observed_at": at(-4.5), "votes": 150 + n}
        for n, r in enumerate(voted)
    ]
    return in_time(
        *(complaints(app_id, EVERYDAY, -16, -0.2, 64) for app_id in (NOTES, PUZZLE, TRANSIT, PHOTOS, RADIO, MAPS)),
        installs(NOTES, -16, -0.4),
        installs(NOTES, -0.4, -0.03, loss=0.8, version="2.0"),
        [event(NOTES, "loyal", "install", -0.2, "2.0")],
        complaints(NOTES, LOGIN, -0.1, -0.03, 20, app_version="2.0"),
        installs(PUZZLE, -16, -4.4),
        installs(PUZZLE, -4.4, -4.03, loss=0.8, version="2.0"),
        installs(PUZZLE, -4, -0.03, version="2.1"),
        complaints(PUZZLE, CAMERA, -4.1, -4.03, 20, app_version="2.0"),
        voted,
        votes,
        complaints(BANK, LOGIN, -4.2, -4.1, 1),
        complaints(BANK, CAMERA, -0.2, -0.1, 1),
        [review(MAPS, "forgotten", -2, FORGOTTEN_WORDS)],
        [review(MAPS, "camera", -3, CAMERA[0]), review(MAPS, "login", -3.5, LOGIN[0])],
    )


def firing(monitor, app_id, kind="review_spike"):
    return [alert for alert in monitor.get("/api/alerts", app_id=app_id, status="firing") if alert["kind"] == kind]


def raise_warning(monitor, app_id):
    """Return the reviews that it took."""
    burst = complaints(app_id, ADS[:1], -0.19, -0.01, 14)
    for number, record in enumerate(burst, 1):
        monitor.post(record)
        if alerts := firing(monitor, app_id):
            assert alerts[0]["severity"] == "warning"
            return burst[:number]
    raise AssertionError("no warning came")


def sort_out_issues(monitor, act):
    def issue_of(texts):
        issues = monitor.get("/api/issues", app_id=MAPS)
        return next(i["issue_id"] for i in issues if any(quote.startswith(texts) for quote in i["quotes"]))

    act("rename", MAPS, issue_of(ADS), "Adverts, as the team calls them")
    act("merge", MAPS, issue_of(CAMERA), issue_of(BATTERY))
    act("known", MAPS, issue_of(PRICE))
    act("fixed", MAPS, issue_of(LOGIN), "1.1")


def settle(monitor, *destinations):
    for name in destinations:
        wait_for(lambda name=name: not monitor.metric("foreshock_outbox_messages", destination=name), name)


def write_store(folder, kind, url, feed):
    """Return every record that it took, and what the destination `team` was told."""

    def act(*words):
        foreshock(folder, "alerts", *words, store=url)

    def polled(monitor, status):
        wait_for(lambda: [s["status"] for s in monitor.get("/api/health")["sources"]] == status, "the sources")

    records = story()
    earlier = [record for record in records if time_of(record) < at(-4)]
    with Receiver() as team, Receiver() as on_call:
        prepare(folder, team, on_call, feed)
        (folder / "exports").rename(folder / "away")
        with clock_at(-4), RunningMonitor(folder, store=url, model="static") as monitor:
            polled(monitor, ["working", "failing", "failing"])
            monitor.post(earlier)
            settle(monitor, "team", "on-call")

        (folder / "away").rename(folder / "exports")
        with clock_at(-0.01), RunningMonitor(folder, store=url) as monitor:
            polled(monitor, ["working", "working", "failing"])
            settle(monitor, "team", "on-call")
            on_call.judge = lambda receiver, body: (503, "", {})
            monitor.post(records[len(earlier) :])
            monitor.post([review(MAPS, "no-stars", -1, ADS[0], rating=0), event(NOTES, "late", "install", -9)])
            records += raise_warning(monitor, TRANSIT) + raise_warning(monitor, PHOTOS)
            act("ack", firing(monitor, TRANSIT)[0]["id"])
            act("mute", firing(monitor, PHOTOS)[0]["id"], "9999d")
            act("mute", RADIO, "9999d")
            sort_out_issues(monitor, act)
            foreshock(folder, "forget", MAPS, "--review", "forgotten", "--yes", store=url)
            settle(monitor, "team")

        # The records are dated long ago, and the broker must not delete them for that.
        with clock_at(-0.005), running_kafka(True, lambda usual: usual | {"log.retention.ms": -1}) as broker:
            settings = {"store": url, "kafka": broker.address, "topic_prefix": f"released-{kind}", "partitions": 1}
            streamed = in_time(complaints(STREAMED, ADS, -1, -0.5, 3), installs(STREAMED, -1, 0, loss=0, per_day=5))
            foreshock(folder, "send", write_lines(folder / "streamed.jsonl", streamed), **settings)
            with RunningMonitor(folder, **settings) as worker:
                wait_for(lambda: worker.metric("foreshock_records_total", outcome="used") == 8, "the topics' records")
                settle(worker, "kafka:predictions")
                broker.stop()
                unpublished = complaints(RADIO, CAMERA, -0.1, -0.02, 12)
                worker.post([*unpublished, review(RADIO, "six-stars", -0.02, ADS[0], rating=6)])
        return records + streamed + unpublished, team.accepted


def ask(monitor):
    """Each answer of the API that comes from the store, by its path."""
    paths = ["/api/alerts", "/api/apps", "/api/rejects"]
    paths += [f"/api/alerts/{alert['id']}" for alert in monitor.get("/api/alerts")]
    for app_id in (app["app_id"] for app in monitor.get("/api/apps")):
        paths += [f"/api/{name}?app_id={app_id}" for name in ("app", "issues", "queue", "trends")]
        for issue in monitor.get("/api/issues", app_id=app_id):
            paths.append("/api/issue?" + urlencode({"app_id": app_id, "issue_id": issue["issue_id"], "limit": 500}))
    return {path: monitor.http.get(path).raise_for_status().json() for path in paths}


def read_back(folder, url, feed):
    """What the release makes of a copy of the fixture."""
    restore(url)
    with Receiver() as team, Receiver() as on_call, clock_at(0.01):
        prepare(folder, team, on_call, feed)
        with RunningMonitor(folder, store=url, like_model=FIXTURES / "like-rate-model.json") as monitor:
            answers = ask(monitor)
            settle(monitor, "on-call")
            monitor.post(review(BANK, "next", 0, BATTERY[0]))
            queue = monitor.get("/api/queue", app_id=BANK)["complaints"]
    [predicted] = [queued for queued in queue if queued["complaint"]["review_id"] == "next"]
    return {"answers": answers, "waiting_for_on_call": on_call.accepted, "next_prediction": predicted}


def publish(folder, kind, url, feed):
    """What the release sends to the output topics from a copy of the fixture."""
    restore(url)
    with Receiver() as team, Receiver() as on_call, running_kafka(local=True) as broker:
        prepare(folder, team, on_call, feed)
        with RunningMonitor(folder, store=url, kafka=broker.address, topic_prefix=kind, partitions=1) as worker:
            settle(worker, *(f"kafka:{name}" for name in OUTPUTS))
        options = {"bootstrap_servers": broker.address}
        cluster = SimpleNamespace(client_options=options, partitions=1, topic=lambda name: f"{kind}.{name}")
        return {name: read_topic(cluster, name) for name in OUTPUTS}


def write_stores(new_folder):
    with running_postgres(local=True) as postgres, running_stores(new_folder()) as feed:
        feed.feed = FEED
        for kind in "sqlite", "postgres":
            new_url = postgres.new_database if kind == "postgres" else lambda: str(new_folder() / "store.db")
            url = new_url()
            records, told = write_store(new_folder(), kind, url, feed)
            if kind == "sqlite":
                with closing(sqlite3.connect(url)) as db:
                    # One file, without the log or free pages.
                    db.execute("VACUUM INTO ?", [f"{url}.whole"])
                pack("sqlite.db", Path(f"{url}.whole").read_bytes())
            else:
                command = postgres.programs / "pg_dump", "--no-owner", "--rows-per-insert=1000", url
                lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines(keepends=True)
                # Without psql's own commands, any client can restore it.
                pack("postgres.sql", b"".join(line for line in lines if not line.startswith(b"\\")))
            sent = {"told_to_team": told, "waiting_for_kafka": publish(new_folder(), kind, new_url(), feed)}
            pack(f"{kind}.json", read_back(new_folder(), new_url(), feed) | sent)
        pack("records.json", records)


def shrink_starter(folder, texts):
    """The static starter with only its 300 first tokens and those of the texts, as `train` copies its 8 MB."""
    shutil.copytree(RELEASE / "models/votes/starters/static", folder)
    tokenizer = Tokenizer.from_file(str(folder / "vocabulary.json"))
    kept = sorted({*range(300), *(token for text in texts for token in tokenizer.encode(text).ids)})
    vocabulary = json.loads(tokenizer.to_str())
    vocabulary["model"]["vocab"] = [vocabulary["model"]["vocab"][token] for token in kept]
    (folder / "vocabulary.json").write_text(json.dumps(vocabulary))
    tokens = folder / "tokens.safetensors"
    save_file({name: rows[kept] for name, rows in load_file(tokens).items()}, tokens)
    manifest = json.loads((folder / "model.json").read_text())
    manifest["files"] = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in manifest["files"]}
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def write_vote_model(folder):
    votes = {ADS: 0, PRICE: 3, BATTERY: 12, CAMERA: 50, LOGIN: 150}
    subjects = EVERYDAY + CAMERA + LOGIN
    history = with_final_votes(
        in_time(*(complaints(app_id, subjects, -120, -40, 200) for app_id in (NOTES, MAPS))),
        lambda text: next(count for texts, count in votes.items() if text.startswith(texts)),
    )
    start = shrink_starter(folder / "start", [record["text"] for record in history])
    history_file = write_lines(folder / "history.jsonl", history)
    foreshock(folder, "train", history_file, "--model", start, "--out", "model", device="cpu")
    # The only edit: this label names the scratch folder.
    manifest = folder / "model/model.json"
    manifest.write_text(manifest.read_text().replace(str(start.resolve()), "a small vocabulary"))
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for path in sorted((folder / "model").iterdir()):
            member = tarfile.TarInfo(path.name)
            member.size = path.stat().st_size
            tar.addfile(member, io.BytesIO(path.read_bytes()))
    pack("vote-model.tar", archive.getvalue())

    records = in_time(history[:100], complaints(NOTES, subjects, -3, 0, 30))
    foreshock(folder, "replay", write_lines(folder / "in.jsonl", records), "--model", "model", "--out", "out")
    pack("vote-model.json", {"records": records, "predictions": read_lines(folder / "out/predictions.jsonl")})


def market(first, apps):
    """Events and ratings of apps that are liked the less, the more of their installs they lose."""
    rng, events, ratings = random.Random(first), [], ["app_id,likes,dislikes"]
    for app_id in (f"simulated.app{number}" for number in range(first, first + apps)):
        loss = rng.uniform(0.05, 0.6)
        events += installs(app_id, -10, 0, loss=loss, per_day=rng.randint(5, 12))
        ratings.append(f"{app_id},{round(200 * (1 - loss))},{round(200 * loss)}")
    return in_time(events), "\n".join(ratings)


def write_like_model(folder):
    events, ratings = market(0, 150)
    (folder / "ratings.csv").write_text(ratings)
    foreshock(folder, "rank", write_lines(folder / "fit.jsonl", events), "--ratings", "ratings.csv", "--out", "fit")
    model = shutil.copy(folder / "fit/like-rate-model.json", FIXTURES)

    events, _ = market(150, 12)
    foreshock(folder, "rank", write_lines(folder / "in.jsonl", events), "--like-model", model, "--out", "out")
    with (folder / "out/ranking.csv").open(newline="") as file:
        pack("ranking.json", {"records": events, "ranking": list(csv.DictReader(file))})


def main():
    version = subprocess.check_output(["git", "describe", "--always", "--dirty", "--abbrev=7"], cwd=RELEASE, text=True)
    assert version.strip() == COMMIT, f"put a clean checkout of {COMMIT} first on PYTHONPATH"
    FIXTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:

        def new_folder():
            return Path(tempfile.mkdtemp(dir=scratch))

        write_vote_model(new_folder())
        write_like_model(new_folder())
        write_stores(new_folder)


if __name__ == "__main__":
    main()
