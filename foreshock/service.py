"""The live monitor: the web server, the sources, the couriers and, with Kafka, the Faust worker, in one event loop."""

import asyncio
import signal
import socket
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from typing import Any

from foreshock import terminal
from foreshock.metrics import Metrics
from foreshock.settings import Settings
from foreshock.web.server import Server, address, build_app
from streams.delivery import Courier
from streams.kafka.cluster import INPUTS, OUTPUTS
from streams.kafka.publishing import OutputTopic, publishing
from streams.live import Monitor
from streams.pipeline import Outcome, Pipeline, Routes
from streams.sources.catalog import build_sources
from streams.sources.polling import Intake, Poller


async def serve(pipeline: Pipeline, settings: Settings, listener: socket.socket) -> None:
    """Run until SIGINT or SIGTERM, or until a part fails."""
    sources = build_sources(settings.sources)
    async with AsyncExitStack() as stack:
        topics: list[OutputTopic] = []
        publisher = None
        if cluster := settings.cluster:
            await cluster.create_topics((*INPUTS, *OUTPUTS))
            publisher = await stack.enter_async_context(publishing(cluster))
            topics = [OutputTopic(publisher, output) for output in OUTPUTS]
            pipeline = replace(pipeline, routes=Routes(*([topic.name] for topic in topics)))
        monitor = stack.enter_context(closing(Monitor(pipeline)))
        couriers = [Courier(pipeline.store, topic) for topic in topics]
        jobs = [monitor.keep_within(settings.retention), *(courier.run() for courier in couriers)]
        jobs += [Poller(source, Intake(monitor, publisher), terminal.show_alert).run() for source in sources]

        worker = None
        if cluster:
            # Faust takes half a second to import, which the embedded monitor need not spend.
            from streams.kafka.worker import Worker

            worker = Worker(cluster, monitor)
            jobs.append(worker.run())
        metrics = Metrics(pipeline.store, couriers, worker.lag if worker else dict)

        def announce(outcome: Outcome, seconds: float) -> None:
            for courier in couriers:
                courier.wake()
            for alert in outcome.alerts:
                terminal.show_alert(alert)

        monitor.listeners += [metrics.observe, announce]
        server = Server(build_app(monitor, metrics, settings.token_text, lambda: worker is None or worker.is_ready))
        terminal.say(f"Listening on {address(listener)}" + (f", in the Kafka group {worker.group}" if worker else ""))
        if sources:
            terminal.say(f"Polling {', '.join(source.name for source in sources)}")
        await _run_beside(server, listener, jobs)


async def _run_beside(server: Server, listener: socket.socket, jobs: Sequence[Coroutine[Any, Any, None]]) -> None:
    def stop(*_: object) -> None:
        server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    tasks = [asyncio.create_task(job) for job in jobs]
    for task in tasks:
        task.add_done_callback(stop)
    try:
        await server.serve([listener])
    finally:
        for task in tasks:
            task.cancel()
        results = await asyncio.gather(*tasks, return_exceptions=True)
    for result in results:
        if isinstance(result, Exception):
            raise result
