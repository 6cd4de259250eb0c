"""The findings as text for a terminal."""

from collections.abc import Iterator

import polars as pl
from polars import col

from foreshock.ranking.findings import Findings
from foreshock.text import plain
from models.ranking.apps import SIGNIFICANCE

_ROWS = 8


def label(text: str, most_chars: int = 48) -> str:
    """Users' text, plain and short.

    >>> label("com.example.notes", 12)
    'com.ex...tes'
    """
    text = plain(text)
    return text if len(text) <= most_chars else f"{text[: most_chars // 2]}...{text[3 - most_chars // 2 :]}"


def basis(findings: Findings) -> str:
    if findings.model is None:
        return "the share of new users who keep the app for a day (1 - SD-U, shrunk)"
    return "the like rate that the app's patterns predict"


def summarise(findings: Findings) -> str:
    ranked = findings.ranking.drop_nulls("rank")
    lines = [f"{ranked.height:,} apps ranked by {basis(findings)}."]
    if findings.model is not None:
        lines.append(f"Model: {label(findings.model.description, 200)}.")
    tables = [f"{title}\n{_table(table)}" for title, table in _sections(findings) if not table.is_empty()]
    return "\n\n".join(["\n".join(lines + findings.notes), *tables])


def _sections(findings: Findings) -> Iterator[tuple[str, pl.DataFrame]]:
    apps = findings.ranking
    ranked = apps.drop_nulls("rank").select(col("^(rank|app_id|score.*|devices|sd_u_rate|reason)$"))
    yield "Best apps", ranked.head(_ROWS)
    yield "Worst apps", ranked.slice(_ROWS).tail(_ROWS)
    if not findings.scores.is_empty():
        yield from _experiment_sections(findings)
    if "ratings" in apps:
        odd = apps.filter("more_ratings_than_users").sort(col("ratings") / col("devices"), "app_id", descending=True)
        shown = odd.head(_ROWS).select("app_id", "category", "ratings", "devices", "like_rate")
        yield f"Apps with more ratings than users ({odd.height:,} in all)", shown


def _experiment_sections(findings: Findings) -> Iterator[tuple[str, pl.DataFrame]]:
    scores, is_correction = findings.scores, col("role") == "correction"
    compared = scores.filter(~is_correction).select("role", "method", "tau", "map", "^.*p_value$")
    yield "Scores (p-values are against the chosen model)", compared
    yield "The paper's corrections", scores.filter(is_correction).select("method", "tau", "map", "features_used")
    checks = [
        {"classifier": str(name)}
        | {check: getattr(fitted, check) for check in ("accuracy", "calibration_error", "support", "effective_apps")}
        for name, fitted in findings.propensities.items()
    ]
    yield "Propensities", pl.DataFrame(checks)
    yield "Patterns that matter", findings.patterns.head(_ROWS)
    for verdict in ("overpredicted", "underpredicted"):
        apps = findings.ranking.filter(verdict=verdict).sort(col("error").abs(), "app_id", descending=True)
        shown = apps.head(_ROWS).select("app_id", "category", "devices", "ratings", "like_rate", "error")
        yield f"Most {verdict} apps ({apps.height:,} in all)", shown
    if not findings.categories.is_empty():
        standing_out = findings.categories.filter(col("p_value") <= SIGNIFICANCE).head(_ROWS)
        yield "Categories that are misjudged more or less often than the rest", standing_out


def _table(table: pl.DataFrame) -> str:
    columns = []
    for column in table:
        cells = [column.name, *(_cell(column.name, value) for value in column)]
        pad = str.rjust if column.dtype.is_numeric() else str.ljust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True))


def _cell(column: str, value: object) -> str:
    if isinstance(value, float):
        return "<0.001" if column.endswith("p_value") and value < 0.001 else f"{value:.3f}"
    if isinstance(value, int):
        return format(value, "+" if column == "sign" else ",")
    return label(str(value or ""), 80)
