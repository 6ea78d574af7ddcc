"""Folds a track's older entries into the few that late data could still need.

Beyond the horizon, a late fix matters only if it falls into a *hole*: a gap between two fixes, or the time before
the first. So what is kept is the fixes at each hole's edges, and the stays and halts that touch them. A fix sent
twice never falls into a hole, which is why it changes nothing.
"""

import numpy as np

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.stays.layout import MOVED, OPEN, SHUT, STILL, Records, Row, Rules, inlined, kernel
from geokin_models.stays.measure import at_s, beyond, elapsed_s, first_from
from geokin_models.stays.scan import reach_m

MIN_HOLE_S = 600
EDGE_WORTH = 6  # a gap in which a stay began or ended counts as this many times longer
MAX_HOLES = 96
CLOCKS_DOUBTED = 3  # the horizon is not counted from this many of the newest fixes, whose clocks may run ahead

MARK = np.dtype(
    [
        ("stay", "<i4"),  # the index of the stay that the entry is in, or -1
        ("kept", "?"),
        ("open", "?"),  # late fixes may still go before it
        ("joined", "?"),  # it is at the same place as the entry before
        ("gap", "<i4"),  # not about the entry: a list of the indices that follow a gap
    ]
)


@inlined
def _is_hole(entries: Records, marks: Records, index: int, focus_s: int, newest_s: int, share: float) -> bool:
    """A gap stays open while it is longer than a `share` of its distance from where fixes are arriving."""
    start_s, stop_s = at_s(entries[index - 1]), at_s(entries[index])
    worth_s = (stop_s - start_s) * (1 if marks[index - 1].stay == marks[index].stay else EDGE_WORTH)
    if worth_s <= MIN_HOLE_S or entries[index].link != OPEN:
        return False
    return worth_s > share * min(newest_s - stop_s, max(start_s - focus_s, focus_s - stop_s))


@kernel
def _keep_edges(entries: Records, marks: Records, stop: int, hole: int, rules: Rules) -> None:
    """Keeps both edges of the hole before an index, and the far end of a halt that late fixes could make a stay."""
    for edge, direction in ((hole - 1, -1), (hole, 1)):
        if not 0 <= edge <= stop:
            continue
        far, lat, lon = edge, float(entries[edge].lat), float(entries[edge].lon)
        while 0 <= far + direction <= stop and marks[far].stay < 0 and marks[far + direction].stay < 0:
            entry, later = entries[far + direction], max(far, far + direction)
            if entries[later].link == MOVED or abs(elapsed_s(entries[edge], entry)) >= rules.min_duration_s:
                break
            if beyond(entry, lat, lon, rules.radius_m):
                break
            marks[later].joined = True
            far += direction
        marks[edge].kept = marks[far].kept = True


@kernel
def _keep_holes(entries: Records, marks: Records, stop: int, focus_s: int, rules: Rules) -> None:
    gaps = 0
    for index in range(1, stop + 1):
        if elapsed_s(entries[index - 1], entries[index]) > MIN_HOLE_S // EDGE_WORTH:
            marks[gaps].gap = index
            gaps += 1
    newest_s, share = at_s(entries[stop]), 0.0
    while True:
        holes = 0
        for mark in marks[:gaps]:
            holes += _is_hole(entries, marks, mark.gap, focus_s, newest_s, share)
        if holes <= MAX_HOLES:
            break
        share = max(1e-3, share * 2)
    for mark in marks[:gaps]:
        if _is_hole(entries, marks, mark.gap, focus_s, newest_s, share):
            marks[mark.gap].open = True
            _keep_edges(entries, marks, stop, np.int64(mark.gap), rules)
    marks[0].open = True
    _keep_edges(entries, marks, stop, np.int64(0), rules)
    _keep_edges(entries, marks, stop, stop + 1, rules)  # a hole may come next


@kernel
def _mark(entries: Records, marks: Records, stop: int, stays: Records, focus_s: int, rules: Rules) -> None:
    for mark in marks[: stop + 1]:
        mark.stay, mark.kept, mark.open, mark.joined = -1, False, False, False
    start = first_from(entries, 0, stop + 1, focus_s - rules.horizon_s)
    for mark in marks[start : first_from(entries, start, stop + 1, focus_s + rules.horizon_s + 1)]:
        mark.kept = mark.open = True
    for number in range(len(stays)):
        for mark in marks[stays[number].first : stays[number].last + 1]:
            mark.stay, mark.joined = number, True
        marks[stays[number].first].joined = False
    _keep_holes(entries, marks, stop, focus_s, rules)
    for number in range(len(stays) - 1, -1, -1):  # backwards, so that keeping one stay does not keep the next
        first, last = stays[number].first, stays[number].last
        for index in range(first, last + 1):
            if marks[index].kept:
                marks[first].kept = marks[last].kept = marks[min(last + 1, stop)].kept = True
                break


@kernel
def _centre(entry: Row, stay: Row) -> None:
    entry.lat, entry.lon = round(stay.lat * UNITS_PER_DEGREE), round(stay.lon * UNITS_PER_DEGREE)
    entry.folded = max(1, int(entry.folded))


@kernel
def _squeeze(entries: Records, marks: Records, stop: int, stays: Records, rules: Rules) -> int:
    """Drops the entries up to `stop` that are not kept, and says how many. The stays' `first` follow their entries."""
    size = fixes = 0
    weight, still = 0.0, True
    for index in range(stop + 1):
        entry, mark = entries[index], marks[index]
        dropped = fixes > 0
        still = still and mark.joined and entry.link != MOVED
        count = max(1, int(entry.folded))
        fixes += count
        weight += count / np.square(float(entry.accuracy_m))
        if not mark.kept:
            continue
        if dropped and still:
            entry.link, entry.folded = STILL, min(fixes, 2**16 - 1)
            entry.accuracy_m = round(np.sqrt(fixes / weight))
            if mark.stay >= 0:
                stay, previous = stays[mark.stay], entries[size - 1]
                _centre(entry, stay)
                spike = beyond(previous, float(entry.lat), float(entry.lon), reach_m(previous.accuracy_m, rules))
                if spike and size - 1 > stay.first:
                    _centre(previous, stay)
        elif dropped:
            entry.link = MOVED
        elif entry.link == OPEN and not mark.open:
            entry.link = SHUT
        if mark.stay >= 0 and not mark.joined:
            stays[mark.stay].first = size
        entries[size] = entry
        size, fixes, weight, still = size + 1, 0, 0.0, True
    return stop + 1 - size


@inlined
def _shift(run: Row, dropped: int, stop: int, first: int) -> None:
    run.first = run.first - dropped if run.first >= stop else first
    run.last -= dropped
    run.seen -= dropped


@inlined
def horizon(entries: Records, start: int, end: int, rules: Rules) -> int:
    """The index, from `start` on, before which no fix within the horizon of `entries[:end]` can go."""
    newest_s = at_s(entries[max(0, end - 1 - CLOCKS_DOUBTED)])
    return first_from(entries, start, end, newest_s - rules.horizon_s - rules.step_s)


@kernel
def fold(
    entries: Records, head: Row, checkpoint: Row, stays: Records, focus_s: int, rules: Rules, marks: Records
) -> int:
    """Folds what lies behind `checkpoint`, whose `stays` are given, and returns the number of entries left.

    Entries within the horizon of `focus_s` are spared, since a backlog may be arriving there.
    """
    stop = checkpoint.last if checkpoint.staying else checkpoint.first - 1
    if stop <= 0:
        return len(entries)
    _mark(entries, marks, stop, stays, focus_s, rules)
    dropped = _squeeze(entries, marks, stop, stays, rules)
    for index in range(stop + 1, len(entries) if dropped else 0):
        entries[index - dropped] = entries[index]
    first = stays[-1].first if checkpoint.staying else 0
    _shift(checkpoint, dropped, stop, first)
    _shift(head, dropped, stop, first)
    return len(entries) - dropped
