from typer import Exit

from foreshock import options


def check(kafka: options.Kafka = None, store: options.Store = None) -> None:
    """Test the settings, store, broker and sources, and say what to fix."""
    import asyncio

    from foreshock import terminal
    from foreshock.checkup import run_checks
    from foreshock.settings import load_settings

    results = asyncio.run(run_checks(load_settings(kafka=kafka, store=store)))
    for result in results:
        terminal.say(f"{result.status:<6}{result.subject}: {result.text}")
    if failures := sum(result.status == "FAIL" for result in results):
        terminal.say(f"{failures} to fix.")
        raise Exit(1)
