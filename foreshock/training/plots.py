"""An evaluation as pictures."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from models.votes.classes import CLASS_COUNT, CLASS_NAMES, PROMINENT_CLASS
from models.votes.learning.figures import Estimate, Forecasts, GainCurve
from models.votes.scores import confusion

Classes = NDArray[np.intp]

# Bins narrow towards the top, where the few likely reviews are.
_BIN_QUANTILES = (0.5, 0.75, 0.9, 0.95, 0.98, 0.995)


def draw(
    classes: Classes,
    forecasts: Mapping[str, Forecasts],
    figures: Mapping[str, Mapping[str, Estimate]],
    titles: Mapping[str, str],
    folder: Path,
) -> Iterator[Path]:
    """The first model is the one under test."""
    name, first = next(iter(forecasts.items()))
    pictures = {"scores": _scores(figures, titles), "calibration": _calibration(name, first, classes)}
    if (classes == PROMINENT_CLASS).any():
        pictures["ranking"] = _ranking(forecasts, classes)
    for stem, picture in pictures.items():
        picture.savefig(path := folder / f"{stem}.png", dpi=120)
        yield path


def _scores(figures: Mapping[str, Mapping[str, Estimate]], titles: Mapping[str, str]) -> Figure:
    picture = Figure((15, 1.2 + 0.35 * len(figures)), layout="constrained")
    panels = picture.subplots(1, len(titles), sharey=True)
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for row, own in enumerate(figures.values()):
            axes.hlines(row, own[key].low, own[key].high, f"C{row}", alpha=0.4, linewidth=4)
            axes.plot(own[key].value, row, "o", color=f"C{row}")
        axes.set_title(title)
        axes.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(range(len(figures)), figures)
    panels[0].invert_yaxis()
    picture.suptitle("Scores with 95% bootstrap intervals")
    return picture


def _ranking(forecasts: Mapping[str, Forecasts], classes: Classes) -> Figure:
    picture = Figure((13, 4.5), layout="constrained")
    gains, precision = picture.subplots(1, 2)
    for name, own in forecasts.items():
        read, found = GainCurve.of(own.chances[:, PROMINENT_CLASS], classes == PROMINENT_CLASS).curve()
        gains.plot(np.append(0, read / read[-1]), np.append(0, found / found[-1]), label=name)
        precision.plot(found / found[-1], found / read, drawstyle="steps-pre", linewidth=1)
    gains.set(xlim=(0, 0.3), xlabel="Reviews read, likeliest first", ylabel="Prominent reviews found")
    precision.set(xlabel="Recall", ylabel="Precision")
    for axis in (gains.xaxis, gains.yaxis, precision.xaxis, precision.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    picture.legend(loc="outside right center", frameon=False)
    picture.suptitle("Finding the reviews that get more than 100 votes")
    return picture


def _calibration(name: str, forecasts: Forecasts, classes: Classes) -> Figure:
    picture = Figure((11, 4.8), layout="constrained")
    reliability, named = picture.subplots(1, 2)
    for vote_class, chances in enumerate(forecasts.chances.T):
        bins = np.unique(np.searchsorted(np.quantile(chances, _BIN_QUANTILES), chances), return_inverse=True)[1]
        predicted, seen = (np.bincount(bins, value) / np.bincount(bins) for value in (chances, classes == vote_class))
        reliability.plot(predicted, seen, "o-", label=CLASS_NAMES[vote_class])
    reliability.plot([0, 1], [0, 1], "--", color="grey")
    root = (lambda share: np.sqrt(np.maximum(share, 0)), np.square)
    reliability.set_xscale("function", functions=root)
    reliability.set_yscale("function", functions=root)
    ticks = [0, 0.01, 0.05, 0.2, 0.5, 1]
    reliability.set(
        xlim=(0, 1), ylim=(0, 1), xticks=ticks, yticks=ticks, xlabel="Predicted chance", ylabel="Share seen"
    )
    reliability.legend(title="Votes", frameon=False)

    matrix = confusion(classes, forecasts.vote_classes, CLASS_COUNT)
    named.imshow(matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1.6)
    for (row, column), count in np.ndenumerate(matrix):
        named.text(column, row, f"{count:,.0f}", ha="center", va="center")
    named.set(xticks=range(CLASS_COUNT), xticklabels=CLASS_NAMES, xlabel="Predicted votes")
    named.set(yticks=range(CLASS_COUNT), yticklabels=CLASS_NAMES, ylabel="Actual votes")
    picture.suptitle(f"{name}: calibration and confusion")
    return picture
