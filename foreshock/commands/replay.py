from pathlib import Path
from typing import Annotated

from typer import Option

from foreshock import options


@options.reads_files
def replay(
    read: options.FileReader,
    files: options.Files,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.", show_default=False)],
    notify: options.Notify = None,
    openmetrics: Annotated[
        bool, Option("--openmetrics", help="Also write metrics.txt, for promtool to backfill.")
    ] = False,
    model: options.Model = None,
    device: options.Device = None,
) -> None:
    """Run history through the pipeline in event time."""
    from dataclasses import replace

    from foreshock import terminal
    from foreshock.errors import ForeshockError
    from foreshock.replaying import play_with_progress
    from foreshock.settings import load_settings
    from foreshock.web.report import write_report
    from streams.alerting.delivery import deliver_all
    from streams.files.opening import protect_inputs
    from streams.pipeline.replay import Outputs, scratch_store
    from streams.pipeline.transaction import Routes
    from streams.vote_model import load_model

    settings = load_settings(notify=notify or [], model=model, device=device)
    people, routes = [], Routes()
    # Only the flag counts, so that trying settings on history never reaches the live destinations.
    if settings.notify:
        from foreshock.notify import routing

        people = routing.channels(settings.notify, {}, None)
        routes = Routes(people=routing.people(people))
    outputs = Outputs(out)
    protect_inputs(files, outputs.paths)
    like_rates = settings.like_rates()
    history = read(files)
    vote_model = load_model(settings.model, settings.device)
    with scratch_store() as store:
        pipeline = replace(settings.pipeline(store, vote_model), routes=routes)
        try:
            outputs.start()
            summary = play_with_progress(pipeline, history, outputs.add)
            outputs.finish(store)
            write_report(outputs.report, store, summary, model=vote_model, like_rates=like_rates)
            if openmetrics:
                from foreshock.metrics import write_history

                write_history(outputs.metrics, store)
        except OSError as error:
            raise ForeshockError(f"cannot write to {out}: {error.strerror}") from None
        summary.show()
        terminal.say(f"Model: {vote_model.description}")
        terminal.say(f"Results are in {out}; start with report.html.")
        if people:
            terminal.say(f"Delivered {deliver_all(store, people):,} messages.")
