"""Hides each user's latest visits, and sees whether recommendations name the new places among them."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geokin_models.evaluation.truth import blocks
from geokin_models.geo import METRES_PER_DEGREE
from geokin_models.pois.index import Pois
from geokin_models.recommender.recommender import Recommender
from geokin_models.recommender.settings import RecommenderSettings
from geokin_models.similarity.baselines.sequences import Indices, Rows, columns_of
from geokin_schemas.columns import Floats
from geokin_schemas.history import History

Spots = set[tuple[float, float]]

FIGURES = ("recall", "precision", "hit")
METHODS = ("geokin", "most popular", "user-based CF")


def cells_as_pois(lat: Floats, lon: Floats, cell_m: float) -> Pois:
    """A POI in the middle of each square that holds one of the positions."""
    step = cell_m / METRES_PER_DEGREE
    middle = (np.floor(lat / step) + 0.5) * step
    width = step / np.cos(np.radians(middle.round().clip(-89, 89)))  # one for each degree, so that the squares line up
    cells = pl.DataFrame({"lat": middle.clip(-90, 90), "lon": ((np.floor(lon / width) + 0.5) * width).clip(-180, 180)})
    return Pois.from_frame(
        cells.unique().sort("lat", "lon").with_row_index("id").with_columns(category=pl.lit("landmark"))
    )


class Holdout:
    """Users are numbered by their order in `past` and `future`. Only places that may be recommended count."""

    def __init__(
        self, past: Mapping[str, History], future: Mapping[str, History], pois: Pois, settings: RecommenderSettings
    ) -> None:
        self._past, self._pois, self._settings = list(past.values()), pois, settings
        self._recommender = Recommender(settings, pois)
        self._footprints = self._recommender.footprints(self._past)
        self._visited = self._visits(past)
        self._visitors = self._visited.T.tocsr()
        self._new = self._visits(future) > self._visited
        self._breadth = self._visited.sum(axis=1)
        self._popularity = self._visited.sum(axis=0)
        self._by_popularity = np.argsort(-self._popularity, kind="stable")[: np.count_nonzero(self._popularity)]
        self.queries = np.flatnonzero(self._new.sum(axis=1))  # the users who went somewhere new

    def judge(self, similarity: Rows, queries: Indices) -> Floats:
        """`[method, figure, query]`, in the order of `METHODS` and `FIGURES`."""
        figures, length = [], self._settings.length
        for block in blocks(queries, len(self._past)):
            for user, scores in zip(block, similarity(block), strict=True):
                lists = [self._recommended(user, scores), self._popular(user), self._filtered(user)]
                new = _row(self._new, user)
                found = np.array([len(self._names(new) & places) for places in lists])
                figures.append([found / len(new), found / length, found > 0])
        return np.array(figures).T

    def _recommended(self, user: int, scores: Floats) -> Spots:
        nearest = self._neighbours(user, scores)
        others = [self._footprints[other] for other in nearest]
        places = self._recommender.recommend(self._past[user], self._footprints[user], others, scores[nearest].tolist())
        return {(place.lat, place.lon) for place in places}

    def _popular(self, user: int) -> Spots:
        """The unvisited places with the most visitors."""
        return self._first_unvisited(user, self._by_popularity)

    def _filtered(self, user: int) -> Spots:
        """User-based collaborative filtering: neighbours by the cosine of their sets of places vote with it."""
        overlap = self._visitors[_row(self._visited, user)].sum(axis=0)
        cosines = overlap / np.sqrt(np.maximum(self._breadth * self._breadth[user], 1))
        nearest = self._neighbours(user, cosines)
        visits = self._visited[nearest]
        places, index = np.unique(visits.indices, return_inverse=True)
        votes = np.bincount(index, cosines[nearest].repeat(np.diff(visits.indptr)))
        return self._first_unvisited(user, places[np.argsort(-votes, kind="stable")])

    def _neighbours(self, user: int, scores: Floats) -> Indices:
        others = np.flatnonzero((scores > 0) & (np.arange(len(scores)) != user))
        return others[np.argsort(-scores[others], kind="stable")[: self._settings.neighbours]]

    def _first_unvisited(self, user: int, places: Indices) -> Spots:
        visited = _row(self._visited, user)
        head = places[: self._settings.length + len(visited)]
        return self._names(head[~np.isin(head, visited)][: self._settings.length])

    def _names(self, places: Indices) -> Spots:
        """Positions name places, as ids may be missing. Of POIs in one spot, only one is ever the nearest."""
        return set(zip(self._pois.lat[places].tolist(), self._pois.lon[places].tolist(), strict=True))

    def _visits(self, histories: Mapping[str, History]) -> csr_array:
        lengths, _, _, lat, lon = columns_of([history.stays for history in histories.values()])
        place = self._recommender.places(lat, lon)
        user = np.arange(len(lengths)).repeat(lengths)[place >= 0]
        return csr_array((np.ones(len(user)), (user, place[place >= 0])), shape=(len(lengths), len(self._pois))).sign()


def _row(matrix: csr_array, user: int) -> Indices:
    return matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]]
