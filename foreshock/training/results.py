"""An evaluation as a page of tables, as JSON, and as plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from foreshock.training.plots import draw
from models.votes.classes import PROMINENT_CLASS
from models.votes.learning.figures import Estimate, Evaluator, Forecasts

HEADLINES = {
    "five_class_mcc": "Five-class MCC",
    "binary_mcc": "Binary MCC",
    "binary_average_precision": "Average precision",
    "binary_found_in_top_5_percent": "Found in top 5%",
    "binary_predicted_over_actual": "Predicted / actual",
}
_TASKS = {"five_class_": "Five classes", "binary_": "More than 100 votes"}


@dataclass(frozen=True)
class Results:
    classes: NDArray[np.intp]
    forecasts: Mapping[str, Forecasts]

    @cached_property
    def figures(self) -> dict[str, dict[str, Estimate]]:
        return {name: Evaluator(forecasts, self.classes).figures() for name, forecasts in self.forecasts.items()}

    @property
    def size(self) -> str:
        prominent = np.count_nonzero(self.classes == PROMINENT_CLASS)
        return f"{len(self.classes):,} test reviews, of which {prominent:,} got more than 100 votes"

    def table(self, columns: Mapping[str, str], *, intervals: bool) -> list[str]:
        """Markdown, with its columns lined up."""
        rows = [["Model", *columns.values()]]
        rows += [[name, *(_cell(own[key], intervals) for key in columns)] for name, own in self.figures.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        lines = ["# Vote prediction", "", f"{self.size}. Brackets hold 95% bootstrap intervals."]
        keys = next(iter(self.figures.values()))
        for prefix, title in _TASKS.items():
            columns = {key: key.removeprefix(prefix).replace("_", " ") for key in keys if key.startswith(prefix)}
            lines += ["", f"## {title}", "", *self.table(columns, intervals=True)]
        for plot in draw(self.classes, self.forecasts, self.figures, HEADLINES, folder):
            lines += ["", f"![{plot.stem}]({plot.name})"]
        (folder / "evaluation.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
        (folder / "evaluation.json").write_bytes(msgspec.json.format(msgspec.json.encode(self.figures)))


def _cell(figure: Estimate, interval: bool) -> str:
    if isnan(figure.value):
        return "-"
    return f"{figure.value:.3f}" + f" ({figure.low:.3f} to {figure.high:.3f})" * interval
