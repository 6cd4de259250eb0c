"""Play one simulated stream twice, in peace and under faults, and count the differences."""

import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from streams.pipeline.replay import scratch_store
from streams.pipeline.transaction import Pipeline
from streams.records import Batch, decode_json, split_votes
from streams.simulator import App, Release, Scenario, simulate
from streams.store import Store, schema, states, statistics
from streams.vote_model import load_model
from tests.product import close_to

DAYS = 18
# About how many records an app makes in that time for each install an hour.
RECORDS_PER_HOURLY_INSTALL = 625


@dataclass
class Report:
    records: int = 0
    predictions: int = 0
    alert_lines: int = 0
    messages_to_people: int = 0
    faults: Counter = field(default_factory=Counter)
    lost: int = 0
    counted_twice: int = 0
    alerts_missing: int = 0
    predictions_missing: int = 0
    tables_that_differ: list = field(default_factory=list)
    seconds_to_resume: list = field(default_factory=list)
    seconds_to_stop: list = field(default_factory=list)

    @property
    def is_clean(self):
        counts = self.lost, self.counted_twice, self.alerts_missing, self.predictions_missing
        return not any(counts) and not self.tables_that_differ


def stream(records, seed):
    """About this many records as (app, is an app event, JSON) in time order. Every third app ships a bad release."""
    count = max(3, records // 200_000)
    rate = records / count / RECORDS_PER_HOURLY_INSTALL

    def releases(number):
        bad = Release("2.0", day=DAYS - 1.5 - number % 15 / 3, install_loss=0.5, complaints_per_day=150)
        return () if number % 3 else (bad,)

    apps = [App(f"simulated.{n}", rate, reviews_per_day=40, releases=releases(n)) for n in range(count)]
    # It ends now, as old alerts page nobody.
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=DAYS)
    frame = simulate(Scenario(tuple(apps), DAYS, start), seed)
    lines = frame.write_ndjson().encode().splitlines()
    return list(zip(frame["app_id"], frame["type"] == "app_event", lines, strict=True))


def contents(store):
    """All that a run leaves behind, apart from what depends on the store's own key."""

    def rows(table, *names):
        return sorted(map(tuple, db.execute(select(*(table.c[name] for name in names) if names else [table]))))

    with store.reading() as db:
        apps = list(statistics.apps(db, statistics.app_ids(db)))
        predictions = states.load_predictions(db, rows(schema.predictions, "app_id", "review_id"))
        return {
            "totals": {app.app_id: app.totals() for app in apps},
            "patterns": {app.app_id: app.events.patterns for app in apps},
            "open alerts": {
                app.app_id: [a.id for a in app.events.alerts.open + app.reviews.alerts.open] for app in apps
            },
            "activity": [row for row in rows(schema.activity) if any(row[3:])],
            "devices": db.scalar(select(func.count()).select_from(schema.devices)),
            "reviews": rows(schema.reviews),
            "predictions": {key: line.to_record() for key, line in predictions.items()},
            "alerts": rows(schema.alerts, "id", "sequence", "status", "severity", "at_us", "title"),
            "alert events": sorted(alert_key(event) for event in db.scalars(select(schema.alert_log.c.event)) if event),
        }


def undisturbed(records):
    predictions, alerts = set(), set()
    with scratch_store() as store:
        pipeline = Pipeline(store, load_model("static", "cpu"))
        for start in range(0, len(records), 100_000):
            lines = [line for _, _, line in records[start : start + 100_000]]
            outcome = pipeline.process(Batch(split_votes(decode_json(lines, range(len(lines)), "peace").records, 0)))
            predictions |= {prediction_key(line.to_record()) for line in outcome.predictions}
            alerts |= {alert_key(line.to_record()) for line in outcome.alerts}
        return contents(store), predictions, alerts


def prediction_key(line):
    return line["app_id"], line["review_id"], line["revision"]


def alert_key(line):
    return line["id"], line["sequence"]


def run(rig, records, faults, seed, on_fault=lambda name: None):
    """Feed the rig a piece of the stream before each fault, so that the fault meets work in flight."""
    chance = random.Random(seed)
    expected, predictions, alerts = undisturbed(records)
    report = rig.report
    report.records, report.predictions, report.alert_lines = len(records), len(predictions), len(alerts)

    # Every kind comes once before any comes again.
    kinds = [kind for _ in range(faults) for kind in chance.sample(rig.faults, len(rig.faults))][:faults]
    for number, fault in enumerate(kinds):
        piece = records[len(records) * number // faults : len(records) * (number + 1) // faults]
        on_fault(fault.__name__)
        with rig.feeding(piece):
            fault(chance)
        report.faults[fault.__name__] += 1
    rig.settle()

    with closing(Store.open(rig.store_url)) as store:
        found = contents(store)
    report.tables_that_differ += [name for name in expected if found[name] != close_to(expected[name])]
    for app_id, totals in expected["totals"].items():
        for name in ("reviews", "installs", "updates", "uninstalls"):
            surplus = found["totals"].get(app_id, {}).get(name, 0) - totals[name]
            report.lost += max(0, -surplus)
            report.counted_twice += max(0, surplus)
    rig.audit(predictions, alerts)
    return report
