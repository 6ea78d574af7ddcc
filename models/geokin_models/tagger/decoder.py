"""Tags and words from each character's scores: Viterbi's algorithm."""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.tagger.characters import MASKED, SPACE, Characters

TAGS = "OBIES"  # outside a word; its beginning, inside and end; a word of a single character
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
N = len(TAGS)

Floats = NDArray[np.float32]
# Five numbers, one for each tag, stay in registers as a tuple; as an array they would not.
Five = tuple[float, float, float, float, float]


@numba.njit(cache=True, nogil=True)
def five(table: NDArray[np.floating], row: int) -> Five:
    return table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4]


@numba.njit(cache=True, nogil=True)
def five_rows(table: NDArray[np.float64]) -> tuple[Five, ...]:
    return five(table, 0), five(table, 1), five(table, 2), five(table, 3), five(table, 4)


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _top(a: Five, b: Five) -> float:
    return max(max(a[0] + b[0], a[1] + b[1]), max(a[2] + b[2], a[3] + b[3], a[4] + b[4]))


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _step(a: Five, moves: tuple[Five, ...]) -> Five:
    return _top(a, moves[0]), _top(a, moves[1]), _top(a, moves[2]), _top(a, moves[3]), _top(a, moves[4])


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def best_tags(text: Characters, scores: Floats, transitions: Floats) -> NDArray[np.uint8]:
    """Viterbi's path through each text."""
    tags, best = np.zeros(len(scores), np.uint8), np.empty((len(scores), N))  # each text uses the first rows
    into = five_rows(transitions.astype(np.float64).T)
    for post in range(len(text.starts)):
        own, path = scores[text.starts[post] : text.ends[post]], tags[text.starts[post] : text.ends[post]]
        arriving = leaving = (0.0, 0.0, 0.0, 0.0, 0.0)
        for i in range(len(own)):
            for tag in range(N):
                best[i, tag] = arriving[tag] + own[i, tag]
            arriving = _step(five(best, i), into)
        for i in range(len(own) - 1, -1, -1):
            here, chosen = five(best, i), OUTSIDE
            while chosen < SINGLE and here[chosen] + leaving[chosen] < _top(here, leaving):
                chosen += 1
            path[i], leaving = chosen, into[chosen]
    return tags


@numba.njit(cache=True, nogil=True)
def spans_of(text: Characters, tags: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Rows of (text, start, end). A word holds nothing that is masked, and has no space at either end."""
    chars, shapes = text.chars, text.shapes
    spans, count = np.empty((len(tags), 3), np.int64), 0
    for post in range(len(text.starts)):
        origin = i = text.starts[post]
        while i < text.ends[post]:
            start, i = i, i + 1
            if tags[start] == OUTSIDE or chars[start] == MASKED or shapes[start] == SPACE:
                continue
            while tags[i - 1] in (BEGIN, INSIDE) and tags[i] in (INSIDE, END) and chars[i] != MASKED:
                i += 1
            end = i
            while shapes[end - 1] == SPACE:
                end -= 1
            spans[count, 0], spans[count, 1], spans[count, 2] = post, start - origin, end - origin
            count += 1
    return spans[:count]


@numba.njit(cache=True, nogil=True)
def decode(text: Characters, scores: Floats, transitions: Floats) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The best tags, and their spans."""
    tags = best_tags(text, scores, transitions)
    return tags, spans_of(text, tags)
