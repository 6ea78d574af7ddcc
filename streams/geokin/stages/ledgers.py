"""The histories table: every user's ledger. All but those in use are packed into a third of their size."""

from collections.abc import Iterable, Mapping
from math import inf

import numpy as np
from cramjam import lz4
from numpy.typing import NDArray

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_schemas.columns import Floats
from geokin_schemas.history import CANDIDATE, HEADER, Ledger

_PACKED_FROM_BYTES = 8 * CANDIDATE.itemsize  # packing a shorter one saves too little
_PADDING = bytes(CANDIDATE.itemsize - HEADER.size)  # makes a stored value whole rows
_PACKED = b"\0"  # a stored value starts with its version, which is never 0


class Ledgers:
    """`forgotten_s` has the cut-off of each user who has one."""

    def __init__(self) -> None:
        self.forgotten_s: dict[str, float] = {}
        self._open: dict[str, Ledger] = {}
        self._packed: dict[str, bytes] = {}
        self._unstored: dict[str, None] = {}

    def read(self, user: str) -> Ledger:
        """The user's ledger, or an empty one. A change to it counts only once it is given to `write`."""
        if ledger := self._open.get(user):
            return ledger
        held = self._packed.get(user)
        return Ledger.decode(_unpack(held)) if held else Ledger()

    def write(self, user: str, ledger: Ledger) -> None:
        self._open[user], self._unstored[user] = ledger, None
        if ledger.forgotten_s > -inf:
            self.forgotten_s[user] = ledger.forgotten_s

    def pack(self, spare: int = 0) -> None:
        """Packs the ledgers that were written to, if there are more than `spare`."""
        if len(self._open) > spare:
            self._packed.update({user: _pack(ledger.encode()) for user, ledger in self._open.items()})
            self._open = {}

    def take_changes(self) -> Iterable[tuple[bytes, bytes | None]]:
        """As they are now, though each is unpacked only when it is asked for."""
        self.pack()
        changed, self._unstored = [(user, self._packed[user]) for user in self._unstored], {}
        return ((user.encode(), _unpack(held)) for user, held in changed)

    def restore(self, stored: Mapping[bytes, bytes]) -> None:
        """It may be called with one stretch of the changelog after another, since no ledger is ever deleted."""
        for key, value in stored.items():
            user, forgotten_s = key.decode(), Ledger.decode(value).forgotten_s
            self._packed[user] = _pack(value)
            if forgotten_s > -inf:
                self.forgotten_s[user] = forgotten_s


def _pack(value: bytes) -> bytes:
    """The same byte of each candidate is much alike, so those are put side by side before they are compressed."""
    if len(value) < _PACKED_FROM_BYTES:
        return value
    rows = np.frombuffer(bytearray(_PADDING) + value, np.uint8).reshape(-1, CANDIDATE.itemsize)
    degrees = _positions(rows)
    units = np.rint(degrees * UNITS_PER_DEGREE)  # whole numbers have bytes to spare, and detected stays are in them
    if whole := (units / UNITS_PER_DEGREE).tobytes() == degrees.tobytes():
        degrees[:] = units
    return _PACKED + bytes([whole]) + bytes(lz4.compress_block(rows.T.tobytes()))


def _unpack(held: bytes) -> bytes:
    if not held.startswith(_PACKED):
        return held
    rows = np.frombuffer(bytes(lz4.decompress_block(held[2:])), np.uint8).reshape(CANDIDATE.itemsize, -1).T.copy()
    if held[1]:
        _positions(rows)[:] /= UNITS_PER_DEGREE
    return rows.tobytes()[len(_PADDING) :]


def _positions(rows: NDArray[np.uint8]) -> Floats:
    """A view of the candidates' `lat` and `lon`. The first row is the header."""
    return rows.view(np.float64)[1:, 2:4]
