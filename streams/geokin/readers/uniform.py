"""The quick ways through JSON records that are all alike. Whatever they refuse is left to the general way."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from geokin.readers.json_text import UNDECODABLE
from geokin_schemas.columns import Fixes

TOPIC_FIELDS = {"v", "user", "time", "lat", "lon", "accuracy", "device"}

_TYPES: dict[Any, type] = {pl.String: str, pl.Int64: int, pl.Float64: float}


class _Coordinates(msgspec.Struct, array_like=True, gc=False):
    lon: float
    lat: float


class _Point(msgspec.Struct, gc=False):
    coordinates: _Coordinates


class Uniform:
    """Decodes flat records, or GeoJSON points, that have no new key and whose values are typed as in `sample`.

    That spares a dictionary for each record and a look at each value. `keys` are those of the records or of their
    properties. It raises `KeyError` or `ValueError` if the records are of no such kind.
    """

    def __init__(self, keys: Iterable[str], names: Mapping[str, str], sample: pl.DataFrame, features: bool) -> None:
        self.names = names
        self._schema = {name: sample.schema[name] for name in names}
        types = {name: _TYPES[type(kind)] | None for name, kind in self._schema.items()}
        wanted = {key: name for name, key in names.items()}
        inner = set(keys) - ({"lat", "lon"} if features else set())
        self._paths = {name: f"properties.{name}" if features else name for name, key in names.items() if key in inner}
        record = _struct(inner, wanted, types)
        if features:
            own = {name: name for name in names.keys() & {"id"} - self._paths.keys()}
            self._paths |= own | {axis: f"geometry.coordinates.{axis}" for axis in ("lat", "lon")}
            self._schema |= {"lat": pl.Float64(), "lon": pl.Float64()}
            wanted = {"properties": "properties", "geometry": "geometry"} | {names[name]: name for name in own}
            record = _struct(
                {"type", "id", "bbox", *wanted}, wanted, types | {"properties": record, "geometry": _Point}
            )
        self._getters = {name: attrgetter(self._paths[name]) for name in names}
        self._lines, self._array = msgspec.json.Decoder(record), msgspec.json.Decoder(list[record])  # type: ignore[valid-type]

    def decode(self, piece: bytes, lines: bool) -> pl.DataFrame | None:
        try:
            records = self._lines.decode_lines(piece) if lines else self._array.decode(piece)
            getters = self._getters.items()
            return pl.DataFrame([pl.Series(name, list(map(get, records)), self._schema[name]) for name, get in getters])
        except (*UNDECODABLE, AttributeError, TypeError, OverflowError):  # no geometry, or more than 64 bits
            return None


def _struct(keys: Iterable[str], wanted: Mapping[str, str], types: Mapping[str, Any]) -> Any:
    fields = {wanted.get(key, f"_{number}"): key for number, key in enumerate(keys)}
    declared = [(name, types.get(name, msgspec.Raw), None) for name in fields]
    return msgspec.defstruct("Record", declared, rename=fields, forbid_unknown_fields=True, gc=False)


def decode_topic_lines(piece: bytes, first_line: int) -> tuple[pl.DataFrame, int] | None:
    """Lines that a worker would take as they are, through its compiled decoder; and how many lines there were."""
    from geokin.stages.decode import Spans, decode_fixes

    ends = np.flatnonzero(np.frombuffer(piece, np.uint8) == ord("\n"))
    lines, half = Spans(piece, np.append(0, ends[:-1] + 1), ends), len(ends) // 2
    with ThreadPoolExecutor(2) as pool:
        halves = list(pool.map(decode_fixes, [lines[:half], lines[half:]]))
    if any(decoded.faults or decoded.controls for decoded in halves):
        return None
    frames = [_frame(each.fixes, each.record + first_line + at) for each, at in zip(halves, (0, half), strict=True)]
    return pl.concat(frames, how="diagonal", rechunk=True), len(ends)  # a copy frees the decoder's far larger arrays


def _frame(fixes: Fixes, lines: NDArray[np.int64]) -> pl.DataFrame:
    columns: dict[str, Any] = {"time": fixes.time_s, "lat": fixes.lat, "lon": fixes.lon, "accuracy": fixes.accuracy_m}
    columns["user"] = pl.Series(fixes.users, dtype=pl.Categorical).gather(fixes.user)
    if any(fixes.devices):
        columns["device"] = pl.Series(fixes.devices, dtype=pl.Categorical).gather(fixes.device)
    return pl.DataFrame(columns | {"line": lines})
