"""Stay detection for many users at once, a batch at a time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.stays.feed import Integers, gather
from geokin_models.stays.layout import ENTRY, Records, readable, rules_of
from geokin_models.stays.settings import StaySettings
from geokin_models.stays.tracks import Tracks
from geokin_schemas.columns import Fixes

MAX_DEVICES = 32
NEAR_FIX_S = 600  # a fix tells where its user was for this long on either side

_Name = str | tuple[str, str]  # of a track: a user, or a user and a named device
_SEPARATOR = b"\xff"  # never part of UTF-8


class Changes(NamedTuple):
    """Stays that are new, changed or removed (`FOUND`), in order for each track, with the user and device of each."""

    stays: Records
    users: list[str]
    devices: list[str]


def _parts(name: _Name) -> tuple[str, str]:
    return (name, "") if isinstance(name, str) else name


def _key(name: _Name) -> bytes:
    return name.encode() if isinstance(name, str) else name[0].encode() + _SEPARATOR + name[1].encode()


def _name(key: bytes) -> _Name:
    user, _, device = key.partition(_SEPARATOR)
    return (user.decode(), device.decode()) if device else user.decode()


class Detector:
    """Follows each device of each user. Its state depends on the order of the fixes, not on how they are batched."""

    def __init__(self, settings: StaySettings) -> None:
        self._rules = rules_of(settings)
        self._forgotten: set[bytes] = set()
        self.restore({})

    def feed(self, fixes: Fixes, usable: NDArray[np.bool_], counts: Counter[str]) -> Changes:
        """Takes the `usable` fixes, whose values must be in range, and adds what became of them to `counts`.

        `usable` is cleared for fixes from a user's devices past `MAX_DEVICES`.
        """
        group, names = self._groups(fixes)
        slots = np.fromiter(map(self._slots.get, names, repeat(-1)), np.int64, len(names))
        batch, ends = np.empty(len(fixes), ENTRY), np.zeros(len(names), np.int64)
        columns = readable(fixes.time_s), readable(fixes.lat), readable(fixes.lon), readable(fixes.accuracy_m)
        gather(group, usable, columns, self._rules.clean, ends, batch)
        if (slots < 0).any():
            new = np.flatnonzero((slots < 0) & (np.diff(ends, prepend=0) > 0))
            if any(fixes.devices):  # the first to come are the ones followed
                new = new[np.argsort(np.unique(group[usable & (slots < 0)[group]], return_index=True)[1])]
            slots[new] = [self._add(names[number]) for number in new.tolist()]
            self._tracks.reserve(len(self._names))
            if (slots[new] < 0).any():
                usable &= (slots >= 0)[group]
                return self.feed(fixes, usable, counts)
        stays, fates = self._tracks.feed(batch, ends, slots)
        counts.update(dict(zip(("used", "thinned", "late"), fates.tolist(), strict=True)))
        return self._changes(stays)

    @staticmethod
    def _groups(fixes: Fixes) -> tuple[NDArray[np.int32], list[str] | list[_Name]]:
        """The tracks in a batch, and each row's index among them."""
        if not any(fixes.devices):
            return readable(fixes.user, np.int32), fixes.users
        pairs, group = np.unique(fixes.user.astype(np.int64) * len(fixes.devices) + fixes.device, return_inverse=True)
        users, devices = (part.tolist() for part in np.divmod(pairs, len(fixes.devices)))
        named = zip(map(fixes.users.__getitem__, users), map(fixes.devices.__getitem__, devices), strict=True)
        return readable(group, np.int32), [pair if pair[1] else pair[0] for pair in named]

    def _add(self, name: _Name) -> int:
        if not isinstance(name, str):
            devices = self._devices.setdefault(name[0], [])
            if len(devices) == MAX_DEVICES:
                return -1
            devices.append(name[1])
        self._slots[name] = len(self._names)
        self._names.append(name)
        return len(self._names) - 1

    def _slots_of(self, users: Iterable[str]) -> Integers:
        names: list[_Name] = list(dict.fromkeys(users))
        if self._devices:
            names += [(user, device) for user, _ in map(_parts, names) for device in self._devices.get(user, ())]
        return np.array([slot for slot in map(self._slots.get, names) if slot is not None], np.int64)

    def _changes(self, stays: Records) -> Changes:
        parts = [_parts(self._names[slot]) for slot in stays["track"].tolist()]
        return Changes(stays, [user for user, _ in parts], [device for _, device in parts])

    def _users(self, slots: Integers) -> list[str]:
        return list(dict.fromkeys(_parts(self._names[slot])[0] for slot in slots.tolist()))

    def flush(self, users: Iterable[str]) -> Changes:
        """The users' last stays as they now stand. What later fixes will give is unchanged."""
        return self._changes(self._tracks.flush(self._slots_of(users)))

    def unflushed(self) -> list[str]:
        """The users whose last stay may have grown since it was reported."""
        return self._users(self._tracks.unflushed())

    def quiet(self) -> list[str]:
        """The unflushed users with a device that sent nothing since the last call."""
        return self._users(self._tracks.quiet())

    def forget(self, user: str) -> None:
        slots = self._slots_of([user]).tolist()
        self._tracks.clear(slots)
        self._devices.pop(user, None)
        for slot in slots:
            name, self._names[slot] = self._names[slot], ""
            del self._slots[name]
            self._forgotten.add(_key(name))

    def position(self, user: str, time_s: float) -> tuple[float, float] | None:
        """Where the user was at a time: in the stay in hand, or at the fix nearest to it.

        Of several devices, the one that got there last is believed.
        """
        best: tuple[int, float, float] | None = None
        for slot in self._slots_of([user]).tolist():
            entries, stays = self._tracks.entries(slot), self._tracks.in_hand(np.array([slot]))
            apart_s = np.abs(entries["time_s"] - float(time_s))
            if len(stays) and stays["arrived_s"][0] <= time_s <= stays["left_s"][0]:
                place = (int(stays["arrived_s"][0]), stays["lat"].item(), stays["lon"].item())
            elif apart_s.min() <= NEAR_FIX_S:
                at_s, lat, lon = entries[apart_s.argmin()].item()[:3]
                place = (at_s, lat / UNITS_PER_DEGREE, lon / UNITS_PER_DEGREE)
            else:
                continue
            best = max(place, best or place)
        return best[1:] if best else None

    def take_changes(self) -> list[tuple[bytes, bytes | None]]:
        """The stored form of each track that changed since the last call, or None if it was forgotten."""
        slots, values = self._tracks.take_changed()
        keys = list(map(_key, map(self._names.__getitem__, slots.tolist())))
        gone, self._forgotten = self._forgotten.difference(keys), set()
        return [*zip(gone, repeat(None)), *zip(keys, values, strict=True)]

    def restore(self, stored: Mapping[bytes, bytes]) -> None:
        """Replaces all state with what `take_changes` gave."""
        self._tracks = Tracks(self._rules)
        self._slots: dict[_Name, int] = {}
        self._names: list[_Name] = []
        self._devices: dict[str, list[str]] = {}
        self._forgotten = set()
        if stored:
            self._tracks.restore(list(stored.values()))
        for key in stored:
            self._add(_name(key))
