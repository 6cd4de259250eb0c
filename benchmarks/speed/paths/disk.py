"""What a SQLite store takes on disk, indexes included."""

import sqlite3
from contextlib import closing

from benchmarks.speed.table import Row
from models.time import DAY_US

_BYTES = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY tbl_name"


def measure(bench):
    with closing(sqlite3.connect(bench.lived_in)) as db:
        size = dict(db.execute(_BYTES))

        def each(table, rows=None):
            return size[table] / db.execute(f"SELECT count(*) FROM {rows or table}").fetchone()[0]

        app_days = f"(SELECT DISTINCT app_id, slot_us / {DAY_US} FROM activity)"
        yield Row("Disk for a device", f"{each('devices'):,.0f} bytes")
        yield Row("Disk for a review", f"{each('reviews'):,.0f} bytes, and {each('predictions'):,.0f} for a prediction")
        yield Row("Disk for a day of an app's activity", f"{each('activity', app_days):,.0f} bytes")
        for stream, mean, most in db.execute(
            "SELECT stream, avg(length(state)), max(length(state)) FROM app_states GROUP BY stream"
        ):
            yield Row(f"Disk for an app's state of {stream}", f"{mean:,.0f} bytes, and {most:,} for the largest")
