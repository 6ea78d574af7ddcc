"""Each character's score for each tag, from the weights of the cues around it."""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.tagger.characters import MARGIN
from geokin_models.tagger.decoder import Floats, N
from geokin_models.tagger.table import Keys, find_all, table_of
from geokin_models.tagger.vectors import LINE_FLOATS, prefetch, sum_lines, zero_lines

# A key's row holds its weights for the tags of the five characters around it, from two before to two after.
ROW = (2 * MARGIN + 1) * N
PADDED_ROW = 32  # as a model's file has it

_POSITIONS_AHEAD = 8  # how far lines are fetched ahead


class Weights:
    """A model's rows, laid out for scoring.

    Most cues weigh only on their own character and its neighbours, so those weights have a cache line to themselves.
    The line for the characters two away is read for the first `wide_cues` alone.
    """

    def __init__(self, keys: Keys, rows: Floats, bias: Floats, wide_cues: int) -> None:
        self._table, self._bias, self._wide_cues = table_of(keys, np.arange(1, len(keys) + 1)), bias, wide_cues
        self._near, self._far = zero_lines(len(rows), np.float32), zero_lines(len(rows), np.float32)
        self._near[:, : 3 * N] = rows[:, N : 4 * N]
        self._far[:, :N], self._far[:, N : 2 * N] = rows[:, :N], rows[:, 4 * N : ROW]

    def scores(self, keys: Keys) -> Floats:
        """`[position, tag]`, from the keys that `cue_keys` gives."""
        return _scores(keys, self._table, self._near, self._far, self._wide_cues, self._bias)


@numba.njit(cache=True, nogil=True)
def _sums(lines: Floats, numbers: NDArray[np.int32]) -> Floats:
    """The sum of each position's lines, from `numbers[cue, position]`."""
    cues, positions = numbers.shape
    sums = np.empty((positions, LINE_FLOATS), np.float32)
    for i in range(positions):
        for cue in range(cues if i + _POSITIONS_AHEAD < positions else 0):
            prefetch(lines, numbers[cue, i + _POSITIONS_AHEAD])
        sum_lines(lines, numbers[:, i], sums[i])
    return sums


@numba.njit(cache=True, nogil=True)
def _scores(keys: Keys, table: Keys, near_lines: Floats, far_lines: Floats, wide_cues: int, bias: Floats) -> Floats:
    numbers = find_all(table, keys.ravel()).reshape(keys.shape)  # line 0, that of an unknown key, is all zeros
    near, far = _sums(near_lines, numbers), _sums(far_lines, numbers[:wide_cues])
    scores = np.zeros((len(near), N), np.float32)
    for i in range(len(near) - 2 * MARGIN):
        for tag in range(N):
            before = bias[tag] + far[i, N + tag] + near[i + 1, 2 * N + tag]
            scores[i + MARGIN, tag] = before + near[i + 2, N + tag] + near[i + 3, tag] + far[i + 4, tag]
    return scores
