"""Counts similar users' votes for places."""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_schemas.columns import Floats

Codes = NDArray[np.int32]

SCORE_EXPONENT = 1.5
BREADTH_EXPONENT = 0.5  # someone who goes everywhere says little about each place
NEARBY = 2**30  # added to the index of a POI that names a stay but is too far from it to earn a vote
_BARRED = -(2**30)


@numba.njit(cache=True)  # too short to be worth releasing the GIL for
def count_votes(
    own: Codes, codes: Codes, scores: Floats, min_users: int, votes: Floats, voters: Codes
) -> tuple[Codes, Floats, Codes]:
    """The places with enough voters, their shares of the vote, and their voters.

    `own` is one footprint, and `codes` one for each of `scores`. `votes` and `voters` are room for every POI, all zero
    before and after.
    """
    touched = np.empty(len(own) + len(codes), np.int32)
    count = 0
    for code in own[1:]:
        place = max(code, ~code) % NEARBY
        touched[count], voters[place], count = place, _BARRED, count + 1
    start, total = 0, 0.0
    for score in scores:
        size, breadth = codes[start], 0
        for code in codes[start + 1 : start + 1 + size]:
            breadth += code < NEARBY
        weight = score**SCORE_EXPONENT / breadth**BREADTH_EXPONENT if breadth else 0.0
        for code in codes[start + 1 : start + 1 + size]:
            if code >= NEARBY:
                continue
            place = max(code, ~code)
            touched[count] = place
            count += voters[place] == 0
            voters[place] = voters[place] + 1 if code >= 0 else _BARRED
            votes[place] += weight
        start, total = start + 1 + size, total + weight

    shares, users, kept = np.empty(count), np.empty(count, np.int32), 0
    for index in range(count):
        place = touched[index]
        if voters[place] >= min_users and votes[place] > 0:
            touched[kept], shares[kept], users[kept], kept = place, votes[place] / total, voters[place], kept + 1
        votes[place], voters[place] = 0.0, 0
    return touched[:kept], shares[:kept], users[:kept]
