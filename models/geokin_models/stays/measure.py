"""Distances and times between entries, for the detector's inner loops. Positions are in an entry's units."""

from typing import Any

import numpy as np

from geokin_models.geo import METRES_PER_DEGREE, UNITS_PER_DEGREE, distance_m
from geokin_models.stays.layout import Records, Row, inlined

_TURN = 360.0 * UNITS_PER_DEGREE
_RADIANS_PER_UNIT = 2 * np.pi / _TURN
_METRES_PER_UNIT = METRES_PER_DEGREE / UNITS_PER_DEGREE
_FLAT_UNITS = 0.5 * UNITS_PER_DEGREE


@inlined
def wrapped(lon: float) -> float:
    return lon - _TURN if lon > _TURN / 2 else lon + _TURN if lon < -_TURN / 2 else lon


@inlined
def _apart_m2(entry: Row, lat: float, lon: float) -> float:
    """The haversine distance, squared. Nearby, a plane and two series give it to a millimetre, and much sooner."""
    north, east = entry.lat - lat, entry.lon - lon
    if max(abs(north), abs(east)) > _FLAT_UNITS:
        degrees = 1 / UNITS_PER_DEGREE
        return distance_m(lat * degrees, lon * degrees, entry.lat * degrees, entry.lon * degrees) ** 2
    angle = lat * _RADIANS_PER_UNIT
    x = angle * angle
    cosine = 1 - x * (1 / 2 - x * (1 / 24 - x * (1 / 720 - x * (1 / 40_320 - x * (1 / 3_628_800)))))
    sine = angle * (1 - x * (1 / 6 - x * (1 / 120 - x * (1 / 5040))))
    east *= cosine - north * (sine * (_RADIANS_PER_UNIT / 2))  # the cosine half way between the two
    return (north * north + east * east) * _METRES_PER_UNIT**2


@inlined
def apart_m(entry: Row, lat: float, lon: float) -> float:
    return np.sqrt(_apart_m2(entry, lat, lon))


@inlined
def beyond(entry: Row, lat: float, lon: float, metres: float) -> bool:
    return abs(entry.lat - lat) * _METRES_PER_UNIT > metres or _apart_m2(entry, lat, lon) > metres * metres


@inlined
def between_m(a: Row, b: Row) -> float:
    return apart_m(a, float(b.lat), float(b.lon))


@inlined
def at_s(entry: Row) -> Any:
    """An entry's time, signed so that it can be subtracted from."""
    return np.int64(entry.time_s)


@inlined
def elapsed_s(earlier: Row, later: Row) -> int:
    return at_s(later) - at_s(earlier)


@inlined
def first_from(entries: Records, low: int, high: int, time_s: int) -> int:
    """The first index from `low` whose entry is at or after `time_s`, or `high`."""
    while low < high:
        middle = (low + high) // 2
        if entries[middle].time_s < time_s:
            low = middle + 1
        else:
            high = middle
    return low
