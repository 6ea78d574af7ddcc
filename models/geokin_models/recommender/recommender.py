"""Places that similar users visit and this user has not."""

from collections.abc import Sequence
from typing import NewType

import numpy as np
from numpy.typing import NDArray

from geokin_models.homes import at_home
from geokin_models.pois.index import Pois, positions
from geokin_models.pois.taxonomy import CATEGORIES, OTHER, RESIDENTIAL, SENSITIVE
from geokin_models.recommender.gravity import attraction, first_in_reach
from geokin_models.recommender.settings import RecommenderSettings
from geokin_models.recommender.votes import NEARBY, count_votes
from geokin_schemas.columns import Floats
from geokin_schemas.errors import GeokinError
from geokin_schemas.history import History
from geokin_schemas.outputs import Place

# The POIs that one user has been to, as 32-bit integers: how many, then each one's index, which is inverted for a
# likely home and raised by `NEARBY` for a POI that was merely the nearest.
Footprint = NewType("Footprint", bytes)

_NAMING_M = 200.0  # how far the POI in a stay's record may be from it, by default


class Recommender:
    """Remembers nobody, so a list depends only on the arguments. It serves one thread at a time."""

    def __init__(self, settings: RecommenderSettings, pois: Pois) -> None:
        if unknown := set(settings.exclude) - set(pois.categories):
            known = ", ".join(pois.categories)
            raise GeokinError(f"recommender.exclude names {', '.join(sorted(unknown))}; the categories are {known}")
        self._settings, self._pois = settings, pois
        harmless = set(CATEGORIES) - {OTHER, *SENSITIVE, *RESIDENTIAL}  # what is not understood may be a clinic
        self._allowed = np.append(pois.is_in(harmless - set(settings.exclude)), False)  # and -1
        self._votes, self._voters = np.zeros(len(pois)), np.zeros(len(pois), np.int32)

    def places(self, lat: Floats, lon: Floats) -> NDArray[np.int64]:
        """The POI that a stay at each position visits; -1 if there is none, or it is one never to be recommended."""
        return self._allowed_within(lat, lon, self._settings.visit_radius_m)

    def _allowed_within(self, lat: Floats, lon: Floats, radius_m: float) -> NDArray[np.int64]:
        nearest = self._pois.nearest(lat, lon, radius_m)
        return np.where(self._allowed[nearest], nearest, -1)

    def footprints(self, histories: Sequence[History]) -> list[Footprint]:
        """What each user adds to others' lists. One depends on that history alone, so it can be kept."""
        if not histories:
            return []
        lat, lon = (np.concatenate([history.stays[name] for history in histories]) for name in ("lat", "lon"))
        visited = self.places(lat, lon)
        nearest = visited.copy()
        nearest[visited < 0] = self._allowed_within(lat[visited < 0], lon[visited < 0], _NAMING_M)
        home = np.concatenate([at_home(history.stays) for history in histories])
        user = np.repeat(np.arange(len(histories)), [len(history.stays) for history in histories])
        keys = np.sort((user << 32 | nearest << 2 | (visited >= 0) * (1 + home))[nearest >= 0])
        keys = keys[np.diff(keys >> 2, append=-1) != 0]  # for each user and POI: a home, else a visit, else nearby
        bounds = np.searchsorted(keys >> 32, np.arange(len(histories) + 1))
        places = keys >> 2 & NEARBY - 1
        codes = np.insert(np.choose(keys & 3, [places + NEARBY, places, ~places]), bounds[:-1], np.diff(bounds)).astype(
            np.int32
        )
        starts = (bounds + np.arange(len(bounds))).tolist()
        return [Footprint(codes[starts[i] : starts[i + 1]].tobytes()) for i in range(len(histories))]

    def recommend(
        self, history: History, own: Footprint, neighbours: Sequence[Footprint], scores: Sequence[float]
    ) -> list[Place]:
        """The list, best first, of the user with this `history` and footprint, from their similar users' footprints."""
        if len(neighbours) != len(scores):
            raise ValueError(f"{len(neighbours)} neighbours do not match {len(scores)} scores")
        settings, pois = self._settings, self._pois
        places, votes, users = count_votes(
            np.frombuffer(own, np.int32),
            np.frombuffer(b"".join(neighbours), np.int32),
            np.array(scores, np.float64),
            settings.min_users,
            self._votes,
            self._voters,
        )
        by_votes = np.lexsort((places, -votes.astype(np.float32)))
        places, users = places[by_votes], users[by_votes]
        lat, lon, stays = pois.lat[places], pois.lon[places], positions(history.stays["lat"], history.stays["lon"])
        shares = attraction(votes[by_votes], lat, lon, *stays)
        order = np.argsort(-shares, kind="stable")
        best = order[first_in_reach(lat[order], lon[order], *stays, settings.reach_m, settings.length)]
        chosen = zip(map(pois.poi, places[best].tolist()), shares[best].tolist(), users[best].tolist(), strict=True)
        return [
            Place(
                poi.id, poi.name, poi.category, poi.lat, poi.lon, round(share, 4), f"visited by {count} similar users"
            )
            for poi, share, count in chosen
        ]
