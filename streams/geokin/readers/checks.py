"""Judging the syntax of rows: each either gets its proper types or is rejected. Values are for the stages to judge."""

import re
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from geokin.readers.columns import Block, Columns, plain
from geokin.readers.files import File
from geokin.readers.settings import InputSettings
from geokin.readers.times import UNREADABLE, Clock
from geokin.readers.values import from_e7, is_absent, numbers, texts
from geokin_schemas.errors import GeokinError
from geokin_schemas.inputs import MAX_ID_CHARS
from geokin_schemas.outputs import Reason, Rejected

_TIME_OF_DAY = r"^\s*\d\d?:\d\d"
_LEAP_M, _LEAP_M_PER_S = 2000, 500
_WHOLE_FLOAT = r"^(0|[1-9][0-9]*)\.0$"


@dataclass(slots=True)
class _Fault:
    rows: pl.Series  # a mask
    reason: Reason
    detail: str | pl.Series


class Checker:
    """Checks the blocks of one file."""

    def __init__(self, file: File, columns: Columns, settings: InputSettings) -> None:
        self._file, self._columns, self._settings = file, columns, settings
        self._clock = Clock(file, settings)
        self._id_is_user: bool | None = None
        self._ids_are_floats: bool | None = None
        self._faults: list[_Fault] = []

    def check(self, block: Block) -> tuple[pl.DataFrame, list[Rejected]]:
        """The good rows, with times as epoch seconds, numbers as Float64 and the rest as text; and the rejects."""
        frame = self._with_user(_with_date(block.frame))
        if frame.is_empty():
            return frame, block.rejects
        self._faults = []
        if block.versioned and all(block.names.get(name) == name for name in ("v", "user", "time")):
            self._fault(numbers(frame["v"]).ne_missing(1) & frame["v"].is_not_null(), Reason.MALFORMED, "v is not 1")
        typed = [frame["line"]]
        for name in (name for name in self._columns if name in frame and name not in ("v", "date")):
            if self._columns[name].number:
                typed.append(self._number(_without_thousands(frame, name), block))
            elif name in ("time", "left_at"):
                typed.append(self._time(frame, name, block))
            else:
                typed.append(self._text(frame[name]))
        good = pl.DataFrame(typed)
        self._refuse_a_crowd(good, block)
        if not self._faults:
            return good, block.rejects
        first = pl.coalesce(pl.when(fault.rows).then(number) for number, fault in enumerate(self._faults))
        faults = pl.select(first).to_series()
        return good.filter(faults.is_null()), block.rejects + self._rejects(frame, good, faults)

    def _with_user(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Where nothing else names the user, an `id` that repeats does: it cannot be numbering the rows."""
        if "id" not in frame or "text" in self._columns:
            return frame
        if self._id_is_user is None and len(frame):
            ids = frame["id"].drop_nulls()
            self._id_is_user = "user" not in frame and ids.n_unique() * 2 <= len(ids) > 0
        return frame.rename({"id": "user"}) if self._id_is_user and "user" not in frame else frame.drop("id")

    def _refuse_a_crowd(self, rows: pl.DataFrame, block: Block) -> None:
        """A table whose user column went unrecognised must not be read as one person's."""
        anonymous = "time" in block.names and not {"user", "device", "text"} & set(rows.columns)
        if anonymous and self._settings.user == "{file}" and not self._file.rows and _is_several_people(rows):
            raise GeokinError(
                f"{self._file.path} has no user column that geokin knows, yet its rows are in several places at once; "
                "name the column with --columns user=NAME, or the one user with --set input.user=NAME"
            )

    def _number(self, cells: pl.Series, block: Block) -> pl.Series:
        values = numbers(cells)
        self._find_faults(cells, values, Reason.WRONG_TYPE, f"{cells.name} is not a number")
        return from_e7(values) if plain(block.names.get(cells.name, "")).endswith("e7") else values

    def _time(self, frame: pl.DataFrame, name: str, block: Block) -> pl.Series:
        in_utc = re.search("utc|gmt", block.names.get(name, ""), re.IGNORECASE)
        time_s, why = self._clock.read(frame[name], frame, "UTC" if in_utc else self._settings.timezone or block.zone)
        if "after_min" in frame:  # a path point of an iPhone's Timeline
            minutes = numbers(frame["after_min"]).zip_with(frame["after_min"].is_not_null(), pl.Series([0.0]))
            time_s = (time_s + 60 * minutes).set(~minutes.is_finite().fill_null(False), None)
        self._find_faults(frame[name], time_s, Reason.BAD_TIME, f"{name} " + (UNREADABLE if why is None else why))
        return time_s.alias(name)

    def _text(self, cells: pl.Series) -> pl.Series:
        if cells.name == "text":
            self._fault(cells.is_null(), Reason.MISSING_FIELD, "text is missing")
            return texts(cells)
        if cells.name != "id":  # users and devices are few, and it is enough to see that each is in order
            cells = cells if cells.dtype == pl.Categorical() else texts(cells).cast(pl.Categorical)
            distinct = cells.unique().cast(pl.String)
            names = self._tidied(distinct)
            if names.equals(distinct) and not names.has_nulls() and (names.str.len_bytes() <= MAX_ID_CHARS).all():
                return cells
        names = self._tidied(texts(cells))
        if cells.name == "user" and self._columns["time"].required:
            self._fault(names.is_null(), Reason.MISSING_FIELD, "user is missing")
        detail = f"{cells.name} is longer than {MAX_ID_CHARS} characters"
        self._fault(names.str.len_chars() > MAX_ID_CHARS, Reason.TOO_LARGE, detail)
        return names

    def _tidied(self, names: pl.Series) -> pl.Series:
        """It also undoes what macOS does to a user's accents, and pandas to whole numbers in a column with a gap."""
        tidy = pl.first().str.strip_chars().replace("", None)
        if names.name == "user":
            if self._ids_are_floats is None:
                self._ids_are_floats = bool(names.str.contains(_WHOLE_FLOAT).all())
            tidy = (tidy.str.replace(_WHOLE_FLOAT, "$1") if self._ids_are_floats else tidy).str.normalize("NFC")
        return names.to_frame().select(tidy).to_series()

    def _find_faults(self, cells: pl.Series, values: pl.Series, reason: Reason, detail: str | pl.Series) -> None:
        if values.has_nulls():
            absent = cells.is_null() if values.null_count() == cells.null_count() else is_absent(cells)
            if self._columns[cells.name].required:
                self._fault(absent, Reason.MISSING_FIELD, f"{cells.name} is missing")
            self._fault(values.is_null() & ~absent, reason, detail)

    def _fault(self, rows: pl.Series, reason: Reason, detail: str | pl.Series) -> None:
        if rows.any():
            self._faults.append(_Fault(rows, reason, detail))

    def _rejects(self, frame: pl.DataFrame, typed: pl.DataFrame, faults: pl.Series) -> list[Rejected]:
        rows = faults.is_not_null().arg_true()
        users = typed["user"][rows].to_list() if "user" in typed else [self._file.user] * len(rows)
        inputs = pl.DataFrame([texts(cells) if cells.dtype.is_temporal() else cells for cells in frame[rows]])
        rejects = []
        for row, number, user, cells in zip(rows, faults[rows], users, inputs.iter_rows(named=True), strict=True):
            fault, line = self._faults[number], cells.pop("line")
            detail = fault.detail if isinstance(fault.detail, str) else fault.detail[row]
            user = user if user and len(user) <= MAX_ID_CHARS else None
            text = msgspec.json.encode(cells, enc_hook=str)
            rejects.append(self._file.reject(line, fault.reason, detail, text, user))
        return rejects


def _with_date(frame: pl.DataFrame) -> pl.DataFrame:
    """Puts a `date` column in front of the times that are only a time of day."""
    for name in ("time", "left_at"):
        if "date" in frame and name in frame and frame.schema[name] in (pl.String, pl.Time):
            time, date = texts(frame[name]).str.strip_chars(), texts(frame["date"]).str.strip_chars()
            whole = pl.when(time.str.contains(_TIME_OF_DAY)).then(date + " " + time).otherwise(time)
            frame = frame.with_columns(whole.alias(name))
    return frame


def _without_thousands(frame: pl.DataFrame, name: str) -> pl.Series:
    """An accuracy of 1,200 m or 1 200 m. The latitudes show whether its comma is the decimal mark."""
    cells = frame[name]
    if name != "accuracy" or cells.dtype != pl.String or frame.schema["lat"] != pl.String:
        return cells
    marks = r"\s." if frame["lat"].head(100).str.contains(",", literal=True).any() else r"\s,"
    grouped = cells.str.contains(rf"^\s*[1-9]\d?\d?(?:[{marks}]\d{{3}})+(?:[^{marks}\d]|\s\D|\s?$)").fill_null(False)
    return cells.str.replace_all(f"[{marks}]", "").zip_with(grouped, cells) if grouped.any() else cells


def _is_several_people(rows: pl.DataFrame) -> bool:
    """Whether, in time order, many rows lie further from the one before than anybody travels."""
    time_s, lat, lon = (rows[name].to_numpy() for name in ("time", "lat", "lon"))
    order = time_s.argsort(kind="stable")
    with np.errstate(all="ignore"):
        east = np.cos(np.radians(lat[order[1:]])) * ((np.diff(lon[order]) + 180) % 360 - 180)
        step_m = 111_000 * np.hypot(np.diff(lat[order]), east)
        located = (lat != 0)[order]  # a receiver with no fix may report zeros
        leaps = (step_m > np.maximum(_LEAP_M, _LEAP_M_PER_S * np.diff(time_s[order]))) & located[1:] & located[:-1]
    return bool(leaps.sum() >= max(10, len(rows) / 4))
