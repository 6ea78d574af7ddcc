"""Weighs votes by where the user has just been, as a gravity model with competing destinations.

These kernels take microseconds, so they keep the GIL: beside a busy thread, getting it back takes milliseconds.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import EARTH_RADIUS_M, METRES_PER_DEGREE, distance_m
from geokin_schemas.columns import Floats

RECENT_STAYS = 16  # the nth newest weighs 1 / n^2
NEAR_M = 50.0  # past this, a stay's pull falls with the root of the distance
RIVALS = 128  # the places with most votes, which others compete with
RIVAL_M = 3000.0  # a rival this far away counts half
RIVALRY_EXPONENT = 0.7
BEEN_THERE_M = 20.0  # a position is too rough to tell POIs apart that are this close to it


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def attraction(votes: Floats, lat: Floats, lon: Floats, stay_lat: Floats, stay_lon: Floats) -> Floats:
    """Each place's share of the pull on a user. Places come in falling order of `votes`, and stays in time order."""
    x, y, z = _in_space(lat, lon)
    stay_x, stay_y, stay_z = _in_space(stay_lat[-RECENT_STAYS:], stay_lon[-RECENT_STAYS:])
    pull, weights, one = np.empty(len(votes)), votes.astype(np.float32), np.float32(1)
    for place in range(len(votes)):
        nearness = rivalry = np.float32(0)
        for stay in range(len(stay_x)):
            square = (x[place] - stay_x[stay]) ** 2 + (y[place] - stay_y[stay]) ** 2 + (z[place] - stay_z[stay]) ** 2
            nearness += one / (
                np.sqrt(np.sqrt(one + square / np.float32(NEAR_M**2))) * np.float32(len(stay_x) - stay) ** 2
            )
        for rival in range(min(len(votes), RIVALS)):
            square = (x[place] - x[rival]) ** 2 + (y[place] - y[rival]) ** 2 + (z[place] - z[rival]) ** 2
            rivalry += weights[rival] / (one + square / np.float32(RIVAL_M**2))
        pull[place] = votes[place] * nearness / (rivalry + votes[place] * (place >= RIVALS)) ** RIVALRY_EXPONENT
    return pull / pull.sum()


@numba.njit(cache=True)
def _in_space(lat: Floats, lon: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    """Metres from the Earth's centre, between which a distance takes no trigonometry."""
    x, y, z = np.empty(len(lat), np.float32), np.empty(len(lat), np.float32), np.empty(len(lat), np.float32)
    for row in range(len(lat)):
        north, east = np.radians(lat[row]), np.radians(lon[row])
        across = EARTH_RADIUS_M * np.cos(north)
        x[row], y[row], z[row] = across * np.cos(east), across * np.sin(east), EARTH_RADIUS_M * np.sin(north)
    return x, y, z


@numba.njit(cache=True)
def first_in_reach(
    lat: Floats, lon: Floats, stay_lat: Floats, stay_lon: Floats, reach_m: float, wanted: int
) -> NDArray[np.int64]:
    """The indices of the first `wanted` places that are in reach of one of the stays, and not at any of them."""
    chosen, count = np.empty(wanted, np.int64), 0
    for place in range(len(lat)):
        nearest_m = np.inf
        for stay in range(len(stay_lat)):
            limit_m = BEEN_THERE_M if nearest_m <= reach_m else reach_m
            if abs(stay_lat[stay] - lat[place]) * METRES_PER_DEGREE <= limit_m:
                nearest_m = min(nearest_m, distance_m(stay_lat[stay], stay_lon[stay], lat[place], lon[place]))
        if BEEN_THERE_M < nearest_m <= reach_m:
            chosen[count], count = place, count + 1
            if count == wanted:
                break
    return chosen[:count]
