"""Distances on the sphere."""

import numba
import numpy as np

EARTH_RADIUS_M = 6_371_000.0
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180
UNITS_PER_DEGREE = 10_000_000  # of a position that is held as whole numbers: about a centimetre each


@numba.njit(cache=True, nogil=True)
def distance_m(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """The haversine distance. It takes arrays too."""
    north, east = np.sin(np.radians(lat2 - lat1) / 2), np.sin(np.radians(lon2 - lon1) / 2)
    haversine = north * north + np.cos(np.radians(lat1)) * np.cos(np.radians(lat2)) * east * east
    return 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))
