"""Everybody's names and stays, at 18 bytes a stay."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.similarity.ragged import Ragged, Users, grown, slices
from geokin_schemas.errors import GeokinError
from geokin_schemas.history import STAY, History

# `kind` stands for the stay's labels in all semantic layers.
PACKED = np.dtype([("arrived_s", "<u4"), ("left_s", "<u4"), ("lat", "<i4"), ("lon", "<i4"), ("kind", "<u2")])
USER_BITS = 22
_FIELDS = ["arrived_s", "left_s", "lat", "lon"]


class HistoryStore:
    """Gives each user a number, and holds their stays under it."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.names: list[str] = []
        self.stays = Ragged(PACKED)
        self.hidden = np.zeros(0, np.bool_)
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.names)

    def put(self, histories: Mapping[str, History]) -> tuple[Users, NDArray[np.bool_]]:
        """Returns the users' numbers, and whose histories differ from those held."""
        users = np.fromiter(map(self._number, histories), np.int64, len(histories))
        self.stays.grow(len(self))
        self.hidden = grown(self.hidden, len(self))
        hidden = np.array([history.hidden for history in histories.values()], np.bool_)
        arrays = [history.stays for history in histories.values()]
        lengths = np.fromiter(map(len, arrays), np.int64, len(arrays))
        differs = (self.hidden[users] != hidden) | (self.stays.length[users] != lengths)
        self.hidden[users] = hidden
        for part in slices(lengths, 100_000):
            packed, owner = _pack(arrays[part]), np.repeat(np.arange(part.start, part.stop), lengths[part])
            if (alike := ~differs[owner]).any():
                held = self.stays.rows.take(self.stays.positions(users[part][~differs[part]]))
                differs[owner[alike][held[_FIELDS] != packed[alike][_FIELDS]]] = True
                packed = packed[differs[owner]]
            self.stays.put(users[part][differs[part]], lengths[part][differs[part]], packed)
        return users, differs

    def erase(self, names: list[str]) -> Users:
        """Wipes these users' names and stays. Their numbers are not given out again until they are recycled."""
        users = np.array([self.numbers.pop(name) for name in names], np.int64)
        self.stays.put(users, np.zeros_like(users), np.zeros(0, PACKED))
        for user in users:
            self.names[user] = ""
        return users

    def recycle(self, users: list[int]) -> None:
        self._free += users

    def histories(self, users: Users) -> list[History]:
        stays, lengths = unpack(self.stays.rows.take(self.stays.positions(users))), self.stays.length[users]
        order = np.repeat(np.arange(len(users)) * 2.0**32, lengths) + stays["arrived_s"]
        if (order[1:] < order[:-1]).any():  # stays that are not scored are kept last
            stays = stays[np.argsort(order, kind="stable")]
        bounds = [0, *np.cumsum(lengths).tolist()]
        return [History(stays[start:end]) for start, end in pairwise(bounds)]

    def _number(self, name: str) -> int:
        user = self.numbers.get(name)
        if user is None:
            if not self._free:
                if len(self) == 2**USER_BITS:
                    raise GeokinError(f"one deployment ranks at most {2**USER_BITS:,} users: run one per region")
                self._free.append(len(self))
                self.names.append("")
            user = self.numbers[name] = self._free.pop()
            self.names[user] = name
        return user


def unpack(packed: NDArray[np.void]) -> NDArray[np.void]:
    stays = np.zeros(len(packed), STAY)
    for field in _FIELDS:
        stays[field] = packed[field] / (UNITS_PER_DEGREE if field in ("lat", "lon") else 1)
    return stays


def _pack(arrays: list[NDArray[np.void]]) -> NDArray[np.void]:
    dtype = arrays[0].dtype
    if all(array.dtype == dtype for array in arrays):  # joining bytes is many times as quick as joining records
        stays = np.frombuffer(b"".join([array.tobytes() for array in arrays]), dtype)
    else:
        stays = np.concatenate([array[_FIELDS].astype(STAY) for array in arrays])
    packed = np.zeros(len(stays), PACKED)
    for time in ("arrived_s", "left_s"):
        packed[time] = stays[time].clip(0, 2**32 - 1)
    for angle in ("lat", "lon"):
        packed[angle] = np.rint(stays[angle] * UNITS_PER_DEGREE)
    return packed
