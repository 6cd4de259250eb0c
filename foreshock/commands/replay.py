from pathlib import Path
from typing import Annotated

from typer import Option

from foreshock import options


@options.reads_files
def replay(
    read: options.Reader,
    files: options.Files,
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.", show_default=False)],
    model: options.Model = None,
    device: options.Device = None,
) -> None:
    """Run history through the pipeline in event time."""
    from encoders.errors import ForeshockError
    from foreshock import terminal
    from foreshock.playing import play_with_progress
    from foreshock.settings import load_settings
    from foreshock.web.report import write_report
    from models.votes import load_model
    from streams.files.opening import expand
    from streams.replay import Outputs, scratch_store

    settings = load_settings(model=model, device=device)
    outputs = Outputs(out)
    if clashes := {path.resolve() for path in outputs.paths} & {path.resolve() for path in expand(files)}:
        raise ForeshockError(f"the results would overwrite the input {clashes.pop()}: choose another --out")
    history = read(files)
    vote_model = load_model(settings.model, settings.device)
    try:
        with scratch_store() as store:
            outputs.start()
            summary = play_with_progress(settings.pipeline(store, vote_model), history, outputs.add)
            outputs.finish(store)
            write_report(out / "report.html", store, summary)
    except OSError as error:
        raise ForeshockError(f"cannot write to {out}: {error.strerror}") from None
    summary.show()
    terminal.say(f"Model: {vote_model.description}")
    terminal.say(f"Results are in {out}; start with report.html.")
