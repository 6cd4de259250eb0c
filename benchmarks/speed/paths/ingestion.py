"""Records by HTTP, into the embedded monitor. Each post is answered once it is durable."""

import asyncio
import time

import aiohttp

from benchmarks.speed.table import Row, rate

_CLIENTS = 32


def measure(bench):
    for kind, records in ("app events", bench.inputs.events(400_000)), ("reviews", bench.inputs.reviews(20_000)):
        singles = bench.inputs.scaled(2_000)
        lines = records.tail(singles).write_ndjson().encode().splitlines()
        bulk = records.head(-singles)
        with bench.monitor(bench.sqlite()) as monitor:
            cost = bench.run("send", bench.saved(bulk), "--url", monitor.url)
            yield Row(f"`send` of {bulk.height:,} {kind} by HTTP", rate(bulk.height / cost.seconds))
            seconds = asyncio.run(_post_each(monitor.url, lines))
            yield Row(f"{kind.capitalize()} by HTTP, one a post, from {_CLIENTS} clients", rate(singles / seconds))


async def _post_each(url, lines):
    waiting = iter(lines)

    async def client():
        for line in waiting:
            async with session.post("/api/records", data=line) as answer:
                assert (await answer.json())["rejected"] == 0

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        started = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(_CLIENTS)))
        return time.perf_counter() - started
