"""The findings as pictures."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter
from polars import col

from foreshock.ranking.activity import IS_UNINSTALL
from foreshock.ranking.findings import Findings
from foreshock.ranking.summary import basis, label
from models.ranking.apps import SIGNIFICANCE
from models.time import DAY_US, HOUR_US

_BLUE, _ORANGE, _GREY = "#1f6fb2", "#d9690f", "#9aa3ab"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # An app's name may hold dollar signs.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
    "figure.titleweight": "bold",
    "legend.frameon": False,
    "savefig.dpi": 120,
}
_ROWS = 15
_BINS = 10
# The paper draws its indicators for apps with at least this many ratings.
_LEAST_RATINGS = 5


def draw(findings: Findings, events: pl.DataFrame, folder: Path) -> list[str]:
    """Save each figure that the findings allow, and return the files' names."""
    names = []
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # A letter that the font lacks shows as a box. The tables have the whole name.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name, figure in _figures(findings, events):
            figure.savefig(folder / name)
            names.append(name)
    return names


def _figures(findings: Findings, events: pl.DataFrame) -> Iterator[tuple[str, Figure]]:
    yield "ranking.png", _ranking(findings)
    yield "activity.png", _activity(events)
    if "ratings" in findings.ranking:
        rated = findings.ranking.filter(col("ratings") >= _LEAST_RATINGS).drop_nulls("sd_u_rate")
        if rated.height >= 2 * _BINS:
            yield "indicators.png", _indicators(rated)
    if not findings.scores.is_empty():
        yield "scores.png", _scores(findings.scores)
        yield "propensity.png", _propensity(findings)
    if not findings.patterns.is_empty():
        yield "patterns.png", _patterns(findings.patterns.head(_ROWS))


def _panels(title: str, count: int, size: tuple[float, float], share_y: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(size)
    figure.suptitle(title, x=0.01, ha="left")
    return figure, list(figure.subplots(1, count, sharey=share_y, squeeze=False)[0])


def _log_scale(axes: Axes, sides: str) -> None:
    """With plain numbers, because the usual powers of ten are drawn as mathematics."""
    for side in sides:
        axes.set(**{f"{side}scale": "log"})
        axis = axes.xaxis if side == "x" else axes.yaxis
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter(NullFormatter())


def _ranking(findings: Findings) -> Figure:
    ranked = findings.ranking.drop_nulls("rank")
    best, worst = ranked.head(_ROWS), ranked.slice(_ROWS).tail(_ROWS)
    shown = pl.concat([best, worst])
    figure, (axes,) = _panels(f"The best and worst of {ranked.height:,} apps", 1, (10, 1.5 + 0.25 * shown.height))
    rows = np.arange(shown.height) + (np.arange(shown.height) >= _ROWS) * (shown.height < ranked.height)
    colours = [_BLUE] * best.height + [_ORANGE] * worst.height
    axes.hlines(rows, shown["score_low"], shown["score_high"], colours, alpha=0.35, linewidth=4)
    axes.scatter(shown["score"], rows, color=colours, clip_on=False)
    axes.set_yticks(rows, [f"{label(app_id)}  #{rank:,}" for rank, app_id in shown["rank", "app_id"].iter_rows()])
    axes.set(ylim=(rows[-1] + 1, -1), xlabel=f"Score: {basis(findings)}, with its 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)
    return figure


def _activity(events: pl.DataFrame) -> Figure:
    figure, (users, apps, hours, waits) = _panels("How people manage their apps", 4, (15, 3.9))
    pairs = events.select("app_id", "device_id").unique()
    for axes, key, title in ((users, "app_id", "Devices per app"), (apps, "device_id", "Apps per device")):
        sizes, times = np.unique(pairs.group_by(key).len()["len"], return_counts=True)
        axes.plot(sizes, times[::-1].cumsum()[::-1], ".", color=_BLUE)
        axes.set(title=title, xlabel=title.split()[0], ylabel=f"{title.split()[-1].title()}s with at least as many")
        _log_scale(axes, "xy")

    for rows, colour, name in ((~IS_UNINSTALL, _BLUE, "Installs and updates"), (IS_UNINSTALL, _ORANGE, "Uninstalls")):
        times = np.bincount(events.select(col("at_us").filter(rows) % DAY_US // HOUR_US).to_series(), minlength=24)
        hours.stairs(times / max(times.sum(), 1), range(25), baseline=None, color=colour, label=name, linewidth=2)
    hours.set(title="Time of day", xlabel="Hour (UTC)", xticks=range(0, 25, 6), ylim=0)
    hours.yaxis.set_major_formatter(PercentFormatter(1, 0))
    hours.legend()

    gaps_us = events.sort("device_id", "at_us").select(
        col("at_us").diff().filter(col("device_id") == col("device_id").shift())
    )
    times, edges = np.histogram(gaps_us.to_series() / DAY_US, 7 * 24, (0, 7))
    waits.stairs(times, edges, fill=True, color=_BLUE)
    waits.set(title="Wait between a device's actions", xlabel="Days", ylabel="Waits, in bins of an hour")
    if times.any():
        _log_scale(waits, "y")
    return figure


def _indicators(rated: pl.DataFrame) -> Figure:
    indicators = {
        "Downloads": col("installs") + 1,
        "Users": col("devices"),
        "D/U ratio": (col("installs") + 1) / (col("uninstalls") + 1),
        "Reinstalls (UD) per user": col("reinstalls") / col("devices"),
        "SD-U rate": col("sd_u_rate"),
    }
    title = f"Like rate by indicator: {rated.height:,} apps with {_LEAST_RATINGS} ratings or more, in equal bins"
    figure, panels = _panels(title, len(indicators), (15, 3.9), share_y=True)
    for axes, (name, value) in zip(panels, indicators.items(), strict=True):
        bins = (
            rated.group_by(bin=(value.rank() - 1) * _BINS // rated.height)
            .agg(x=value.median(), y=col("like_rate").mean(), margin=1.96 * col("like_rate").std() / pl.len().sqrt())
            .sort("x")
        )
        axes.errorbar(bins["x"], bins["y"], bins["margin"], fmt="o-", color=_BLUE, ecolor=_GREY)
        axes.set_xlabel(name)
    for axes in panels[:2]:
        _log_scale(axes, "x")
    panels[0].set_ylabel("Mean like rate, with its 95% interval")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


def _scores(scores: pl.DataFrame) -> Figure:
    title = "Agreement with the like rates of held-out apps (blue: chosen model, orange: baselines)"
    figure, panels = _panels(title, 2, (12, 1.3 + 0.3 * scores.height), share_y=True)
    colours = [{"chosen": _BLUE, "baseline": _ORANGE}.get(role, _GREY) for role in scores["role"]]
    for axes, metric, name in zip(panels, ("tau", "map"), ("Kendall's tau", "Mean average precision"), strict=True):
        axes.bar_label(axes.barh(range(scores.height), scores[metric], color=colours), fmt="%.3f", padding=3)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_title(name)
        axes.margins(x=0.22)
    panels[1].set_xticks(np.linspace(0, 1, 6))
    panels[0].set_yticks(range(scores.height), scores["method"])
    panels[0].invert_yaxis()
    return figure


def _patterns(patterns: pl.DataFrame) -> Figure:
    figure, (axes,) = _panels("The patterns that matter", 1, (9, 1.6 + 0.3 * patterns.height))
    names = [
        f"{row['pattern']}  (r = {row['pearson_r']:+.2f}{', not significant' * (row['p_value'] > SIGNIFICANCE)})"
        for row in patterns.iter_rows(named=True)
    ]
    colours = [_BLUE if sign > 0 else _ORANGE for sign in patterns["sign"]]
    axes.barh(names, patterns["importance"] * patterns["sign"], color=colours)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_title("S start, D install, P update, U uninstall, E end; - same day, T a day, * four or more", size=9)
    axes.set_xlabel("Importance (left: the pattern lowers the score, right: it raises it)")
    axes.xaxis.set_major_formatter(lambda share, _: f"{abs(share):.0%}")
    axes.invert_yaxis()
    return figure


def _propensity(findings: Findings) -> Figure:
    figure, (calibration, *supports) = _panels("Checks on inverse probability weighting", 3, (13, 4.2))
    calibration.plot([0, 1], [0, 1], "--", color=_GREY, label="perfect")
    for (name, fitted), colour, axes in zip(findings.propensities.items(), (_BLUE, _ORANGE), supports, strict=True):
        calibration.plot(
            *fitted.calibration(), "o-", color=colour, label=f"{name}: off by {fitted.calibration_error:.3f}"
        )
        chances = [fitted.chance[fitted.decided], fitted.chance[~fitted.decided]]
        axes.hist(chances, 20, range=(0, 1), color=[colour, _GREY], label=["passed the proportion test", "did not"])
        axes.set(title=f"Common support, {name}: {fitted.support:.0%} of apps", xlabel="Propensity", ylabel="Apps")
        axes.legend()
    calibration.set(title="Calibration, out of fold", xlabel="Propensity", ylabel="Share that passed")
    calibration.legend()
    return figure
