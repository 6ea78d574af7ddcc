"""Everybody's histories, and what is derived from them so that a user's best matches are quick to find."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geokin_models.clusters.tree import UserTree
from geokin_models.homes import at_home
from geokin_models.localtime import DAY_S, utc_offset_s
from geokin_models.similarity.index import PlaceIndex, Visits, visits_of
from geokin_models.similarity.layers import Layers, Semantics, iuf
from geokin_models.similarity.mtm import NO_LIMIT, new_graph
from geokin_models.similarity.ragged import Ragged, Runs, Users, grown, slices
from geokin_models.similarity.search import Asked, Corpus, Effort, Scratch, search
from geokin_models.similarity.semantic import PROFILE, Rules, new_pair, profiles_of
from geokin_models.similarity.settings import SimilaritySettings
from geokin_models.similarity.store import HistoryStore, unpack
from geokin_schemas.history import History

_STAYS_AT_ONCE = 30_000
_FIRST_SATURDAY = 2  # in days from the epoch


class Population:
    """`put` only stores. Before a search, `rebuild` must have ended, or `admit` have had every `changed` user.

    iuf is counted by `rebuild` and then stays fixed. A user is `listed` if others' lists may show them.
    """

    def __init__(self, settings: SimilaritySettings, model: Semantics | None, dormant_s: float = 0) -> None:
        self.settings, self.layers, self.store = settings, Layers(settings, model), HistoryStore()
        self.profiles, self.index = Ragged(PROFILE), PlaceIndex()
        self.tree = UserTree(self.profiles, len(self.layers.names))
        self.changed, self.listed = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self.scored = np.zeros(0, np.int32)  # how many of a user's stays count; those come first in the store
        self.name_rank = np.zeros(0, np.int32)  # from 1; 0 for a user who came after the last rebuild
        graph = new_graph(settings.sequence_stays, settings.max_nodes, 4 * settings.max_nodes)
        self.pair = new_pair(len(self.layers.names), settings.sequence_stays, graph)
        self._damping, self._last_seen_s, self._place = np.zeros(0), np.zeros(0), np.zeros(0)
        self._touched = np.zeros(0, np.int32)
        self._iuf = np.ones(len(self.layers.names))
        self._counted = 1
        self._dormant_s, self._awake_since_s = dormant_s, 0.0
        self._erased: list[int] = []

    def put(self, histories: Mapping[str, History]) -> Users:
        """Returns the users' numbers. Those whose histories differ from before are now `changed`."""
        users, differs = self.store.put(histories)
        size = len(self.store)
        for name in ("changed", "listed", "scored", "name_rank", "_damping", "_last_seen_s", "_place"):
            setattr(self, name, grown(getattr(self, name), size))
        self._touched = grown(self._touched, size + 1)
        for part in (self.profiles, self.index, self.tree):
            part.grow(size)
        self.changed[users[differs]] = True
        return users

    def erase(self, names: list[str]) -> Users:
        users = self.store.erase(names)
        self.changed[users] = True
        self._erased += users.tolist()
        return users

    def admit(self, users: Users) -> None:
        """Brings the index and the tree up to date with these users' changes."""
        self._label(users)
        self._list(users)
        self.index.replace(users, self._visits(users))
        self.profiles.put(users, *self._profiles(users))
        self.tree.update(users, self._clustered(users))

    def rebuild(self, with_tree: bool = True) -> Iterator[None]:
        """Counts iuf and builds the index and the tree afresh, pausing often. `put` and `erase` may come in a pause."""
        erased, self._erased = self._erased, []
        everybody = np.arange(len(self.store))
        parts = [everybody[part] for part in slices(self.store.stays.length[everybody], _STAYS_AT_ONCE)]
        visitors, counted = np.zeros(len(self._iuf), np.int64), 0
        self.index.clear()
        for users in parts:
            self._label(users[self.changed[users]])
            self.index.count(self._visits(users))
            visitors += np.bincount(self._profiles(users)[1]["column"], minlength=len(visitors))
            counted += int(np.count_nonzero(self.scored[users]))
            yield
        self._iuf, self._counted = iuf(visitors, counted, self.settings), max(counted, 1)
        if self._dormant_s:
            self._awake_since_s = self._last_seen_s.max(initial=0) - self._dormant_s
        file = self.index.lay_out()
        for users in parts:
            self._list(users)
            users = users[~self.changed[users]]
            file(users, self._visits(users))
            self.profiles.put(users, *self._profiles(users))
            yield
        by_name = np.array(sorted(range(len(everybody)), key=self.store.names.__getitem__), np.int64)
        self.name_rank[by_name] = everybody + 1
        yield from self.tree.build(self._clustered(by_name) if with_tree else by_name[:0])
        by_leaf = self.tree.members(0)
        for part in slices(self.profiles.length[by_leaf], 10 * _STAYS_AT_ONCE):  # a leaf is then read in one sweep
            users = by_leaf[part]
            self.profiles.put(
                users, self.profiles.length[users], self.profiles.rows.take(self.profiles.positions(users))
            )
            yield
        self.store.recycle(erased)

    def search(self, users: Users, effort: Effort, asked: Asked | None = None) -> tuple[Users, NDArray[Any]]:
        """Scores each user against their best matches and whoever is `asked` for: see `search.search`."""
        corpus = Corpus(
            self.stays(),
            self.profiles.runs(),
            self.rules(),
            self.tree.arrays(),
            self.index.postings(self._counted if self.settings.iuf else 0),
            self.layers.places,
            self._damping,
            self.listed,
            self.name_rank,
            self.layers.semantic_share,
        )
        asked = asked or Asked(np.zeros(len(users) + 1, np.int64), users[:0], np.zeros(0, np.float32))
        return search(corpus, users, self._visits(users), asked, effort, Scratch(self._place, self._touched, self.pair))

    def stays(self) -> Runs:
        return Runs(self.store.stays.rows, self.store.stays.start, self.scored)

    def rules(self) -> Rules:
        layers, paper = self.layers, self.settings.score == "paper"
        limit_s = NO_LIMIT if paper else self.settings.max_travel_s
        rho = float(self.settings.rho)
        return Rules(layers.columns, layers.weight, layers.sequence, layers.parts, self._iuf, rho, limit_s, paper)

    def _visits(self, users: Users) -> Visits:
        return visits_of(self.stays(), users, self.layers.places)

    def _profiles(self, users: Users) -> tuple[NDArray[np.int64], NDArray[Any]]:
        return profiles_of(self.stays(), users, self.rules(), self.pair.other)

    def _clustered(self, users: Users) -> Users:
        return users[self.listed[users] & ~self.changed[users] & (self.profiles.length[users] > 0)]

    def _list(self, users: Users) -> None:
        awake = self._last_seen_s[users] >= self._awake_since_s
        self.listed[users] = (self.scored[users] > 0) & ~self.store.hidden[users] & awake

    def _label(self, users: Users) -> None:
        held = self.store.stays
        positions, lengths = held.positions(users), held.length[users]
        packed = held.rows.take(positions)
        stays = unpack(packed)
        packed["kind"] = self.layers.kinds_of(stays)
        owner = np.repeat(np.arange(len(users)), lengths)
        self._last_seen_s[users] = 0
        self._last_seen_s[users[lengths > 0]] = stays["left_s"][np.cumsum(lengths[lengths > 0]) - 1]
        if self.settings.weekends_only or self.settings.ignore_home:
            skipped = skipped_stays(stays, lengths, self.settings)
            packed = packed[np.lexsort((skipped, owner))]
            lengths = np.bincount(owner[~skipped], minlength=len(users)).astype(np.int32)
        held.rows.put(positions, packed)
        self.scored[users] = np.where(lengths >= self.settings.min_stays, lengths, 0)
        self._damping[users] = np.maximum(lengths, 1.0) ** -self.settings.activity_power
        self.changed[users] = False


def skipped_stays(stays: NDArray[np.void], lengths: ArrayLike, settings: SimilaritySettings) -> NDArray[np.bool_]:
    """Which stays the settings leave unscored. `stays` holds one user's after another's, `lengths` of each."""
    skipped = np.zeros(len(stays), np.bool_)
    if settings.weekends_only:
        local_s = stays["arrived_s"] + utc_offset_s(stays["lat"], stays["lon"], stays["arrived_s"])
        skipped |= (local_s // DAY_S - _FIRST_SATURDAY) % 7 >= 2
    if settings.ignore_home:
        skipped |= np.concatenate([at_home(own) for own in np.split(stays, np.cumsum(lengths)[:-1])])
    return skipped
