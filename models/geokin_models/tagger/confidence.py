"""How sure the CRF is of each word: the forward-backward algorithm."""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.tagger.characters import Characters
from geokin_models.tagger.decoder import Five, Floats, N, five, five_rows

_MAX_SCORE = np.float32(80)  # its exponential fits a float32

_arithmetic = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@_arithmetic
def _dot(a: Five, b: Five) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3] + a[4] * b[4])


@_arithmetic
def _through(a: Five, matrix: tuple[Five, ...]) -> Five:
    return _dot(a, matrix[0]), _dot(a, matrix[1]), _dot(a, matrix[2]), _dot(a, matrix[3]), _dot(a, matrix[4])


@_arithmetic
def _times(a: Five, b: Five, scale: float) -> Five:
    return a[0] * b[0] * scale, a[1] * b[1] * scale, a[2] * b[2] * scale, a[3] * b[3] * scale, a[4] * b[4] * scale


@_arithmetic
def _sweep(potentials: Floats, odds: tuple[Five, ...], arrivals: NDArray[np.float64]) -> None:
    """Fills `arrivals` with the odds of all paths up to each position and tag, and the scale that keeps them near 1."""
    arriving = (1.0, 1.0, 1.0, 1.0, 1.0)
    for i in range(len(potentials)):
        for tag in range(N):
            arrivals[i, tag] = arriving[tag]
        arrivals[i, N] = scale = 1 / _dot(arriving, five(potentials, i))
        arriving = _through(_times(arriving, five(potentials, i), scale), odds)


def confidences(
    text: Characters, scores: Floats, transitions: Floats, tags: NDArray[np.uint8], spans: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The model's probability that each span has exactly the tags that it was given."""
    potentials = np.exp(scores.clip(-_MAX_SCORE, _MAX_SCORE))  # NumPy's exp is vectorised, and numba's is not
    return _confidences(text, potentials, transitions, tags, spans)


@_arithmetic
def _confidences(
    text: Characters, potentials: Floats, transitions: Floats, tags: NDArray[np.uint8], spans: NDArray[np.int64]
) -> NDArray[np.float64]:
    odds = np.exp(transitions.astype(np.float64))
    into, out_of = five_rows(odds.T), five_rows(odds)
    forward, backward = np.empty((2, len(potentials), N + 1))  # each text uses the first rows
    probabilities = np.empty(len(spans))
    for word in range(len(spans)):
        post, start, end = spans[word, 0], spans[word, 1], spans[word, 2]
        own, path = potentials[text.starts[post] : text.ends[post]], tags[text.starts[post] :]
        if word == 0 or post != spans[word - 1, 0]:  # each sweep goes only as far as the text's farthest word
            last = word
            while last + 1 < len(spans) and spans[last + 1, 0] == post:
                last += 1
            _sweep(own[: spans[last, 2]], into, forward)
            _sweep(own[end - 1 :][::-1], out_of, backward)
        agreeing = forward[start, path[start]]
        for i in range(start, end - 1):
            agreeing *= own[i, path[i]] * forward[i, N] * odds[path[i], path[i + 1]]
        leaving = _times(five(own, end - 1), five(backward, len(own) - end), 1.0)
        probabilities[word] = min(agreeing * leaving[path[end - 1]] / _dot(five(forward, end - 1), leaving), 1.0)
    return probabilities
