"""Memory and disk over a simulated year. Run from the project's root: python -m benchmarks.soak"""

import argparse
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from streams.simulator import App, Release, Scenario, simulate
from tests.product import RunningMonitor

DAYS, MONTH_DAYS = 360, 30
# Shorter than the defaults, so that a year is long enough to show them at work.
RETENTION = {f"retention__{name}_days": 90 for name in ("device", "activity", "review", "review_id")}


def year(installs_per_hour, seed):
    releases = tuple(Release(f"1.{n}", day=21 * n, rollout_days=2) for n in range(1, DAYS // 21))
    apps = [
        App(f"simulated.{n}", installs_per_hour / 2**n, 80 / 2**n, releases=releases, mean_lifetime_days=20)
        for n in range(4)
    ]
    start = datetime(2025, 1, 6, tzinfo=UTC)
    records = simulate(Scenario(tuple(apps), DAYS, start), seed)
    return records.with_columns(day=(pl.coalesce("at", "posted_at", "observed_at") - start).dt.total_days())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--installs-per-hour", type=float, default=60, help="of the largest of four apps")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    records, sent = year(args.installs_per_hour, args.seed), 0
    print("month  records  memory MB  disk MB")
    with tempfile.TemporaryDirectory() as name, RunningMonitor(Path(name), **RETENTION) as monitor:
        for (day,), rows in records.filter(pl.col("day") < DAYS).group_by("day", maintain_order=True):
            monitor.http.post("/api/records", content=rows.drop("day").write_ndjson()).raise_for_status()
            sent += rows.height
            if (day + 1) % MONTH_DAYS == 0:
                memory_mb = monitor.metric("process_resident_memory_bytes") / 1e6
                disk_mb = sum(path.stat().st_size for path in Path(name).glob("foreshock.db*")) / 1e6
                print(f"{(day + 1) // MONTH_DAYS:5} {sent:8} {memory_mb:10.0f} {disk_mb:8.1f}", flush=True)


if __name__ == "__main__":
    main()
