"""How well `foreshock rank` recovers the quality planted in simulated markets. Every figure is simulated.

python benchmarks/ranking.py               the planted order, and what weighting changes
python benchmarks/ranking.py --features    every feature set with every learner, on one market
python benchmarks/ranking.py --write DIR   a market as files, to try `foreshock rank` on
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from foreshock.ranking.activity import measure, tidy_log
from foreshock.ranking.market import MarketShape, simulate
from foreshock.ranking.ratings import align
from models.ranking.experiment import Experiment, baselines
from models.ranking.metrics import kendall_tau
from models.ranking.options import FeatureSet, Learner, Recipe, Weighting

# The method was developed on seeds 0 to 2, and of these shapes only on the first.
SEEDS = (101, 102, 103)
SHAPES = {
    "ordinary": MarketShape(),
    "hyped": MarketShape(apps=2000, quality_sells=-0.3, cheats=0.06),
    "noisy": MarketShape(apps=2000, churn_noise=0.9, ratings_per_device=0.06),
    "fair": MarketShape(apps=1000, median_devices=120, quality_sells=0.6),
    "meritocratic": MarketShape(apps=2000, quality_sells=0.9),
}


def experiment_of(shape, seed, recipes):
    market = simulate(shape, seed)
    activity = measure(tidy_log([market.events]))
    truth = market.truth.filter(pl.col("app_id").is_in(activity.app_ids))
    return Experiment(activity, align(market.ratings, activity.app_ids), recipes), truth


def figures(shape, seed):
    """Yield (table, row, value)."""
    experiment, truth = experiment_of(shape, seed, [Recipe(learner=learner) for learner in Learner])
    counts, devices = np.vstack(list(experiment.activity.tables())), experiment.activity.count("S")
    model, quality = experiment.model(), truth["quality"].to_numpy()
    planted, rated = (
        "Tau with the planted quality, all apps",
        "Tau with the like rate, held-out apps that pass the test",
    )

    for name, order in baselines(experiment.activity).items():
        yield planted, name, kendall_tau(order, quality)
        yield rated, name, kendall_tau(order[experiment.judged], experiment.ratings.like_rate[experiment.judged])
    observed = np.nan_to_num(experiment.ratings.like_rate, nan=np.nanmean(experiment.ratings.like_rate))
    yield planted, "observed like rate", kendall_tau(observed, quality)

    fits = {"fitted, default options": experiment.chosen}
    for fit in [*experiment.corrections(), *(experiment.fit(Recipe(weighting=each)) for each in Weighting)]:
        fits[str(fit.recipe)] = fit
    for name, fit in fits.items():
        yield planted, name, kendall_tau(fit.model.quality(counts), quality)
        yield rated, name, experiment.score(fit).tau

    misses = np.abs(model.like_rates(counts) - truth["settled_like_rate"].to_numpy())
    cheat, flagged = truth["cheat"].to_numpy(), experiment.ratings.outnumber(devices)
    yield "Checks", "95% intervals that hold the settled like rate", np.mean(misses <= model.margin(devices))
    yield "Checks", "mean half-width of the intervals", model.margin(devices).mean()
    yield "Checks", "cheats with more ratings than users", flagged[cheat].mean()
    yield "Checks", "honest apps with more ratings than users", flagged[~cheat].mean()
    for name, fitted in experiment.trainer.propensities.items():
        yield "Checks", f"calibration error, {name}", fitted.calibration_error
        yield "Checks", f"common support, {name}", fitted.support


def compare_methods():
    rows = [
        (name, seed, *figure) for name, shape in SHAPES.items() for seed in SEEDS for figure in figures(shape, seed)
    ]
    results = pl.DataFrame(rows, ["shape", "seed", "table", "method", "value"], orient="row")
    for (title,), table in results.group_by("table", maintain_order=True):
        spread = table.group_by("shape", "method").agg(pl.col("value").std())["value"].median()
        print(f"\n{title} (mean of {len(SEEDS)} seeds; median standard deviation {spread:.3f})")
        print(table.pivot("shape", index="method", values="value", aggregate_function="mean"))


def compare_features():
    recipes = [Recipe(features, learner) for features in FeatureSet for learner in Learner]
    experiment, _ = experiment_of(SHAPES["ordinary"], SEEDS[0], recipes)
    rows = [
        (str(fit.recipe.features), str(fit.recipe.learner), "{:.2f} / {:.3f}".format(*experiment.score(fit)))
        for fit in experiment.candidates
    ]
    print(f"Tau / MAP with the like rate, on {len(experiment.judged)} held-out apps that pass the test")
    print(pl.DataFrame(rows, ["features", "learner", "score"], orient="row").pivot("learner", index="features"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--features", action="store_true")
    parser.add_argument("--write", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_width_chars=160,
        fmt_str_lengths=80,
        float_precision=2,
    ):
        if arguments.write:
            simulate(SHAPES["ordinary"], SEEDS[0]).write(arguments.write)
        elif arguments.features:
            compare_features()
        else:
            compare_methods()
