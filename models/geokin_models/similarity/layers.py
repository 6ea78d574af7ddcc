"""A layer is a labelling and a weight. This file holds the labellings, and what a label weighs."""

from collections.abc import Sequence
from typing import Any, Protocol

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import METRES_PER_DEGREE, UNITS_PER_DEGREE
from geokin_models.localtime import DAY_S, SOLAR_S_PER_DEGREE
from geokin_models.similarity.settings import SimilaritySettings
from geokin_schemas.errors import GeokinError

MAX_COUNT = 1023  # more visits to one label count as this many
TF = np.log1p(np.arange(MAX_COUNT + 1.0))  # what n visits count for
PARTS_OF_DAY = 4
LAYER_SHIFT = 56  # a cell's label holds its layer above this bit
PLACE_LAYER = np.dtype([("cells_per_unit", "f8"), ("weight", "f8"), ("meeting", "f8"), ("meeting_s", "f8")])
_CELLS_PER_UNIT_AT_1_M = METRES_PER_DEGREE / UNITS_PER_DEGREE
_MAX_LABELS = 2**16 - 1


class Semantics(Protocol):
    """What gives stays their semantic labels: a fitted `Model`, or a stand-in for an ablation."""

    @property
    def names(self) -> Sequence[Sequence[str]]:
        """Each layer's labels in words, coarse to fine."""

    def labels(self, lat: NDArray[np.float64], lon: NDArray[np.float64]) -> NDArray[np.int32]:
        """[layers, stays], with -1 for unknown."""


class Layers:
    """The layers that count. All semantic layers' labels are numbered together, as columns.

    `weight` and `sequence` have a row for each semantic layer. `columns[layer, kind]` is the label of a kind of stay,
    or -1. Tempered weights are scaled so that the semantic part is at most `semantic_share`.
    """

    def __init__(self, settings: SimilaritySettings, model: Semantics | None) -> None:
        self._model = model
        names = model.names if model else []
        given = settings.semantic_layers or [2.0 ** (depth + 1) for depth in range(len(names))]
        rows = [(depth, 1, weight) for depth, weight in enumerate(given[: len(names)]) if weight]
        if rows and settings.time_of_day:
            rows.append((rows[-1][0], PARTS_OF_DAY, rows[-1][2] * settings.time_of_day))
        tempered = settings.score == "tempered"
        places = [place for place in settings.places if place.weight and tempered]
        self.semantic_share = float(bool(rows)) * (settings.semantic_weight if places else 1.0)
        rows = rows if self.semantic_share else []
        self.places = np.array(
            [(_CELLS_PER_UNIT_AT_1_M / p.cell_m, p.weight, p.meeting, p.meeting_s) for p in places],
            PLACE_LAYER,
        )
        self.depth, self.parts = (np.array([row[field] for row in rows], np.int64) for field in (0, 1))
        self.weight = np.array([row[2] for row in rows], np.float64)
        # The time of day already says much of the order, so that layer is a plain cosine.
        self.sequence = np.where(self.parts == 1, settings.sequence_weight, 0.0)
        if tempered and rows:
            self.weight *= self.semantic_share / (self.weight @ (1 + self.sequence))
        self.names = [name for depth, parts, _ in rows for name in names[depth] for _ in range(parts)]
        self._offset = np.cumsum([0, *(len(names[depth]) * parts for depth, parts, _ in rows)])
        self._kinds: dict[tuple[int, ...], int] = {}
        self.columns = np.zeros((len(rows), 0), np.int32)

    def kinds_of(self, stays: NDArray[np.void]) -> NDArray[np.int64]:
        """For each stay, a number that stands for its columns in all semantic layers."""
        if not self._model or not len(self.weight) or not len(stays):
            return np.zeros(len(stays), np.int64)
        labels = self._model.labels(stays["lat"], stays["lon"])[self.depth]
        solar_s = stays["arrived_s"] + stays["lon"] * SOLAR_S_PER_DEGREE
        part = (solar_s * (PARTS_OF_DAY / DAY_S)).astype(np.int64)
        parts = self.parts[:, None]
        columns = np.where(labels < 0, -1, self._offset[:-1, None] + labels * parts + part % parts)
        digest = np.power(1_000_003, np.arange(len(columns))) @ columns
        _, first, distinct = np.unique(digest, return_index=True, return_inverse=True)
        kinds = [self._kinds.setdefault(tuple(row), len(self._kinds)) for row in columns[:, first].T.tolist()]
        if len(self._kinds) > self.columns.shape[1]:
            if max(len(self._kinds), len(self.names)) > _MAX_LABELS:
                raise GeokinError(f"the model has more than {_MAX_LABELS:,} labels: fit it with smaller layers")
            self.columns = np.ascontiguousarray(np.array(list(self._kinds), np.int32).T)
        return np.array(kinds)[distinct]


def iuf(visitors: NDArray[np.int64], users: int, settings: SimilaritySettings) -> NDArray[np.float64]:
    """A semantic label's weight. The tempered one is never 0, or a service's first two users could not match."""
    if not settings.iuf:
        return np.ones(len(visitors))
    return np.log((max(users, 1) + (settings.score == "tempered")) / np.maximum(visitors, 1))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def rarity(visitors: int, users: int) -> float:
    """A cell's weight, in (0, 1]: its iuf over the highest there can be, squared."""
    return (1 - np.log(max(visitors, 1)) / np.log(max(users, 1) + 1)) ** 2


@numba.njit(cache=True, nogil=True, error_model="numpy")
def cell_of(lat: Any, lon: Any, layer: int, cells_per_unit: float) -> Any:
    """A stay's label in a place layer, above 0; it takes arrays too. Each row of cells has its own width."""
    row = np.floor(lat * cells_per_unit)
    square = (row / cells_per_unit * (np.pi / 180 / UNITS_PER_DEGREE)) ** 2
    cosine = 1 - square * (1 / 2 - square * (1 / 24))  # near enough, and not 0 at the poles
    column = np.floor(lon * cells_per_unit * cosine)
    return (layer << LAYER_SHIFT) + (np.int64(row + 2**27) << 28) + np.int64(column + 2**27)


def cells_of(lat: NDArray[np.float64], lon: NDArray[np.float64], cell_m: float) -> NDArray[np.int64]:
    """The label of each position's square."""
    return cell_of.py_func(lat * UNITS_PER_DEGREE, lon * UNITS_PER_DEGREE, 0, _CELLS_PER_UNIT_AT_1_M / cell_m)
