"""The records that the detector's kernels share.

A *track* is one device of one user: a list of entries in time order. Recent entries are fixes as they came. Older
ones are folded into the few that late data could still need (`fold`). Stays are a function of that list (`scan`).
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from geokin_models.stays.settings import StaySettings

Records = NDArray[np.void]
Row = Any  # one element of `Records`; in a kernel its fields are attributes

# These kernels allocate nothing, and counting references to their arguments would take most of their time.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
kernel = numba.njit(**_OPTIONS)
inlined = numba.njit(**_OPTIONS, forceinline=True)

# What lies between an entry and the one before it.
OPEN = 0  # nothing that is known, so a late fix may go there
SHUT = 1  # nothing, and late fixes are no longer taken
STILL = 2  # folded fixes, all at one place
MOVED = 3  # other folded fixes

ENTRY = np.dtype(
    [
        ("time_s", "<u4"),
        ("lat", "<i4"),
        ("lon", "<i4"),
        ("accuracy_m", "<u2"),
        ("folded", "<u2"),  # how many fixes a summary stands for; 0 for a fix as it came
        ("link", "u1"),
    ]
)

# A scan in progress: it has examined `seen` entries, and its run of fixes is `first` to `last`.
RUN = np.dtype(
    [
        ("lat", "<f8"),
        ("lon", "<f8"),
        ("weight", "<f8"),
        ("seen", "<i4"),
        ("first", "<i4"),
        ("last", "<i4"),
        ("arrived_s", "<u4"),
        ("fixes", "<u4"),
        ("inferred_s", "<u4"),
        ("pace_s", "<u4"),  # the shortest gap so far, which tells how often the device reports
        ("accuracy_m", "<u2"),  # the best so far
        ("staying", "?"),  # the run has qualified
        ("travelled", "?"),  # the device was seen coming
    ]
)
HEAD, CHECKPOINT = range(2)  # a track's two runs

TRACK = np.dtype(
    [
        ("offset", "<i8"),  # of its entries in the arena
        ("size", "<i4"),
        ("capacity", "<i4"),  # it is folded on reaching this size
        ("unflushed", "?"),  # its ongoing stay may have grown since it was reported
        ("changed", "?"),  # since it was last stored
        ("heard", "?"),  # since the last look for quiet tracks
    ]
)

# A stay as a scan finds it, or a change to one. Positions are in degrees.
FOUND = np.dtype(
    [
        ("arrived_s", "<f8"),
        ("left_s", "<f8"),
        ("lat", "<f8"),
        ("lon", "<f8"),
        ("fixes", "<u4"),
        ("inferred_s", "<u4"),
        ("first", "<i4"),
        ("last", "<i4"),
        ("track", "<i4"),
        ("closed", "?"),
        ("moves", "u1"),  # at how many of its two ends the device was seen moving
        ("removed", "?"),
    ]
)


class Rules(NamedTuple):
    """`StaySettings` as kernels take them."""

    radius_m: float
    min_duration_s: int
    clean: bool
    step_s: int
    max_gap_s: int
    silence_s: int
    walk_m: float
    excursion_s: int
    horizon_s: int
    refresh_s: int


def rules_of(settings: StaySettings) -> Rules:
    rules = Rules(**{name: kind(getattr(settings, name)) for name, kind in Rules.__annotations__.items()})
    return rules if rules.clean else rules._replace(max_gap_s=2**32, silence_s=2**32)


def readable(column: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A read-only view. Columns come both writable and not, and a kernel would be compiled for each mixture."""
    view = np.ascontiguousarray(column, dtype).view()
    view.flags.writeable = False
    return view
