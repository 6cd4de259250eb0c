"""The ratings file: one row per app, with likes and dislikes, or with stars."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from foreshock.errors import ForeshockError
from models.ranking.apps import Ratings
from streams.files import ReadOptions, read_table
from streams.files.cells import whole_id

_VOTES = ("likes", "dislikes")
_EACH_STAR = tuple(f"stars_{stars}" for stars in range(1, 6))
_MEAN_STARS = ("stars", "ratings")
_MOST_RATINGS = 10**12
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_SCHEMA = pl.Schema({"app_id": pl.String, "likes": pl.Float64, "dislikes": pl.Float64, "category": pl.String})


def read_ratings(path: Path, encoding: str = ReadOptions().encoding) -> pl.DataFrame:
    """`app_id`, `likes`, `dislikes` and `category`. A bad row stops the run, as it would bias the fit unseen."""
    layout, cells = _columns(read_table(path, encoding), path)
    apps: dict[str, tuple[str, float, float, str]] = {}
    for number, (app_id, category, *numbers) in enumerate(cells.iter_rows(), 1):
        if not any((app_id, category, *numbers)):
            continue
        try:
            if not app_id:
                raise ValueError("app_id is empty")
            row = (app_id, *_likes_and_dislikes(layout, numbers), category)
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


def _columns(table: pl.DataFrame, path: Path) -> tuple[Sequence[str], pl.DataFrame]:
    """The file's layout, and its trimmed cells: app id, category, and then the layout's numbers."""
    headers = {_plain(header): header for header in table.columns}
    if len(headers) < table.width:
        raise ForeshockError(f"{path} has two columns whose names differ only in case or spacing: remove one")
    for layout in (_VOTES, _EACH_STAR, _MEAN_STARS):
        if all(_plain(name) in headers for name in ("app_id", *layout)):
            break
    else:
        raise ForeshockError(
            f"{path} needs app_id with likes and dislikes, or with stars_1 to stars_5, or with stars and ratings; "
            f"its first row is {', '.join(table.columns)[:100]!r}"
        )
    cells = table.select(
        (pl.col(headers[_plain(name)]) if _plain(name) in headers else pl.lit("")).alias(name)
        for name in ("app_id", "category", *layout)
    ).select(pl.all().fill_null("").str.strip_chars())
    for name in layout:
        # Beside 345 or 1.234, the count 12.000 is twelve thousand. If all end so, those may be three decimals.
        filled = cells[name].filter(cells[name] != "")
        if name != "stars" and not filled.is_empty() and filled.str.ends_with(".000").all():
            raise ForeshockError(f"{path}: all {name} end in .000, as decimals or as thousands: write plain digits")
    return layout, cells.with_columns(whole_id(pl.col("app_id")))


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
