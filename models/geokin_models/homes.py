"""Where a user probably lives."""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import METRES_PER_DEGREE, distance_m
from geokin_models.localtime import DAY_S, SOLAR_S_PER_DEGREE
from geokin_schemas.columns import Floats

HOME_RADIUS_M = 100.0
_ASLEEP_S = 4 * 3600
_NIGHT_BEGINS_S = 23 * 3600  # it ends at 04:00, before early commuters and flights
_FEWEST_NIGHTS = 3


def at_home(stays: NDArray[np.void]) -> NDArray[np.bool_]:
    """Which of one user's stays, in time order, are at a likely home.

    That is a stay that lasts through 04:00, or any stay at a place where the user was seen between 23:00 and 04:00
    on three nights, and on a quarter of the nights that they were seen at all. That rule finds homes in check-ins too.
    """
    columns = (np.ascontiguousarray(stays[name]) for name in ("arrived_s", "left_s", "lat", "lon"))
    return _at_home(*columns)


@numba.njit(cache=True)  # too short to be worth releasing the GIL for
def _at_home(arrived_s: Floats, left_s: Floats, lat: Floats, lon: Floats) -> NDArray[np.bool_]:
    size = len(lat)
    home = np.zeros(size, np.bool_)
    places = np.empty(size, np.int64)  # the first stay at each place seen at night
    nights, counted = np.zeros(size), np.empty(size)  # for each place: how many nights, and the last of them
    found, all_nights, all_counted = 0, 0.0, -np.inf
    for stay in range(size):
        solar_s = lon[stay] * SOLAR_S_PER_DEGREE
        arrived, left = arrived_s[stay] + solar_s, left_s[stay] + solar_s
        home[stay] = (left - _ASLEEP_S) // DAY_S > (arrived - _ASLEEP_S) // DAY_S
        first, last = (arrived - _ASLEEP_S) // DAY_S, (left - _NIGHT_BEGINS_S) // DAY_S
        if last < first:
            continue
        place = 0
        while place < found and not _near(lat, lon, stay, places[place]):
            place += 1
        if place == found:
            places[place], counted[place], found = stay, -np.inf, found + 1
        nights[place] += max(0.0, last - max(first - 1, counted[place]))
        all_nights += max(0.0, last - max(first - 1, all_counted))
        counted[place], all_counted = max(last, counted[place]), max(last, all_counted)
    for place in range(found):
        if nights[place] >= max(_FEWEST_NIGHTS, all_nights / 4):
            for stay in range(size):
                home[stay] |= _near(lat, lon, stay, places[place])
    return home


@numba.njit(cache=True, nogil=True)
def _near(lat: Floats, lon: Floats, one: int, other: int) -> bool:
    if abs(lat[one] - lat[other]) > HOME_RADIUS_M / METRES_PER_DEGREE:
        return False
    return distance_m(lat[one], lon[one], lat[other], lon[other]) <= HOME_RADIUS_M
