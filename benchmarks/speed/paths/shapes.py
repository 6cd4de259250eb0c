"""Replays of input that is far from the usual in its size, or in how it is shared among apps and devices."""

from datetime import UTC, datetime

import polars as pl

from benchmarks.speed.inputs import as_sent
from benchmarks.speed.table import Row, rate, times

_UPDATES = 500


def measure(bench):
    inputs = bench.inputs
    for kind, small, large in (
        ("app events", inputs.events(300_000), inputs.events(3_000_000)),
        ("reviews", inputs.reviews(10_000), inputs.reviews(100_000)),
    ):
        tenth, whole = (bench.replay(bench.saved(records)).cost for records in (small, large))
        ratio = f"{times(whole.seconds / tenth.seconds)} time, {times(whole.peak_bytes / tenth.peak_bytes)} memory"
        yield Row(f"Ten times the size: {large.height:,} {kind}", str(whole), f"{small.height:,}: {tenth}", ratio)

    apps, devices = inputs.scaled(100_000), inputs.scaled(2_000)
    tiny = pl.format("tiny.{}", pl.row_index() % apps)
    for shape, records in {
        "app events of one app": inputs.events(1_000_000, apps=1),
        f"app events of {apps:,} apps": inputs.events(500_000).with_columns(app_id=tiny),
        f"app events of {devices:,} devices, with {_UPDATES} updates each": _long_lived(devices),
        "reviews of one app": inputs.reviews(50_000).with_columns(app_id=pl.lit("huge")),
        f"reviews of {apps:,} apps": inputs.reviews(100_000).with_columns(app_id=tiny),
    }.items():
        cost = bench.replay(bench.saved(records)).cost
        yield Row(f"{records.height:,} {shape}", f"{cost}; {rate(records.height / cost.seconds)}")


def _long_lived(devices):
    """Each device installs, and then takes a new version every day."""
    day, device = pl.int_range(devices * (_UPDATES + 1)) // devices, pl.int_range(devices * (_UPDATES + 1)) % devices
    events = pl.select(
        type=pl.lit("app_event"),
        app_id=pl.lit("simulated.daily"),
        device_id=pl.format("d{}", device),
        action=pl.when(day == 0).then(pl.lit("install")).otherwise(pl.lit("update")),
        at=datetime(2025, 1, 1, tzinfo=UTC) + pl.duration(days=day, seconds=device * 86_400 // devices),
        app_version=pl.format("1.{}", day),
        platform=pl.lit("android"),
    )
    return as_sent(events)
