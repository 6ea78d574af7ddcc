"""Local time, by the time zone that each position lies in."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tzfpy import get_tz

from geokin_schemas.errors import GeokinError

DAY_S = 86_400
SOLAR_S_PER_DEGREE = DAY_S // 360  # the sun's time is near enough for telling night from day
_FIRST_S, _LAST_S = -6.2e10, 2.5e11  # what a datetime can hold


def utc_offset_s(lat: ArrayLike, lon: ArrayLike, time_s: ArrayLike) -> NDArray[np.float64]:
    """Seconds to add to UTC to get the clock time there and then. It is 0 where a position or time is NaN.

    The map of zones (35 MB) is opened at the first call.
    """
    lats, lons, times = np.broadcast_arrays(lat, lon, np.asarray(time_s, np.float64))
    offsets = np.zeros(times.shape)
    known = np.isfinite(lats + lons + times)
    zones = list(map(get_tz, lons[known].tolist(), lats[known].tolist()))
    times = times[known].clip(_FIRST_S, _LAST_S)
    codes = {zone: code for code, zone in enumerate(set(zones))}
    if len(codes) == 1:
        offsets[known] = _offsets_in(zones[0], times)
    elif codes:
        code_of = np.fromiter(map(codes.__getitem__, zones), np.int16, len(zones))
        found = np.empty(len(zones))
        for zone, code in codes.items():
            rows = np.flatnonzero(code_of == code)
            found[rows] = _offsets_in(zone, times[rows])
        offsets[known] = found
    return offsets


def zone_at(lat: float, lon: float) -> str:
    """The zone's name, such as "Asia/Shanghai"."""
    return get_tz(lon, lat)


def _offsets_in(zone: str, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """Asks the zone once a day, and once for each time only on the days when its clocks change."""
    days, day_of = np.unique(times_s // DAY_S, return_inverse=True)
    offsets = np.array([_offset_all_day(zone, day) for day in days.tolist()])[day_of]
    for row in np.flatnonzero(np.isnan(offsets)):
        offsets[row] = _offset_at(zone, times_s[row])
    return offsets


@lru_cache(maxsize=20_000)
def _offset_all_day(zone: str, day: float) -> float:
    first = _offset_at(zone, day * DAY_S)
    return first if first == _offset_at(zone, (day + 1) * DAY_S) else np.nan


def _offset_at(zone: str, time_s: float) -> float:
    try:
        offset = datetime.fromtimestamp(time_s, ZoneInfo(zone or "UTC")).utcoffset()
    except ZoneInfoNotFoundError:
        raise GeokinError("a time zone is newer than this machine's rules: upgrade the tzdata package") from None
    return offset.total_seconds() if offset else 0.0
