"""A Kafka worker whose store holds very many devices."""

import sqlite3
from contextlib import closing

from benchmarks.speed.table import Row, rate
from streams.clock import now_us
from streams.store import Store

# Keys are spread as hashes are, so that the worker's devices fall all over the table.
_FILL = """
WITH RECURSIVE keys(device) AS (SELECT :first UNION ALL SELECT device + :step FROM keys LIMIT :devices)
INSERT INTO devices SELECT device, 'simulated.earlier', :now_us, zeroblob(48) FROM keys
"""


def measure(bench):
    devices, events, store = bench.inputs.scaled(10_000_000), bench.inputs.events(500_000), bench.sqlite()
    Store.open(store).close()
    with closing(sqlite3.connect(store)) as db, db:
        db.execute(_FILL, {"first": -(2**63), "step": 2**64 // devices, "devices": devices, "now_us": now_us()})
    bench.send(bench.saved(events), cluster := bench.cluster())
    cost = bench.consume(cluster, store).cost
    yield Row(
        f"A worker's memory, {devices:,} devices stored",
        f"{cost.peak_bytes / 1e6:,.0f} MB, at {rate(events.height / cost.seconds)}",
    )
