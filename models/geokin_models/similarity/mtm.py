"""Maximal Travel Match (Xiao, Zheng, Luo and Xie), summed by a recurrence instead of by listing the matches.

Stays are numbered by age: 0 is a user's newest. A node is a pair of stays with one label, and an edge a pair of trips
with the same two labels and similar travel times. Labels are small codes here, and -1 matches nothing.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.localtime import DAY_S, SOLAR_S_PER_DEGREE

ARRIVED, LEFT, HORIZON = range(3)  # the columns of a timeline; a trip from stay i ends at one of HORIZON..i-1
NO_LIMIT = -1
DAY_BEGINS_S = 4 * 3600
LONGEST_SKIP = 8  # under a limit a trip ends at most this many stays later, which bounds the edges of a node
LARGEST = 1e280  # sums stop growing here, short of overflow
UNSEEN, FIRST, INNER = range(3)  # a node with no edge, with edges out only, with an edge in


class Trips(NamedTuple):
    """One user's trips in one layer, found by their two labels."""

    codes: NDArray[np.int32]  # of each stay
    width: int  # above every code
    starts: NDArray[np.int32]  # of the rows for `from * width + to`
    rows: NDArray[np.int64]  # from stay, to stay, travel time


class Graph(NamedTuple):
    """Room for one match, to be used again. Node (i, j) has the number `base[j] + rank[i]`."""

    rank: NDArray[np.int32]
    base: NDArray[np.int32]
    seen: NDArray[np.int32]  # [user, code]: how many stays
    state: NDArray[np.uint8]
    linked: NDArray[np.int32]  # the nodes with an edge
    sums: NDArray[np.float64]  # [node]: its weight, W and S
    reach: NDArray[np.uint64]
    edges: NDArray[np.int32]  # the reduced graph as (i, j, i', j'), as far as there is room


def new_graph(stays: int, nodes: int, edges: int = 0) -> Graph:
    return Graph(
        rank=np.zeros(stays, np.int32),
        base=np.zeros(stays + 1, np.int32),
        seen=np.zeros((2, stays), np.int32),
        state=np.zeros(nodes, np.uint8),
        linked=np.zeros(nodes, np.int32),
        sums=np.zeros((nodes, 3)),
        reach=np.zeros(nodes * (nodes // 64 + 2), np.uint64),
        edges=np.zeros((edges, 4), np.int32),
    )


@numba.njit(cache=True, nogil=True, error_model="numpy")
def fill_timeline(stays: NDArray[Any], max_travel_s: int, timeline: NDArray[np.int64]) -> int:
    """Writes as many of the newest stays as fit, and counts them. Under a limit, no trip outlasts its solar day."""
    count, horizon, last_day = min(len(stays), len(timeline)), 0, 0
    for age in range(count):
        stay = stays[len(stays) - 1 - age]
        timeline[age, ARRIVED], timeline[age, LEFT] = stay.arrived_s, stay.left_s
        if max_travel_s != NO_LIMIT:
            solar_s = stay.arrived_s + stay.lon * (SOLAR_S_PER_DEGREE / UNITS_PER_DEGREE)
            day = int(solar_s + DAY_S - DAY_BEGINS_S) // DAY_S
            horizon, last_day = max(horizon, age - LONGEST_SKIP) if day == last_day else age, day
            while horizon < age and timeline[horizon, ARRIVED] - timeline[age, LEFT] > max_travel_s:
                horizon += 1
        timeline[age, HORIZON] = horizon
    return count


@numba.njit(cache=True, nogil=True)
def list_trips(codes: NDArray[np.int32], timeline: NDArray[np.int64]) -> Trips:
    """Codes must be less than the number of stays."""
    width = 0
    for code in codes:
        width = max(width, code + 1)
    starts = np.zeros(width * width + 2, np.int32)
    for i in range(len(codes)):
        for to in range(timeline[i, HORIZON], i):
            if codes[i] >= 0 and codes[to] >= 0:
                starts[codes[i] * width + codes[to] + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    rows = np.empty((starts[-1], 3), np.int64)
    for i in range(len(codes)):
        for to in range(timeline[i, HORIZON], i):
            if codes[i] >= 0 and codes[to] >= 0:
                key = codes[i] * width + codes[to] + 1
                row = starts[key]
                rows[row, 0], rows[row, 1], rows[row, 2] = i, to, max(0, timeline[to, ARRIVED] - timeline[i, LEFT])
                starts[key] += 1
    return Trips(codes, width, starts, rows)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def match(
    trips: Trips,
    codes: NDArray[np.int32],
    timeline: NDArray[np.int64],
    weights: NDArray[np.float64],
    rho: float,
    graph: Graph,
) -> tuple[float, float, int, int]:
    """Matches one user's trips with another's stays, on as many of the newest stays as `graph` has nodes for.

    Returns the sum over maximal matches of 2^(length - 1) * their nodes' weights, the sum of the nodes' weights, the
    number of stays kept of each user, and the number of edges after transitive reduction.
    """
    own, width, starts, rows = trips
    rank, base, seen, state, linked, sums, reach, edges = graph
    for code in range(width):
        seen[0, code] = seen[1, code] = 0
    nodes = kept = 0
    while kept < max(len(own), len(codes)):
        a = own[kept] if kept < len(own) else -1
        b = codes[kept] if kept < len(codes) and codes[kept] < width else -1
        more = (seen[1, a] + (a == b) if a >= 0 else 0) + (seen[0, b] if b >= 0 else 0)
        if nodes + more > len(state):
            break
        if a >= 0:
            rank[kept] = seen[0, a]
            seen[0, a] += 1
        if b >= 0:
            seen[1, b] += 1
        nodes, kept = nodes + more, kept + 1
    lone = 0.0
    for code in range(width):
        lone += weights[code] * seen[0, code] * seen[1, code]

    # A node's bitset of what it reaches covers only the nodes up to its horizon: no edge of its own goes further.
    words = 1
    for j in range(min(kept, len(codes))):
        base[j + 1] = base[j] + (seen[0, codes[j]] if 0 <= codes[j] < width else 0)
        words = max(words, (base[j] >> 6) - (base[timeline[j, HORIZON]] >> 6) + 1)
    for node in range(nodes):
        state[node] = UNSEEN

    count = reduced = 0
    for j in range(min(kept, len(codes))):
        if base[j + 1] == base[j]:
            continue
        low, weight = base[timeline[j, HORIZON]] >> 6, weights[codes[j]]
        for to_j in range(j - 1, timeline[j, HORIZON] - 1, -1):  # nearest first, so a longer path is already known
            if base[to_j + 1] == base[to_j]:
                continue
            key, y = codes[j] * width + codes[to_j], max(0, timeline[to_j, ARRIVED] - timeline[j, LEFT])
            for row in range(starts[key], starts[key + 1]):
                i, to_i, x = rows[row, 0], rows[row, 1], rows[row, 2]
                if i >= kept:
                    break
                if abs(x - y) > rho * max(x, y) + 1e-6:
                    continue
                node, after = base[j] + rank[i], base[to_j] + rank[to_i]
                bits, bit = node * words - low, np.uint64(1) << np.uint64(after & 63)
                if state[node] == UNSEEN:
                    state[node], linked[count], count = FIRST, node, count + 1
                    sums[node, 0], sums[node, 1], sums[node, 2] = weight, 0.0, 0.0
                    for word in range(words):
                        reach[node * words + word] = 0
                elif reach[bits + (after >> 6)] & bit:
                    continue
                reach[bits + (after >> 6)] |= bit
                if state[after] == UNSEEN:
                    linked[count], count = after, count + 1
                    sums[after, 0], sums[after, 1], sums[after, 2] = weights[codes[to_j]], 1.0, weights[codes[to_j]]
                elif sums[after, 1] > 1:
                    further = after * words - (base[timeline[to_j, HORIZON]] >> 6)
                    for word in range(low, (base[to_j] >> 6) + 1):
                        reach[bits + word] |= reach[further + word]
                state[after] = INNER
                sums[node, 1] = min(sums[node, 1] + 2 * sums[after, 1], LARGEST)
                sums[node, 2] = min(sums[node, 2] + 2 * (sums[after, 2] + weight * sums[after, 1]), LARGEST)
                if reduced < len(edges):
                    edges[reduced, 0], edges[reduced, 1], edges[reduced, 2], edges[reduced, 3] = i, j, to_i, to_j
                reduced += 1

    gain = 0.0
    for index in range(count):
        node = linked[index]
        gain += (sums[node, 2] if state[node] == FIRST else 0.0) - sums[node, 0]
    return lone + gain, lone, kept, reduced
