"""A user's stays, as the stages store them and as the ranker takes them."""

import struct
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import NDArray

from geokin_schemas.errors import GeokinError

VERSION = 1

STAY = np.dtype([("arrived_s", "<f8"), ("left_s", "<f8"), ("lat", "<f8"), ("lon", "<f8")])

# What one of a user's devices, or a visit, says about a stay.
CANDIDATE = np.dtype(
    [
        *STAY.descr,
        ("fixes", "<u4"),
        ("inferred_s", "<u4"),
        ("source", "<u4"),  # `VISITS`, or a hash of the device's name
        ("closed", "?"),
        ("moves", "u1"),  # at how many of its two ends the device was seen moving
        ("shown", "?"),  # it is on the stays topic
        ("ranked", "?"),  # it is also within the history's bounds
    ]
)
VISITS = 0

HEADER = struct.Struct("<B?6xQQd")


@dataclass(slots=True)
class History:
    """`stays` is in time order and has at least the fields of `STAY`. A `hidden` user is in nobody's lists."""

    stays: NDArray[np.void]
    hidden: bool = False


@dataclass(slots=True)
class Ledger:
    """All that is stored of a user besides their detectors. `candidates` is an array of `CANDIDATE`, as bytes."""

    hidden: bool = False
    stay_revision: int = 0
    post_revision: int = 0
    forgotten_s: float = -inf
    candidates: bytes = b""

    def encode(self) -> bytes:
        header = HEADER.pack(VERSION, self.hidden, self.stay_revision, self.post_revision, self.forgotten_s)
        return header + self.candidates

    @classmethod
    def decode(cls, stored: bytes) -> "Ledger":
        if not stored or stored[0] != VERSION:
            raise GeokinError(f"a stored history is not in format version {VERSION}, the only one known")
        if len(stored) % CANDIDATE.itemsize != HEADER.size:
            raise GeokinError("a stored history is damaged")
        _, hidden, stay_revision, post_revision, forgotten_s = HEADER.unpack_from(stored)
        return cls(hidden, stay_revision, post_revision, forgotten_s, stored[HEADER.size :])

    def history(self) -> History | None:
        """None if the user has no stay."""
        candidates = np.frombuffer(self.candidates, CANDIDATE)
        ranked = self.candidates[CANDIDATE.itemsize - 1 :: CANDIDATE.itemsize]
        stays = candidates.compress(candidates["ranked"]) if b"\0" in ranked else candidates
        return History(stays, self.hidden) if len(stays) else None


def decode_history(stored: bytes) -> History | None:
    """The history in a value of the histories table, or None if the user has no stay or was forgotten."""
    return Ledger.decode(stored).history()
