from typing import Annotated

from typer import Exit, Option

from foreshock import options


def check(
    kafka: options.Kafka = None,
    store: options.Store = None,
    notify: options.Notify = None,
    send_test: Annotated[
        bool, Option("--send-test", help="Send each destination a real test alert, and resolve it.")
    ] = False,
) -> None:
    """Test the settings, store, broker, sources and destinations, and say what to fix."""
    import asyncio

    from foreshock import terminal
    from foreshock.checkup import run_checks
    from foreshock.settings import load_settings

    results = asyncio.run(run_checks(load_settings(kafka=kafka, store=store, notify=notify), send_test))
    for result in results:
        terminal.say(f"{result.status:<6}{result.subject}: {result.text}")
    if failures := sum(result.status == "FAIL" for result in results):
        terminal.say(f"{failures} to fix.")
        raise Exit(1)
