"""Times as people and their tools write them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

import polars as pl
from polars import col

from foreshock.errors import ForeshockError
from models.time import DAY_US, HOUR_US, MINUTE_US, SECOND_US
from streams.files.months import english_months
from streams.files.reading import ReadOptions
from streams.records.checks import EARLIEST_US, TIMES

_PARTS = r"""(?ix) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+)? (?<date>.+?)
    (?: (?:T|,?\s+(?:(?:at|um|à|às|a\slas|в|-)\s+)?)
        (?<hour>\d\d?) : (?<minute>[0-5]\d) (?: : (?<second>[0-5]\d) (?:[.,](?<fraction>\d+))? )?
        \s* (?:(?<half>[ap])\.?\s?m\.?)? \s* (?<utc>z|utc|gmt)?
        \s* (?:(?<sign>[+-]) (?<zone_hours>\d\d?) :? (?<zone_minutes>\d\d)?)? (?:\s\(.*\)|\sutc)? )? $"""
_NUMERIC_DATE = r"^(?<first>\d\d?)(?<mark>[./-]) ?(?<second>\d\d?)[./-] ?(?<year>\d{4}|\d\d)\.?$"
# Nobody writes the month first with dots between the numbers.
_IS_DOUBTFUL = (col("first") <= 12) & (col("second") <= 12) & (col("first") != col("second")) & (col("mark") != ".")
_DATE_LAYOUTS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y")
_SPREADSHEET_EPOCH_DAYS = 25_569

_Step = Callable[[pl.Series], pl.Series]


class Dates:
    """Reads one file's times. `tables` goes through its fields again, if only its other dates can settle one."""

    def __init__(self, source: str, reading: ReadOptions, tables: Callable[[], Iterable[pl.DataFrame]]) -> None:
        self.met_no_zone = False
        self._source = source
        self._reading = reading
        self._shown_order = cache(lambda: _shown_order(tables()))

    def read_us(self, column: pl.Series) -> pl.Series:
        """Null where the value is no time."""
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            return column.dt.epoch("us")
        if column.dtype.is_temporal():
            return self._in_zone(column.cast(pl.Datetime("us")).dt.epoch("us"))
        # Quickest first: each step sees only what the ones before it could not read.
        steps: list[_Step] = [
            lambda text: _parse_us(text, "%Y-%m-%dT%H:%M:%SZ"),
            lambda text: self._in_zone(_parse_us(text, "%Y-%m-%d %H:%M:%S")),
            lambda text: _parse_us(text, "%+"),
            self._numbers,
            self._written,
        ]
        times_us = steps[0](column)
        for step in steps[1:]:
            if times_us.null_count() > column.null_count():
                unread = (times_us.is_null() & column.is_not_null()).arg_true()
                times_us = times_us.scatter(unread, step(column.gather(unread)))
        return times_us

    def _numbers(self, text: pl.Series) -> pl.Series:
        """Since the year 2000, the ranges of these units do not overlap."""
        number = pl.lit(text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
        # A spreadsheet shows 1798761600000 as 1.79876E+12, and saves it so: that is up to an hour off.
        number = pl.when(~pl.lit(text).str.contains(r"(?i)^\d[.,]\d{0,7}e")).then(number)
        epoch_us = pl.coalesce(
            pl.when((number * unit_us).is_between(EARLIEST_US, 5 * EARLIEST_US)).then(number * unit_us)
            for unit_us in (SECOND_US, 1_000, 1, 0.001)
        )
        days = pl.when(number.is_between(36_526, 73_050)).then(number - _SPREADSHEET_EPOCH_DAYS)
        local_us = pl.select((days * 86_400).round().cast(pl.Int64) * SECOND_US).to_series()
        return pl.select(pl.coalesce(epoch_us.round().cast(pl.Int64), self._in_zone(local_us))).to_series()

    def _written(self, text: pl.Series) -> pl.Series:
        def number(name: str) -> pl.Expr:
            return col(name).cast(pl.Int64, strict=False).fill_null(0)

        text = text.str.replace(r"(?:오전|上午|午前)\s*([\d:]+)", " $1 am").str.replace(
            r"(?:오후|下午|午後)\s*([\d:]+)", " $1 pm"
        )
        parts = text.str.extract_groups(_PARTS).struct.unnest()
        is_afternoon = col("half").str.to_lowercase() == "p"
        hour = pl.when(col("half").is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * is_afternoon)
        clock_us = pl.when(number("hour") < 24).then(
            hour * HOUR_US
            + number("minute") * MINUTE_US
            + number("second") * SECOND_US
            + col("fraction").fill_null("").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
        )
        offset_us = number("zone_hours") * HOUR_US + number("zone_minutes") * MINUTE_US
        local_us = self._days_us(parts["date"]) + clock_us
        has_zone = col("utc").is_not_null() | col("sign").is_not_null()
        zoned_us, unzoned_us = parts.select(
            zoned=pl.when(has_zone).then(local_us + pl.when(col("sign") == "-").then(offset_us).otherwise(-offset_us)),
            unzoned=pl.when(~has_zone).then(local_us),
        )
        return zoned_us.fill_null(self._in_zone(unzoned_us))

    def _days_us(self, dates: pl.Series) -> pl.Expr:
        numbers = _numeric_dates(dates)
        day_first = col("second") <= 12
        if self._reading.dates:
            day_first = pl.lit(self._reading.dates == "day-first")
        elif (doubtful := dates.filter(numbers.select(_IS_DOUBTFUL).to_series())).len():
            if (shown := self._shown_order()) is None:
                raise ForeshockError(
                    f'{self._source} does not show whether "{doubtful[0]}" has its day or its month first: '
                    "say which with --dates day-first or --dates month-first"
                )
            day_first = pl.when(_IS_DOUBTFUL).then(shown).otherwise(day_first)
        year = pl.when(col("year") < 100).then(col("year") + 2000).otherwise("year")
        ordered = pl.when(day_first).then(pl.format("{} {} {}", year, "second", "first"))
        numeric = numbers.select(ordered.otherwise(pl.format("{} {} {}", year, "first", "second"))).to_series()
        words = (
            _in_english(dates)
            .str.replace(r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", "$1 $2 $3")
            .str.replace(r"(?i)(\d)(st|nd|rd|th)\b", "$1")
            .str.replace(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "$1")
            .str.replace_all(r"[\s,./年月日년월일-]+", " ")
            .str.strip_chars()
        )
        return pl.coalesce(_parse_us(numeric.fill_null(words), layout) for layout in _DATE_LAYOUTS)

    def _in_zone(self, local_us: pl.Series) -> pl.Series:
        """Of a time that came twice the first is taken, and one that the clocks skipped keeps the earlier offset."""
        self.met_no_zone |= local_us.null_count() < local_us.len()
        if self._reading.timezone == "UTC":
            return local_us

        def shifted(by_us: int) -> pl.Series:
            local = (local_us - by_us).cast(pl.Datetime("us"))
            zoned = local.dt.replace_time_zone(self._reading.timezone, ambiguous="earliest", non_existent="null")
            return zoned.dt.epoch("us") + by_us

        return shifted(0).fill_null(shifted(DAY_US))


def readings_us(text: pl.Series) -> Iterator[pl.Series]:
    """The times with the day first, and then with the month first. For judging a column, before its file has told."""
    for order in ("day-first", "month-first"):
        yield Dates("", ReadOptions(dates=order), tuple).read_us(text)


def _in_english(dates: pl.Series) -> pl.Series:
    """
    >>> _in_english(pl.Series(["2 de marzo de 2026", "2 марта 2026 года", "2 thg 3, 2026"])).to_list()
    ['2 mar 2026', '2 mar 2026', '2026 3 2']
    """
    dates = dates.str.replace(r"(?i)^(\d\d?) (?:thg|tháng) (\d\d?),? (?:năm )?(\d{4})$", "$3 $2 $1")
    if not dates.str.contains(r"\p{L}{2}").any():
        return dates
    # Words with nothing to say of the date: "of", "year", and the "Edited" or "Reviewed on" of a page.
    fillers = dict.fromkeys(("de", "del", "г", "года", "р", "r", "edited", "reviewed", "on"))
    words = dates.str.to_lowercase().str.extract_all(r"[\p{L}\p{M}]+|\d+(?:st|nd|rd|th)?")
    english = words.list.eval(pl.element().replace(english_months() | fillers).drop_nulls()).list.join(" ")
    return english.zip_with(dates.str.contains(r"\p{L}{2}").fill_null(False), dates)


def _numeric_dates(dates: pl.Series) -> pl.DataFrame:
    parts = dates.str.extract_groups(_NUMERIC_DATE).struct.unnest()
    return parts.with_columns(col("first", "second", "year").cast(pl.Int64, strict=False))


def _shown_order(tables: Iterable[pl.DataFrame]) -> bool | None:
    """Whether the day comes first, by the first rows that tell. None if no row does, or if they disagree."""
    for table in tables:
        texts = [table[name].str.strip_chars() for name in TIMES if table.schema.get(name) == pl.String]
        if texts:
            numbers = _numeric_dates(pl.concat(texts).str.extract(_PARTS))
            day_first, month_first = (numbers["first"] > 12).any(), (numbers["second"] > 12).any()
            if day_first or month_first:
                return day_first if day_first != month_first else None
    return None


def _parse_us(text: pl.Series, layout: str) -> pl.Series:
    times_us = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False).dt.epoch("us")
    # %Y also takes the 01 of 01-02-27.
    return times_us.set((times_us < 0).fill_null(False), None) if (times_us < 0).any() else times_us
