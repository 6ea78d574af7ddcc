"""From times as people and programs write them to epoch seconds."""

import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from geokin.epochs import MILLISECONDS_FROM, in_seconds
from geokin.readers.files import File
from geokin.readers.settings import InputSettings
from geokin.readers.values import numbers, texts
from geokin_schemas.errors import GeokinError

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NUMERIC = re.compile(
    r"(?:(?P<year>\d{4})|\d\d?)(?P<by>[-/.])\d\d?(?P=by)(?(year)\d\d?|\d{4})(?P<between>[T ])\d\d?:\d\d"
    r"(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> [AP]M)?(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?",
    re.ASCII,
)
_DATE_FORMATS = {"ymd": ("%Y", "%m", "%d"), "dmy": ("%d", "%m", "%Y"), "mdy": ("%m", "%d", "%Y")}
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d):?([0-5]\d)?")
_SPELT = (
    r"^(?<a>[0-9]{1,4}|[a-z]{3,9})(?<by>[-/. 年]) ?(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]+"
    r"(?<c>[0-9]{1,4})[t_, 日]+(?:at )?(?<hour>[0-9]{1,2})[:时.](?<minute>[0-9]{2})分?"
    r"(?:[:.]?(?<second>[0-9]{2}(?:[.,][0-9]+)?)秒?)? ?(?<half>am|pm)? ?(?<utc>z|utc|gmt)? ?"
    r"(?:(?<sign>[+-])(?<zone_h>[01]?[0-9]):?(?<zone_m>[0-5][0-9])?)?(?: ?\[[a-z_/]+\]| \([a-z ]+\)| utc)?$"
)
_RESPELLINGS = [
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"^([a-z]{3} [0-9]+) ([0-9:]+ \S+) ([0-9]{4})$", "$1 $3 $2"),  # Twitter and Weibo: Apr 03 18:00:09 +0000 2012
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[t _]?([0-9]{2}):?([0-9]{2})", "$1-$2-$3 $4:$5"),
]
_COMPACT = r"^(?:199|20\d)\d(?:0\d|1[012])[0-3]\d[012]\d[0-5]\d(?:[0-5]\d)?$"  # as epoch ms: 1976, or past 2600
_SHORTENED = r"^\d[.,]\d{1,5}E\+(?:09|1\d)$"
_QUICK_ROUNDS = 3
_YEAR_1000_US = -30_610_224_000 * 10**6

UNREADABLE = "is not a date and time, nor epoch seconds"
NO_ZONE = "names no zone; give one with --timezone"
CLOCK_CHANGE = "is a local time that a clock change skips or repeats"


def check_zone(zone: str) -> None:
    if zone and not _OFFSET.fullmatch(zone) and zone.upper() != "UTC":
        try:
            ZoneInfo(zone)
            pl.Series([datetime(2000, 1, 1)]).dt.replace_time_zone(zone)
        except (KeyError, ValueError, OSError, pl.exceptions.PolarsError):
            raise GeokinError(
                f"there is no time zone {zone!r}; --timezone takes UTC, Asia/Shanghai, +08:00..."
            ) from None


class Clock:
    """Reads one file's times. It remembers what earlier rows showed of their zones and of the order of a date."""

    def __init__(self, file: File, settings: InputSettings) -> None:
        self._file, self._settings = file, settings
        self._order: str = settings.date_order
        self._has_zones = self._readable = False

    def read(self, cells: pl.Series, frame: pl.DataFrame, zone: str) -> tuple[pl.Series, pl.Series | None]:
        """Epoch seconds, and if any local time is null, why. `frame` has each row's `line`, and perhaps `user`."""
        parsed = self._parse(cells, frame["line"])
        time_s, local = parsed["time_s"], parsed["local"]
        local = local & time_s.is_not_null() if time_s.has_nulls() else local
        local_count = int(local.sum())
        self._has_zones = self._has_zones or local_count < time_s.count()
        self._readable = self._readable or time_s.count() > 0
        if not local_count:
            return time_s, None
        if zone:
            time_s = _to_utc(parsed.with_columns(user=frame.get_column("user", default=None)), zone)
        elif self._has_zones:
            time_s = time_s.set(local, None)
        else:
            row = local.arg_true()[0]
            raise GeokinError(
                f"{self._file.source(frame['line'][row])}: the time {cells[row]} names no zone; "
                "say which with --timezone, such as --timezone UTC or --timezone Asia/Shanghai"
            )
        why = pl.when(local).then(pl.lit(CLOCK_CHANGE if zone else NO_ZONE)).otherwise(pl.lit(UNREADABLE))
        return time_s, pl.select(why).to_series() if time_s.has_nulls() else None

    def _parse(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        """`time_s`, and whether it is `local`: what a wall clock showed, counted as if that were UTC."""
        if isinstance(cells.dtype, pl.Datetime):
            return _parsed(_seconds(cells), local=cells.dtype.time_zone is None)
        if cells.dtype.is_numeric() and not re.match(_COMPACT, str(_first(cells)).removesuffix(".0")):
            return _parsed(self._epoch(cells, lines), local=False)
        cells = texts(cells)
        parsed = self._parse_like_first(cells, lines)
        # Most files have one spelling, or one for each side of a clock change; `_spelt` is general and slow.
        for attempt in range(_QUICK_ROUNDS + 1):
            if parsed["time_s"].null_count() == cells.null_count():
                break
            self._readable = self._readable or parsed["time_s"].count() > 0
            rest = (parsed["time_s"].is_null() & cells.is_not_null()).arg_true()
            parse = self._parse_like_first if attempt < _QUICK_ROUNDS else self._parse_any
            more = parse(cells[rest].str.strip_chars(), lines[rest])
            parsed = pl.DataFrame([column.scatter(rest, more[column.name]) for column in parsed.rechunk()])
        return parsed

    def _parse_like_first(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        first = _first(cells) or ""
        if (spelling := _NUMERIC.fullmatch(first)) and (spelling["year"] or self._order in ("dmy", "mdy")):
            form, zone = _format_of(spelling, self._order), spelling["zone"] or ""
            times = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
            if times.to_physical().lt(_YEAR_1000_US).any():  # Polars takes the year of 24-01-02 at its word
                times = times.set(times.dt.year() < 1000, None)
            return _parsed(_seconds(times, _offset_s(zone)), local=not zone)
        if re.fullmatch(r"\d{1,19}(\.\d*)?", first) and not re.match(_COMPACT, first):
            return _parsed(self._epoch(cells.cast(pl.Float64, strict=False), lines), local=False)
        return _parsed(pl.repeat(None, len(cells), dtype=pl.Float64, eager=True), local=False)

    def _parse_any(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        if not self._readable and cells.str.contains(_SHORTENED).all():
            raise GeokinError(
                f"{self._file.source(lines[0])}: a spreadsheet has rounded the times, as in {cells[0]}; "
                "use the original file, or save it with the column formatted as whole numbers"
            )
        epoch_s = self._epoch(numbers(cells.set(cells.str.contains(f"{_COMPACT}|:"), None)), lines)
        return self._spelt(cells, lines).select(
            time_s=pl.col("time_s").fill_null(epoch_s), local=pl.col("local") & epoch_s.is_null()
        )

    def _epoch(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Seconds, or by their size milliseconds, microseconds or nanoseconds."""
        values = cells.cast(pl.Float64).to_numpy()
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        if 25_000 < low <= high < 75_000 and not self._readable and np.any(values % 1 > 0):
            raise GeokinError(
                f"{self._file.source(lines[0])}: the times look like a spreadsheet's day numbers; "
                "format them as dates and times before saving"
            )
        if high >= MILLISECONDS_FROM:
            values = in_seconds(values)
        if np.isinf([low, high]).any():
            values = np.where(np.isinf(values), np.nan, values)
        return pl.Series(values, nan_to_null=bool(np.isnan(values).any()))

    def _spelt(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        text = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
        for pattern, replacement in _RESPELLINGS:
            text = text.str.replace(pattern, replacement)
        parts = text.str.extract_groups(_SPELT).struct.unnest().with_columns(cell=cells, line=lines)
        year, month, day = self._date(parts)
        hour, minute = _integer("hour"), _integer("minute")
        hour = pl.when(pl.col("half").is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * _is("half", "pm"))
        second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
        offset_s = (_integer("zone_h") * 3600 + _integer("zone_m").fill_null(0) * 60) * (1 - 2 * _is("sign", "-"))
        date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
        whole_s = date.dt.epoch("s") + hour * 3600 + minute * 60 - offset_s.fill_null(0)
        return parts.select(
            time_s=pl.when((hour * 60 + minute <= 1440) & (minute < 60) & (second < 61)).then(whole_s + second),
            local=pl.col("utc").is_null() & pl.col("sign").is_null(),
        )

    def _date(self, parts: pl.DataFrame) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        a, b, c = (_integer(name).fill_null(_month(name)) for name in "abc")
        year_first, named = pl.col("a").str.contains(r"^\d{4}"), _month("a").is_not_null() | _month("b").is_not_null()
        if self._order == "auto" and len(unsettled := parts.filter(~year_first & ~named)):
            self._order = self._settle_order(unsettled)
        year_first |= ~named & (self._order == "ymd")
        month_first = _month("a").is_not_null() | (~named & (self._order == "mdy"))
        year = pl.when(year_first).then(a).when(named | (self._order != "auto")).then(c)
        return (
            pl.when(year >= 1000).then(year).when(year < 100).then(year + 1900 + 100 * (year < 70)),
            pl.when(month_first & ~year_first).then(a).otherwise(b),
            pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
        )

    def _settle_order(self, parts: pl.DataFrame) -> str:
        day_first, month_first, full_years = parts.select(
            day_first=((_integer("a") > 12) | (pl.col("by") == ".")).any(),
            month_first=(_integer("b") > 12).any(),
            full_years=(pl.col("c").str.len_bytes() == 4).all(),
        ).row(0)
        if day_first != month_first and full_years:
            return "dmy" if day_first else "mdy"
        if self._readable:  # a stray among times that could be read
            return "auto"
        raise GeokinError(
            f"{self._file.source(parts['line'][0])}: the date of {parts['cell'][0]} can be read in more than one way; "
            "say which with --set input.date_order=dmy, mdy or ymd"
        )


def _format_of(spelling: re.Match[str], order: str) -> str:
    """The `strptime` format of a match of `_NUMERIC`. Its zone is literal text."""
    part = spelling.groupdict("")
    date = part["by"].join(_DATE_FORMATS["ymd" if part["year"] else order])
    digits = len(part["fraction"][1:])
    fraction = f"%.{digits}f" if digits in (3, 6, 9) else "%.f" if digits else ""
    clock = f"%M:%S{fraction}" if part["seconds"] else "%M"
    return date + part["between"] + (f"%I:{clock} %p" if part["half"] else f"%H:{clock}") + part["zone"]


def _first(cells: pl.Series) -> Any:
    """The first that is not null, if any."""
    cells = cells.drop_nulls() if cells.has_nulls() else cells
    return cells[0] if len(cells) else None


def _integer(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _is(name: str, value: str) -> pl.Expr:
    return (pl.col(name) == value).cast(pl.Int64)


def _month(name: str) -> pl.Expr:
    return pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)


def _parsed(time_s: pl.Series, local: bool) -> pl.DataFrame:
    return pl.DataFrame([time_s.alias("time_s"), pl.Series("local", [local]).new_from_index(0, len(time_s))])


def _seconds(times: pl.Series, offset_s: int = 0) -> pl.Series:
    # NumPy divides exactly, where Polars multiplies by the reciprocal.
    micros = times.to_physical() if times.dtype == pl.Datetime("us") else times.dt.epoch("us")
    micros = micros - offset_s * 1_000_000 if offset_s else micros
    return pl.Series(micros.to_numpy() / 1e6, nan_to_null=micros.has_nulls())


def _offset_s(zone: str) -> int:
    offset = _OFFSET.fullmatch(zone)
    return int(f"{offset[1]}1") * (int(offset[2]) * 3600 + int(offset[3] or 0) * 60) if offset else 0


def _to_utc(parsed: pl.DataFrame, zone: str) -> pl.Series:
    """Where an hour is repeated, a user's rows must step back exactly once in it to show which pass each is of."""
    time_s, local = pl.col("time_s"), pl.col("local")
    if zone.upper() == "UTC" or _OFFSET.fullmatch(zone):
        return parsed.select(time_s - local * _offset_s(zone)).to_series()

    def utc_s(ambiguous: str | pl.Expr) -> pl.Expr:
        whole_s = pl.when(local).then(time_s.floor().cast(pl.Int64, strict=False))
        wall = (whole_s * 1000).cast(pl.Datetime("ms"))
        zoned = wall.dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent="null")  # type: ignore[arg-type]
        return pl.when(local).then(time_s + (zoned.dt.epoch("s") - whole_s)).otherwise(time_s)

    result = parsed.select(utc_s("null")).to_series()
    unclear = (result.is_null() & parsed["time_s"].is_not_null()).arg_true()
    if not len(unclear):
        return result
    night = ["user", (time_s + 43_200) // 86_400]
    steps = parsed[unclear].with_columns(back=(time_s.diff() < 0).fill_null(False).cum_sum().over(night))
    # Two rows alone that step back may as well be in a file that runs from new to old.
    shown = (pl.col("back").max().over(night) == 1) & (pl.len().over(night) > 2)
    passes = pl.when(~shown).then(pl.lit("null")).when(pl.col("back") == 0).then(pl.lit("earliest"))
    steps = steps.with_columns(which=passes.otherwise(pl.lit("latest")))
    return result.scatter(unclear, steps.select(utc_s(pl.col("which"))).to_series())
