"""App events through Kafka beside two stream processors, and by replay beside parsing alone."""

import json
import time

from benchmarks.speed.processes import peer
from benchmarks.speed.table import Row, race, rate, times

_QUIX = "quixstreams==3.28.1"


def measure(bench):
    events = bench.inputs.events(1_000_000)
    file, cluster, many = bench.saved(events), bench.cluster(), f"{events.height:,} app events"
    replayed, sent = bench.replay(file), bench.send(file, cluster)
    quix = _counted(bench, "quix", cluster, events.height, replayed, needs=_QUIX)

    # Plain Faust would take minutes for them all.
    first, short_cluster = events.head(bench.inputs.scaled(30_000)), bench.cluster()
    bench.send(first_file := bench.saved(first), short_cluster)
    faust = _counted(bench, "plain_faust", short_cluster, first.height, bench.replay(first_file), cluster.partitions)

    on_sqlite, on_postgres = (bench.consume(cluster, store) for store in (bench.sqlite(), bench.postgres()))
    assert on_sqlite.totals == on_postgres.totals == replayed.totals
    ours = events.height / on_sqlite.cost.seconds
    yield race(f"{many} through Kafka, SQLite", ours, "Quix Streams", quix)
    yield race("The same", ours, "plain Faust", faust)
    yield race("The same, PostgreSQL", events.height / on_postgres.cost.seconds, "Quix Streams", quix)
    yield Row(f"`send` of {many} to Kafka", rate(events.height / sent.seconds))

    parsing_s = _parsing_s(file)
    ratio = replayed.cost.seconds / parsing_s
    beside = f"`json.loads`: {parsing_s:.1f} s"
    yield Row(f"{many} by replay", str(replayed.cost), beside, f"{times(ratio)} its time")


def _counted(bench, name, cluster, events, ours, *more, needs=None):
    found = peer(name, cluster.servers[0], cluster.topic("app-events"), events, bench.path(), *more, needs=needs)
    assert found["sd_u"] == ours.total("sd_u") > 0, f"{name} counted {found['sd_u']}, and we {ours.total('sd_u')}"
    return found["per_second"]


def _parsing_s(file):
    started = time.perf_counter()
    with file.open("rb") as lines:
        for line in lines:
            json.loads(line)
    return time.perf_counter() - started
