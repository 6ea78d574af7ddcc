"""Batches of fixes and visits as NumPy columns: what readers and decoders make, and stages take."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def _nowhere(row: int) -> str:
    return ""


@dataclass(slots=True)
class Points:
    """Rows in order of arrival, users interleaved. `user` indexes `users`, whose names are distinct."""

    users: list[str]
    user: NDArray[np.int32]
    time_s: Floats
    lat: Floats
    lon: Floats
    source: Callable[[int], str] = field(default=_nowhere, kw_only=True)  # where a row came from, for a reject

    def __len__(self) -> int:
        return len(self.user)

    def select(self, rows: slice | NDArray[Any]) -> Self:
        """Some of the rows, with only the users that they name, and no `source`."""
        held = ((each.name, getattr(self, each.name)) for each in fields(self))
        columns: dict[str, Any] = {name: column[rows] for name, column in held if isinstance(column, np.ndarray)}
        named = np.bincount(columns["user"], minlength=len(self.users)) > 0
        columns["user"] = (named.cumsum(dtype=np.int32) - 1)[columns["user"]]
        return replace(self, users=list(compress(self.users, named.tolist())), source=_nowhere, **columns)


@dataclass(slots=True)
class Fixes(Points):
    """`accuracy_m` is NaN where unknown. `device` indexes `devices`, in which "" is a device with no name."""

    accuracy_m: Floats
    devices: list[str]
    device: NDArray[np.int32]


@dataclass(slots=True)
class Visits(Points):
    """`left_s` equals `time_s` for a check-in."""

    left_s: Floats
