"""`foreshock rank`"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from foreshock import options
from models.ranking.options import FeatureSet, Learner, Metric, Recipe, Weighting


@options.reads_files
def rank(
    read: options.FileReader,
    context: Context,
    files: options.Files,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for ranking.csv, the plots and the model.")],
    ratings: Annotated[Path | None, Option(metavar="FILE", help="Likes and dislikes, or stars, by app.")] = None,
    like_model: Annotated[Path | None, Option(metavar="FILE", help="Rank with this saved model, and fit none.")] = None,
    features: Annotated[list[FeatureSet] | None, Option(help="Repeat to compare.  [default: combined]")] = None,
    learner: Annotated[list[Learner] | None, Option(help="Repeat to compare.  [default: all]")] = None,
    weighting: Annotated[Weighting, Option(help="How to weigh the training apps.")] = Recipe.weighting,
    tune: Annotated[Metric, Option(help="What cross-validation maximises.")] = Recipe.tune,
    select: Annotated[bool, Option(help="Keep only features that correlate with the like rate.")] = Recipe.select,
    normalise: Annotated[bool, Option(help="Shrink small apps' rates and clip outliers.")] = Recipe.normalise,
    size_apart: Annotated[bool, Option(help="Keep the effect of an app's size out of its rank.")] = Recipe.size_apart,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Fixes the held-out apps, folds and trees.")] = 0,
) -> None:
    """Rank apps by quality from their installs, updates and uninstalls."""
    from foreshock import terminal
    from foreshock.ranking.activity import tidy_log
    from foreshock.ranking.findings import rank_apps
    from foreshock.ranking.folder import result_paths, write_findings, write_rejects
    from foreshock.ranking.model_file import load_model
    from foreshock.ranking.ratings import read_ratings
    from foreshock.ranking.summary import summarise
    from streams.files.opening import protect_inputs
    from streams.records import Tally, app_events

    protect_inputs([*files, ratings] if ratings else files, result_paths(out))
    rated = read_ratings(ratings, context.params["encoding"]) if ratings else None
    model = load_model(like_model) if like_model else None
    history = read(files)
    write_rejects(history.rejects, out)
    log = tidy_log(map(app_events, history.frames()))
    used = log.events.height + log.silent_events
    terminal.say(str(Tally(used, log.repeated, len(history.rejects))))
    terminal.show_rejects(history.rejects)
    if history.height > used + log.repeated:
        terminal.say("The files also hold reviews or votes, which rank does not read.")
    del history  # Its records would otherwise sit beside the feature tables.

    recipes = [
        Recipe(feature_set, method, weighting, tune, select, normalise, size_apart)
        for feature_set in features or [Recipe.features]
        for method in learner or Learner
    ]
    findings = rank_apps(log, rated, recipes, model, seed)
    written = write_findings(findings, log, out)
    for line in [*summarise(findings).split("\n"), "", f"Results are in {out}: {', '.join(written)}"]:
        terminal.say(line)
