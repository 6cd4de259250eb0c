"""The ratings file: one row per app, with likes and dislikes, or with stars."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from encoders.errors import ForeshockError
from models.ranking.apps import Ratings
from streams.files import read_table

_VOTES = ("likes", "dislikes")
_EACH_STAR = tuple(f"stars_{stars}" for stars in range(1, 6))
_MEAN_STARS = ("stars", "ratings")
_MOST_RATINGS = 10**12
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_SCHEMA = pl.Schema({"app_id": pl.String, "likes": pl.Float64, "dislikes": pl.Float64, "category": pl.String})


def read_ratings(path: Path) -> pl.DataFrame:
    """`app_id`, `likes`, `dislikes` and `category`. A bad row stops the run, as it would bias the fit unseen."""
    table = read_table(path)
    headers = {_plain(header): header for header in table.columns}
    layouts = [names for names in (_VOTES, _EACH_STAR, _MEAN_STARS) if {*map(_plain, names), "appid"} <= set(headers)]
    if not layouts:
        raise ForeshockError(
            f"{path} needs app_id with likes and dislikes, or with stars_1 to stars_5, or with stars and ratings; "
            f"its first row is {', '.join(table.columns)[:100]!r}"
        )
    if len(headers) < table.width:
        raise ForeshockError(f"{path} has two columns whose names differ only in case or spacing: remove one")
    cells = table.select(
        (pl.col(headers[key]) if key in headers else pl.lit("")).fill_null("").str.strip_chars().alias(key)
        for key in map(_plain, ("app_id", "category", *layouts[0]))
    )
    apps: dict[str, tuple[str, float, float, str]] = {}
    for number, (app_id, category, *numbers) in enumerate(cells.iter_rows(), 1):
        try:
            if not app_id:
                raise ValueError("app_id is empty")
            row = (app_id, *_likes_and_dislikes(layouts[0], numbers), category)
            if apps.setdefault(app_id, row) != row:
                raise ValueError("an earlier row says something else about this app: keep one")
        except ValueError as error:
            raise ForeshockError(f"{path}, row {number} below the header ({app_id[:60]!r}): {error}") from None
    return pl.DataFrame(list(apps.values()), _SCHEMA, orient="row")


def align(ratings: pl.DataFrame, app_ids: list[str]) -> Ratings:
    rows = pl.DataFrame({"app_id": app_ids}).join(ratings, on="app_id", how="left", maintain_order="left")
    likes, dislikes = rows.select(_VOTES).cast(pl.Float64).fill_null(0).to_numpy().T
    if not (likes + dislikes).any():
        raise ForeshockError(f"no app with events has a rating: both files must spell ids alike, as in {app_ids[0]!r}")
    return Ratings(likes, dislikes, rows["category"].fill_null("").to_list())


def _plain(header: str) -> str:
    return re.sub(r"[\s_-]", "", header).lower()


def _likes_and_dislikes(layout: Sequence[str], cells: Sequence[str]) -> tuple[float, float]:
    """A rating of 1 to 5 stars counts as 0 to 1 like, so like rates order apps as their mean stars do."""
    if not any(cells):
        return 0, 0
    if layout == _MEAN_STARS:
        total = _count("ratings", cells[1])
        likes = total and total * (_stars(cells[0]) - 1) / 4
        return likes, total - likes
    counts = list(map(_count, layout, cells))
    likes = counts[0] if layout == _VOTES else sum(count * step / 4 for step, count in enumerate(counts))
    return likes, sum(counts) - likes


def _count(name: str, text: str) -> float:
    """Counts are whole, so a separator before three digits marks thousands.

    >>> [_count("likes", text) for text in ("1,234", "1.234", "1 234,00", "1234.0", "1.234e3")]
    [1234.0, 1234.0, 1234.0, 1234.0, 1234.0]
    """
    if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise ValueError(f"{name} {text!r} could mean {text[:-4]} or {text[:-4]}000: write it without the point")
    grouped = _GROUPED.fullmatch(text)
    count = _number(text.replace(grouped[1], "") if grouped else text)
    if not (0 <= count <= _MOST_RATINGS and count.is_integer()):
        raise ValueError(f"{name} must be a whole number from 0 to {_MOST_RATINGS:,}, not {text[:40]!r}")
    return count


def _stars(text: str) -> float:
    if not 1 <= (stars := _number(text)) <= 5:
        raise ValueError(f"stars must be a mean from 1 to 5, not {text[:40]!r}")
    return stars


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return float("nan")
