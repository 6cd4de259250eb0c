"""What a file's columns mean."""

import re
from collections.abc import Mapping
from functools import lru_cache

import polars as pl
from polars import col

from streams.files.reading import POSITION
from streams.files.shapes import APP_STORE, GOOGLE_PLAY
from streams.records.checks import FIELDS, TIMES
from streams.records.wire import with_app

# Each field's other names, surest first, in lower case with nothing between the words.
_OTHER_NAMES = {
    "app_id": "packagename package packageid bundleid applicationid appinfoid app",
    "review_id": "id",
    "posted_at": "reviewsubmitdateandtime reviewsubmitmillissinceepoch reviewdate reviewtime reviewedat submittedat "
    "submissiondate dateposted posted publishedat published",
    "updated_at": "reviewlastupdatedateandtime reviewlastupdatemillissinceepoch editedat lastmodified lastupdated",
    "observed_at": "scrapedat collectedat fetchedat",
    "at": "eventtimestamp eventtime createdat createddate created timestamp datetime date time updated",
    "rating": "starrating stars star score reviewrating userrating reviewscore ratings",
    "text": "reviewtext content body review reviewbody reviewcontent comment reviewdescription",
    "title": "reviewtitle subject headline",
    "votes": "thumbsupcount thumbsup votesum helpful helpfulcount helpfulvotes upvotes likes reviewlikes",
    "app_version": "appversionname reviewcreatedversion version versionname appinfoversion",
    "language": "reviewerlanguage lang",
    "country": "storefront territory countrycode",
    "platform": "os",
    "device_id": "userpseudoid installationid installid userid device",
    "action": "eventname event eventtype",
}
_NAMES = {field: [field.replace("_", ""), *_OTHER_NAMES.get(field, "").split()] for field in FIELDS}
_NAMES["link"] = ["reviewlink", "url"]
_KNOWN = {name for names in _NAMES.values() for name in names}

_ACTIONS = {
    **dict.fromkeys(("first_open", "installed", "download", "reinstall"), "install"),
    **dict.fromkeys(("app_update", "updated", "upgrade"), "update"),
    **dict.fromkeys(("app_remove", "uninstalled", "remove"), "uninstall"),
}
_FIREBASE_EVENTS = ("first_open", "app_update", "app_remove")
_STORES = {"app_store": APP_STORE, "appstore": APP_STORE, "google_play": GOOGLE_PLAY, "play_store": GOOGLE_PLAY}
#: A long number as a spreadsheet shows and saves it.
ROUNDED = r"^\d[.,]\d+E\+\d+$"
_NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "None", "NULL", "null", "\\N", "-")


@lru_cache(4096)
def _plain(name: str) -> str:
    """
    >>> _plain("Review Date (UTC)"), _plain("thumbs_up_count")
    ('reviewdate', 'thumbsupcount')
    """
    return re.sub(r"(?<=[\W_])utc\W*$|[\W_]", "", name.casefold())


class Columns:
    """Knows the usual names, and those that the user gave."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        self._chosen = {field: _plain(name) for field, name in chosen.items()}

    def wanted(self, name: str) -> bool:
        return bool(plain := _plain(name)) and (plain in _KNOWN or plain in self._chosen.values())

    def is_impersonal(self, name: str) -> bool:
        return self.wanted(name) and _plain(name) not in _NAMES["device_id"]

    def absent(self, header: set[str]) -> list[str]:
        """The fields whose chosen column the header lacks."""
        present = {"", *map(_plain, header)}
        return [field for field, name in self._chosen.items() if name not in present]

    def fields(self, table: pl.DataFrame, app_id: str | None) -> pl.DataFrame:
        """The table's `position` and fields. A row takes each field from the first of its columns that is filled."""
        found = {field: cells for field in _NAMES if (cells := self.cells(field, table)) is not None}
        raw = pl.DataFrame({"position": table[POSITION], **found})
        if any(_plain(name) == "userpseudoid" for name in table.columns) and "action" in raw:
            raw = raw.filter(col("action").is_in(_FIREBASE_EVENTS))
        for step in _with_own_times, _with_stores, _with_plain_values:
            raw = step(raw)
        return _with_links(raw, app_id)

    def cells(self, field: str, table: pl.DataFrame) -> pl.Series | None:
        names = [name for name in _NAMES[field] if name not in self._chosen.values()]
        by_name = {_plain(name): table[name] for name in reversed(table.columns) if name != POSITION}
        if "action" not in self._chosen and not by_name.keys() & _NAMES["action"]:
            # Beside a review, these are the phone's model and the reviewer.
            names = [name for name in names if name not in ("device", "userid")]
        if field == "at" and "date" in names and (joined := _date_with_time(by_name)) is not None:
            by_name["date"] = joined
        if field in self._chosen:
            names = [self._chosen[field]]
        columns = [_filled(field, name, by_name[name]) for name in names if name in by_name]
        if len(columns) > 1 and columns[0].has_nulls():
            return pl.select(pl.coalesce(pl.lit(column).cast(pl.String) for column in columns)).to_series()
        return columns[0] if columns else None


def _date_with_time(columns: Mapping[str, pl.Series]) -> pl.Series | None:
    if "date" not in columns or "time" not in columns:
        return None
    date, time = (pl.lit(columns[name]).cast(pl.String).str.strip_chars() for name in ("date", "time"))
    is_apart = time.str.contains(r"^\d\d?:\d\d") & ~date.str.contains(":")
    return pl.select(pl.when(is_apart).then(date + " " + time).otherwise(date)).to_series()


def _filled(field: str, name: str, cells: pl.Series) -> pl.Series:
    """Null where a cell says that it has no value."""
    if cells.dtype.is_temporal() and field in TIMES:
        return cells
    cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    empty = cells == ""
    if field in ("review_id", "rating", "votes", "app_version", "updated_at", "observed_at"):
        empty |= cells.is_in(_NO_VALUE)
    if field == "review_id":
        # A spreadsheet rounds a long number, and a short `id` only counts a file's rows. Neither tells reviews apart.
        empty |= cells.str.contains(ROUNDED + (r"|^\d{1,6}$" if name == "id" else ""))
    return cells.set(empty.fill_null(False), None) if empty.any() else cells


def _with_own_times(raw: pl.DataFrame) -> pl.DataFrame:
    """A column that is only called a time is a review's posting, or a count's reading."""
    if "at" not in raw and "updated_at" in raw and "posted_at" not in raw:
        return raw.rename({"updated_at": "posted_at"})
    own = "posted_at" if "rating" in raw else "observed_at" if "votes" in raw else None
    if "at" not in raw or own is None:
        return raw
    if own not in raw and "action" not in raw:
        return raw.rename({"at": own})
    stand_in = pl.when(col("rating" if "rating" in raw else "votes").is_not_null()).then("at")
    if own in raw and raw.schema[own] != raw.schema["at"]:
        return raw
    return raw.with_columns((pl.coalesce(own, stand_in) if own in raw else stand_in).alias(own))


def _with_stores(raw: pl.DataFrame) -> pl.DataFrame:
    """Files that join both stores' reviews call the store a platform."""
    if "platform" not in raw or "rating" not in raw:
        return raw
    named = col("platform").str.to_lowercase().str.replace(" ", "_")
    stores = pl.coalesce(col("store") if "store" in raw else pl.lit(None), _lookup(named, "store"))
    return raw.with_columns(store=stores, platform=_lookup(named, "platform").fill_null(col("platform")))


def _lookup(store: pl.Expr, field: str) -> pl.Expr:
    return store.replace_strict({name: fields[field] for name, fields in _STORES.items()}, default=None)


def _with_plain_values(raw: pl.DataFrame) -> pl.DataFrame:
    """Undo what spreadsheets and pandas do to numbers, and translate other tools' words for the three actions."""
    plain = {}
    if "rating" in raw:
        plain["rating"] = col("rating").str.replace(r"(?i)^\s*(\d)(?:[.,]0+)?\s*(?:/\s*5|stars?|★)?\s*$", "$1")
    if "votes" in raw:
        is_grouped = col("votes").str.contains(r"^[1-9]\d{0,2}([,.'’\s]\d{3})+([.,]00?)?$")
        whole = col("votes").str.replace(r"[.,]00?$", "")
        plain["votes"] = pl.when(is_grouped).then(whole.str.replace_all(r"\D", "")).otherwise(whole)
    for name in ("app_id", "review_id", "device_id"):
        if name in raw and raw[name].str.contains_any([".0", ",0"]).any():
            plain[name] = whole_id(col(name))
    if "app_version" in raw and raw["app_version"].str.contains(",", literal=True).any():
        plain["app_version"] = col("app_version").str.replace(r"^(\d+),(\d+)$", "${1}.${2}")
    if "action" in raw and not raw["action"].is_in(set(_ACTIONS.values())).all():
        word = col("action").str.strip_chars().str.to_lowercase()
        plain["action"] = word.replace_strict(_ACTIONS, default=col("action"))
    return raw.with_columns(**plain)


def whole_id(ids: pl.Expr) -> pl.Expr:
    """pandas writes the id 123 as 123.0 if its column has a gap."""
    return ids.str.replace(r"^(\d+)[.,]0$", "$1")


def _with_links(raw: pl.DataFrame, app_id: str | None) -> pl.DataFrame:
    """Play Console gives a review's id only in its link. A link also names the app, where nothing else does."""
    raw = with_app(raw, app_id)
    if "link" not in raw:
        return raw
    patterns = {
        "review_id": r"(?i)(?:[?&]reviewid|#ReviewPlace:id)=([^&#\s]+)",
        "app_id": r"(?:play\.google|apple)\.com/\S*[?&]id=([\w.]+)",
    }
    link = col("link").str.replace_all("(?i)%3A", ":")
    found = {name: link.str.extract(pattern) for name, pattern in patterns.items()}
    return raw.with_columns(**{n: pl.coalesce(n, f) if n in raw else f for n, f in found.items()}).drop("link")
