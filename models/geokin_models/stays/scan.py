"""Finds the stays in a track's entries.

Xiao, Zheng, Luo and Xie define a stay as a run of fixes within a radius of its first, lasting a minimum time; after
a run that is too short, the search goes on from its second fix. With `clean` off, this is that definition. With it
on, a run that has qualified is measured from its mean, coarse fixes get more room and less weight, spikes and brief
absences are stepped over, and silence counts as staying.

A scan can stop after any entry and go on later: the stays are the same.
"""

import numpy as np

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.stays.layout import MOVED, STILL, Records, Row, Rules, inlined, kernel
from geokin_models.stays.measure import apart_m, at_s, between_m, beyond, elapsed_s, first_from, wrapped

WALKING_M_PER_S = 1.4
TRAVEL_M_PER_S = 5.0
SLOW_PACE_S = (120, 1800)  # a device that reports this seldom may be well on its way at its first fix after silence
JUMP_M_PER_S = 20.0  # nobody averages this from a standstill to their next fix
IMPOSSIBLE_M_PER_S = 300.0
LONE_FIX_ABSENCE_S = 2700  # one fix elsewhere is a spike, if the fixes around it are this close in time
ACCURACIES_IN_REACH = 2.0  # a reported accuracy holds about two fixes in three; twice that, nearly all

_UNDECIDED, _LEFT, _LONG_ENOUGH = -1, -2, -3


@inlined
def reach_m(accuracy_m: int, rules: Rules) -> float:
    """How far from a place a fix taken there may lie. A fix is coarse if that is more than the radius."""
    return max(rules.radius_m, ACCURACIES_IN_REACH * accuracy_m) if rules.clean else rules.radius_m


@inlined
def _include(run: Row, entries: Records, index: int, rules: Rules) -> None:
    entry = entries[index]
    fixes = max(1, int(entry.folded))
    weight = fixes / np.square(float(entry.accuracy_m))
    run.weight += weight
    share = weight / run.weight
    run.lat += (entry.lat - run.lat) * share
    run.lon = wrapped(run.lon + wrapped(entry.lon - run.lon) * share)
    gap_s = elapsed_s(entries[run.last], entry)
    if gap_s > rules.silence_s and entry.link != STILL:
        run.inferred_s += gap_s
    if 0 < gap_s < run.pace_s * fixes:
        run.pace_s = gap_s // fixes
    run.fixes += fixes
    run.accuracy_m = min(run.accuracy_m, entry.accuracy_m)
    run.last = index


@inlined
def _begin(run: Row, entries: Records, rules: Rules) -> None:
    entry = entries[run.first]
    run.lat, run.lon, run.weight = entry.lat, entry.lon, 0.0
    run.last, run.arrived_s, run.accuracy_m = run.first, entry.time_s, entry.accuracy_m
    run.fixes = run.inferred_s = 0
    gap_s = elapsed_s(entries[run.first - 1], entry) if run.first else 2**32 - 1
    run.pace_s, run.travelled = gap_s, gap_s <= rules.max_gap_s
    _include(run, entries, run.first, rules)


@inlined
def _lingered_s(run: Row, entries: Records, rules: Rules) -> int:
    """How long after the run's last fix the user is taken to have stayed, given that the next fix is elsewhere."""
    after = entries[run.last + 1]
    gap_s = elapsed_s(entries[run.last], after)
    if not rules.silence_s < gap_s <= rules.max_gap_s or after.link >= STILL:
        return 0
    near_m, away_m = rules.walk_m, apart_m(after, run.lat, run.lon)
    if near_m and SLOW_PACE_S[0] < run.pace_s <= SLOW_PACE_S[1] and gap_s > 2 * run.pace_s:
        near_m += TRAVEL_M_PER_S * (run.pace_s - SLOW_PACE_S[0])
    return max(0, gap_s - int(min(away_m, rules.walk_m) / WALKING_M_PER_S)) if away_m <= near_m else 0


@inlined
def _jumped(a: Row, b: Row, m_per_s: float, rules: Rules) -> bool:
    return between_m(a, b) > rules.radius_m + m_per_s * elapsed_s(a, b)


@inlined
def _is_back(entry: Row, away: Row, lat: float, lon: float, rules: Rules) -> bool:
    """A coarse fix that fits both places is no sign of a return from a fine one."""
    entry_m = reach_m(entry.accuracy_m, rules)
    if beyond(entry, lat, lon, entry_m):
        return False
    return entry_m <= reach_m(away.accuracy_m, rules) or between_m(entry, away) > entry_m


@kernel
def _return(run: Row, entries: Records, end: int, lat: float, lon: float, rules: Rules) -> int:
    """The entry after `run.last` is outside. The index at which the run goes on all the same, if it does."""
    last, away = entries[run.last], entries[run.last + 1]
    left_s, vague_m = at_s(last) + _lingered_s(run, entries, rules), reach_m(run.accuracy_m, rules)
    still = erratic = True  # the fixes outside have kept to one spot; they have at least not moved as people do
    for index in range(run.last + 2, end):
        entry, previous = entries[index], entries[index - 1]
        absent_s = at_s(entry) - left_s
        if entry.link == MOVED or elapsed_s(last, entry) > rules.max_gap_s:
            return _LEFT
        if _is_back(entry, away, lat, lon, rules):
            next_door = elapsed_s(last, away) <= rules.excursion_s and apart_m(away, lat, lon) <= rules.walk_m
            lone = index == run.last + 2 and (absent_s <= LONE_FIX_ABSENCE_S or next_door)
            jumped = _jumped(last, away, JUMP_M_PER_S, rules) or _jumped(previous, entry, JUMP_M_PER_S, rules)
            return index if absent_s <= rules.excursion_s or lone or (erratic and jumped) else _LEFT
        if erratic and between_m(entry, away) > reach_m(max(entry.accuracy_m, away.accuracy_m), rules):
            still, erratic = False, _jumped(previous, entry, IMPOSSIBLE_M_PER_S, rules)
        if absent_s > rules.excursion_s:
            if still and vague_m > rules.radius_m and apart_m(away, lat, lon) <= vague_m:
                return run.last + 1  # better fixes have settled where the coarse ones could have been
            if not erratic or elapsed_s(away, entry) >= rules.min_duration_s:
                return _LEFT
    return _UNDECIDED


@kernel
def _extend(run: Row, entries: Records, end: int, rules: Rules) -> int:
    """Extends the run until it is left, the entries run out, or it has just become long enough."""
    due_s = 2**33 if run.staying else run.arrived_s + rules.min_duration_s
    anchor = entries[run.first]
    anchored = not rules.clean or (not run.staying and reach_m(anchor.accuracy_m, rules) == rules.radius_m)
    while run.last + 1 < end:
        index = run.last + 1
        entry = entries[index]
        if entry.link != STILL:
            if entry.link == MOVED or elapsed_s(entries[run.last], entry) > rules.max_gap_s:
                return _LEFT
            lat, lon = (float(anchor.lat), float(anchor.lon)) if anchored else (run.lat, run.lon)
            if beyond(entry, lat, lon, reach_m(entry.accuracy_m, rules)):
                if not rules.clean:
                    return _LEFT
                if entries[run.last].time_s + _lingered_s(run, entries, rules) >= due_s:
                    return _LONG_ENOUGH
                index = _return(run, entries, end, lat, lon, rules)
                if index < 0:
                    return index
        _include(run, entries, index, rules)
        if entries[index].time_s >= due_s:
            return _LONG_ENOUGH
    return _UNDECIDED


@kernel
def _drifting(run: Row, entries: Records, rules: Rules) -> bool:
    """Whether coarse fixes, though all in reach, lead steadily away."""
    net_m = between_m(entries[run.first], entries[run.last])
    if net_m <= rules.radius_m:
        return False
    path_m = longest_m = 0.0
    for index in range(run.first, run.last):
        step_m = between_m(entries[index], entries[index + 1])
        path_m, longest_m = path_m + step_m, max(longest_m, step_m)
    return net_m - longest_m > rules.radius_m / 2 and net_m > path_m / 2


@inlined
def _rules_out(entry: Row, anchor: Row, rules: Rules) -> bool:
    return entry.link != STILL and beyond(entry, float(anchor.lat), float(anchor.lon), rules.radius_m)


@kernel
def _search(run: Row, entries: Records, end: int, rules: Rules) -> bool:
    """Moves `run.first` to the first entry that starts a stay, or as far as the entries can tell."""
    ahead = breaker = -1
    for first in range(run.first, end):
        anchor, run.first = entries[first], first
        due_s = at_s(anchor) + rules.min_duration_s
        if entries[end - 1].time_s < due_s:
            return False
        if not rules.clean:
            # Three fixes rule out most anchors: the one that would make the run long enough, the one half way to
            # it, and the one that ended the last run.
            ahead = first_from(entries, first, end, due_s) if ahead < 0 else ahead
            while entries[ahead].time_s < due_s:
                ahead += 1
            if (
                _rules_out(entries[ahead], anchor, rules)
                or _rules_out(entries[(first + ahead) // 2], anchor, rules)
                or _rules_out(entries[max(first, breaker)], anchor, rules)
            ):
                continue
        _begin(run, entries, rules)
        outcome = _extend(run, entries, end, rules)
        if outcome == _UNDECIDED:
            return False
        if outcome == _LONG_ENOUGH and not (rules.clean and _drifting(run, entries, rules)):
            return True
        breaker = run.last + 1
    return False


@inlined
def report(run: Row, entries: Records, rules: Rules, found: Records) -> int:
    """Writes the run's stay, if it is one, and says how many that was. Any fix after its last closes it."""
    if not run.staying:
        return 0
    stay = found[0]
    stay.closed = run.last + 1 < run.seen
    lingered_s = _lingered_s(run, entries, rules) if stay.closed else 0
    stay.arrived_s, stay.left_s = run.arrived_s, entries[run.last].time_s + lingered_s
    stay.lat, stay.lon = round(run.lat) / UNITS_PER_DEGREE, round(run.lon) / UNITS_PER_DEGREE
    stay.fixes, stay.inferred_s = run.fixes, run.inferred_s + lingered_s
    stay.first, stay.last, stay.removed = run.first, run.last, False
    departed = stay.closed and elapsed_s(entries[run.last], entries[run.last + 1]) <= rules.max_gap_s
    stay.moves = int(run.travelled) + int(departed)
    return 1


@kernel
def scan(run: Row, entries: Records, end: int, rules: Rules, found: Records) -> int:
    """Goes on through `entries[:end]`. Writes the stays that end and the one in hand, and says how many."""
    run.seen, count = end, 0
    while run.staying or _search(run, entries, end, rules):
        run.staying = True
        outcome = _extend(run, entries, end, rules)
        count += report(run, entries, rules, found[count:])
        if outcome == _UNDECIDED:
            break
        run.staying, run.first = False, run.last + 1
    return count


@kernel
def restart(run: Row) -> None:
    run.seen, run.first, run.staying = 0, 0, False
