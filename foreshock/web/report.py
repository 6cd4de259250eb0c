"""A replay's report: one file that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from foreshock.playing import Summary
from models.time import rfc3339
from streams.store import Store, alerts, statistics

_MAX_ROWS = 500


def write_report(path: Path, store: Store, summary: Summary) -> None:
    template = Environment(loader=PackageLoader("foreshock.web"), autoescape=True).get_template("report.html")
    with store.reading() as db:
        apps = [app.totals() for app in statistics.apps(db, statistics.busiest_app_ids(db, _MAX_ROWS))]
        latest = alerts.latest(db, None, None, _MAX_ROWS)
    path.write_text(template.render(summary=summary, apps=apps, alerts=latest, rfc3339=rfc3339), encoding="utf-8")
