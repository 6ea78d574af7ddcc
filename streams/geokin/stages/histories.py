"""Keeps users' ledgers: changes to stays go in, and records of the stays topic come out."""

from datetime import UTC, datetime
from itertools import accumulate
from zlib import crc32

import numpy as np

from geokin.stages.ledgers import Ledgers
from geokin.stages.settings import HistorySettings
from geokin_models.stays.detector import Changes
from geokin_models.stays.feed import Integers
from geokin_models.stays.layout import Records
from geokin_models.stays.merge import EDIT, Bounds, merge
from geokin_schemas.history import CANDIDATE, History, Ledger
from geokin_schemas.outputs import Output, Stay, Topic

_ROW_BYTES = CANDIDATE.itemsize
_USERS_AT_ONCE = 256  # a batch may touch everybody, whose ledgers must not all be unpacked together
_DETECTED = ("arrived_s", "left_s", "lat", "lon", "fixes", "inferred_s", "closed", "moves", "removed")


def stay_id(user: str, arrived_s: float) -> str:
    return f"{user}@{int(arrived_s)}"


class Histories:
    """A user's stays share one counter of revisions, so it rises for every key."""

    def __init__(self, settings: HistorySettings, radius_m: float, keep_all: bool) -> None:
        self._bounds = Bounds(float(radius_m), settings.max_stays, settings.max_age_days * 86_400.0, keep_all)
        self.ledgers = Ledgers()
        self._unranked: dict[str, None] = {}

    def detected(self, changes: Changes) -> list[Output]:
        if not changes.users:
            return []
        edits = np.zeros(len(changes.stays), EDIT)
        for name in _DETECTED:
            edits[name] = changes.stays[name]
        edits["source"] = [crc32(device.encode()) | 1 for device in changes.devices]
        return self.revise(changes.users, edits)

    def revise(self, users: list[str], edits: Records) -> list[Output]:
        """Applies `edits` (`EDIT`), each of which belongs to the user beside it."""
        numbers: dict[str, int] = {}
        owners = np.array([numbers.setdefault(user, len(numbers)) for user in users], np.int64)
        edits, names = edits.take(np.argsort(owners, kind="stable")), list(numbers)
        bounds, outputs = np.append(0, np.bincount(owners).cumsum()), []
        for first in range(0, len(names), _USERS_AT_ONCE):
            ends = bounds[first : first + _USERS_AT_ONCE + 1]
            outputs += self._merge(names[first : first + _USERS_AT_ONCE], edits[ends[0] : ends[-1]], ends[1:] - ends[0])
            self._make_room()
        return outputs

    def _merge(self, users: list[str], edits: Records, edit_ends: Integers) -> list[Output]:
        ledgers = list(map(self.ledgers.read, users))
        held = [ledger.candidates for ledger in ledgers]
        old = np.frombuffer(b"".join(held), CANDIDATE)
        old_ends = np.array(list(accumulate(map(len, held)))) // _ROW_BYTES
        new, new_ends, news, news_ends = merge(old, old_ends, edits, edit_ends, self._bounds)

        outputs: list[Output] = []
        stored, rows, start, first = new.tobytes(), news.tolist(), 0, 0
        for user, ledger, stop, last in zip(users, ledgers, new_ends.tolist(), news_ends.tolist(), strict=True):
            after = stored[start * _ROW_BYTES : stop * _ROW_BYTES]
            if after != ledger.candidates or last > first:
                ledger.candidates = after
                self._changed(user, ledger)
                for row in rows[first:last]:
                    outputs.append(_output(user, ledger, row))
            start, first = stop, last
        return outputs

    def hide(self, user: str, hidden: bool) -> None:
        if (ledger := self.ledgers.read(user)).hidden != hidden:
            ledger.hidden = hidden
            self._changed(user, ledger)

    def next_post_revision(self, user: str) -> int:
        ledger = self.ledgers.read(user)
        ledger.post_revision += 1
        self.ledgers.write(user, ledger)
        self._make_room()
        return ledger.post_revision

    def forget(self, user: str, until_s: float) -> list[Output]:
        """Removes the user's stays, except for visits that began after `until_s`, which are sent again."""
        if until_s <= (ledger := self.ledgers.read(user)).forgotten_s:
            return []
        held = np.frombuffer(ledger.candidates, CANDIDATE)
        ledger.candidates, ledger.forgotten_s = b"", until_s
        self._changed(user, ledger)
        keys = (stay_id(user, arrived_s) for arrived_s in held["arrived_s"][held["shown"]].tolist())
        outputs = [Output(Topic.STAYS, user, key, None) for key in keys]
        later = held[(held["arrived_s"] > until_s) & (held["fixes"] == 0)]
        if len(later):
            outputs += self.revise([user] * len(later), np.array([(*row, False) for row in later.tolist()], EDIT))
        return outputs

    def position(self, user: str, time_s: float) -> tuple[float, float] | None:
        """Where the user was staying at a time."""
        held = np.frombuffer(self.ledgers.read(user).candidates, CANDIDATE)
        there = np.flatnonzero((held["arrived_s"] <= time_s) & (time_s <= held["left_s"]) & held["shown"])
        return held[there[0]].item()[2:4] if len(there) else None

    def take_histories(self) -> dict[str, History | None]:
        changed, self._unranked = self._unranked, {}
        return {user: self.ledgers.read(user).history() for user in changed}

    def _changed(self, user: str, ledger: Ledger) -> None:
        self.ledgers.write(user, ledger)
        self._unranked[user] = None

    def _make_room(self) -> None:
        if not self._bounds.keep_all:
            self.ledgers.pack(spare=4 * _USERS_AT_ONCE)


def _output(user: str, ledger: Ledger, edit: tuple) -> Output:
    arrived_s, left_s, lat, lon, fixes, inferred_s, _, closed, _, _, _, removed = edit
    key = stay_id(user, arrived_s)
    if removed:
        return Output(Topic.STAYS, user, key, None)
    ledger.stay_revision += 1
    stay = Stay(
        revision=ledger.stay_revision,
        id=key,
        user=user,
        arrived_at=datetime.fromtimestamp(arrived_s, UTC),
        left_at=datetime.fromtimestamp(left_s, UTC),
        lat=lat,
        lon=lon,
        status="closed" if closed else "ongoing",
        fixes=fixes,
        inferred_s=float(inferred_s),
    )
    return Output(Topic.STAYS, user, key, stay)
