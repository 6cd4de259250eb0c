"""The same events by replay from each kind of file."""

import gzip

import polars as pl

from benchmarks.speed.table import Row, times


def _write_gzip(events, path):
    path.write_bytes(gzip.compress(events.write_ndjson().encode(), compresslevel=1))


def _write_utf16(events, path):
    path.write_text(events.write_csv(), encoding="utf-16")


_FORMATS = {
    "Parquet": (".parquet", pl.DataFrame.write_parquet),
    "CSV": (".csv", pl.DataFrame.write_csv),
    "CSV in UTF-16": (".csv", _write_utf16),
    "JSON Lines in gzip": (".jsonl.gz", _write_gzip),
    "a JSON array": (".json", pl.DataFrame.write_json),
    "Excel": (".xlsx", pl.DataFrame.write_excel),
}


def measure(bench):
    events = bench.inputs.events(200_000)
    lines = bench.replay(bench.saved(events))
    for name, (suffix, write) in _FORMATS.items():
        write(events, path := bench.path(suffix))
        run = bench.replay(path)
        assert run.totals == lines.totals
        ratio = f"{times(run.cost.seconds / lines.cost.seconds)} its time"
        yield Row(f"{events.height:,} app events from {name}", str(run.cost), f"JSON Lines: {lines.cost}", ratio)
