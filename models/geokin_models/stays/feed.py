"""Puts a batch of fixes into their tracks, and reports how the stays change.

Each track has two scans: the *head*, at its newest fix, and the *checkpoint*, a horizon behind. A fix in order moves
the head on. A late one sends it back to the checkpoint or, beyond the horizon, to the start of the folded past.
Either way the changes are the difference between the stays before and after.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.stays.fold import fold, horizon
from geokin_models.stays.layout import CHECKPOINT, HEAD, OPEN, Records, Row, Rules, inlined, kernel
from geokin_models.stays.measure import at_s, elapsed_s, first_from
from geokin_models.stays.scan import reach_m, report, restart, scan
from geokin_schemas.columns import Floats

Integers = NDArray[np.int64]

BEST_ACCURACY_M = 10  # no fix weighs more than one of this accuracy
UNKNOWN_ACCURACY_M = 25
MAX_DOUBTED = 16
FIRST_CAPACITY = 8
TRACKS_TOUCHED = 64

# The counters of `Work.progress`.
ROW, GROUP, CHANGES, TOP, USED, THINNED, LATE, TOUCHED = range(8)


class Work(NamedTuple):
    """The working space of one batch."""

    progress: Integers
    changes: Records
    before: Records
    after: Records
    marks: Records
    spare: Records


@kernel
def gather(
    group: NDArray[np.int32],
    usable: NDArray[np.bool_],
    columns: tuple[Floats, Floats, Floats, Floats],
    clean: bool,
    ends: Integers,
    batch: Records,
) -> None:
    """Sorts the usable rows into `batch` by group, stably. `ends`, all zero, becomes where each group ends."""
    time_s, lat, lon, accuracy_m = columns
    for row in range(len(group)):
        ends[group[row]] += usable[row]
    start = 0
    for number in range(len(ends)):
        ends[number], start = start, start + ends[number]
    for row in range(len(group)):
        if usable[row]:
            entry = batch[ends[group[row]]]
            ends[group[row]] += 1
            entry.time_s, entry.folded, entry.link = int(time_s[row]), 0, OPEN
            entry.lat, entry.lon = np.rint(lat[row] * UNITS_PER_DEGREE), np.rint(lon[row] * UNITS_PER_DEGREE)
            known = clean and 0 < accuracy_m[row] < np.inf
            entry.accuracy_m = min(max(accuracy_m[row], BEST_ACCURACY_M), 2**16 - 1) if known else UNKNOWN_ACCURACY_M


@inlined
def _better(fix: Row, held: Row, rules: Rules) -> bool:
    """Which of two fixes in one step is kept. When cleaning, their order of arrival plays no part."""
    if not rules.clean or held.folded:
        return False
    coarse = reach_m(fix.accuracy_m, rules) > rules.radius_m
    if coarse != (reach_m(held.accuracy_m, rules) > rules.radius_m):
        return not coarse
    return (fix.time_s, fix.accuracy_m, fix.lat, fix.lon) < (held.time_s, held.accuracy_m, held.lat, held.lon)


@kernel
def _insert(track: Row, entries: Records, seen: int, fixes: Records, rules: Rules, progress: Integers) -> int:
    """Inserts `fixes[progress[ROW]:]` until the track is full or one belongs among the `seen`: that index, or -1."""
    size, row, blocked = track.size, progress[ROW], -1
    step_s = used = thinned = late = 0
    while row < len(fixes) and size < len(entries):
        fix = fixes[row]
        if not step_s <= fix.time_s < step_s + rules.step_s:
            step_s = fix.time_s if rules.step_s == 1 else fix.time_s // rules.step_s * rules.step_s
        if size == 0 or entries[size - 1].time_s < step_s:
            index = size
        elif entries[size - 1].time_s < step_s + rules.step_s:
            index = size - 1
        else:
            index = first_from(entries, 0, size, step_s)
        taken = index < size and entries[index].time_s < step_s + rules.step_s
        if taken and not _better(fix, entries[index], rules):
            thinned += 1
        elif not taken and index < size and entries[index].link != OPEN:
            late += 1
        elif index < seen:
            blocked = index
            break
        elif taken:
            fix.link = entries[index].link
            entries[index] = fix
            thinned += 1
            track.changed = track.unflushed = True
        else:
            for later in range(size, index, -1):
                entries[later] = entries[later - 1]
            entries[index] = fix
            size, used = size + 1, used + 1
            track.changed = track.unflushed = True
        row += 1
    track.size, progress[ROW] = size, row
    progress[USED] += used
    progress[THINNED] += thinned
    progress[LATE] += late
    return blocked


@inlined
def trusted(entries: Records, seen: int, rules: Rules) -> int:
    """How many entries to scan: all but a few after a long gap, which may be a wrong clock and hold no stay yet."""
    end = len(entries)
    for index in range(end - 1, max(seen, 1, end - MAX_DOUBTED) - 1, -1):
        if elapsed_s(entries[index], entries[end - 1]) >= rules.min_duration_s:
            break
        if elapsed_s(entries[index - 1], entries[index]) > rules.max_gap_s and entries[index].link == OPEN:
            end = index
    return end


@inlined
def _same(old: Row, new: Row, rules: Rules) -> bool:
    if not (old.closed or new.closed):
        return int(old.left_s - old.arrived_s) // rules.refresh_s == int(new.left_s - new.arrived_s) // rules.refresh_s
    same_span = (old.closed, old.left_s, old.lat, old.lon) == (new.closed, new.left_s, new.lat, new.lon)
    return same_span and (old.fixes, old.inferred_s, old.moves) == (new.fixes, new.inferred_s, new.moves)


@inlined
def _differ(before: Records, after: Records, slot: int, rules: Rules, changes: Records) -> int:
    """Writes the stays that are gone, then those that are new or changed, and says how many."""
    count = 0
    for removing in range(1, -1, -1):
        these, those = (before, after) if removing else (after, before)
        other = 0
        for index in range(len(these)):
            while other < len(those) and those[other].arrived_s < these[index].arrived_s:
                other += 1
            paired = other < len(those) and those[other].arrived_s == these[index].arrived_s
            if not paired or not (removing or _same(those[other], these[index], rules)):
                changes[count] = these[index]
                changes[count].track, changes[count].removed = slot, removing
                count += 1
    return count


@kernel
def _resize(track: Row, arena: Records, progress: Integers) -> None:
    """Leaves room for half as many entries again, which spreads the cost of folding."""
    capacity = track.size + max(FIRST_CAPACITY, track.size // 2)
    if (track.size + capacity) // 2 <= track.capacity <= capacity:
        return
    if capacity > track.capacity:
        for index in range(track.size):
            arena[progress[TOP] + index] = arena[track.offset + index]
        track.offset = progress[TOP]
        progress[TOP] += capacity
    track.capacity = capacity


@kernel
def _seal(entries: Records, runs: Records, sealed: int, found: int, rules: Rules, work: Work) -> int:
    """Moves the checkpoint to `sealed`, writes all the stays before there to `work.before`, and says how many.

    If the head has just come the same way, its `found` stays are in `work.after`. Otherwise `found` is -1.
    """
    checkpoint, spare, stays = runs[CHECKPOINT], work.spare[0], work.before
    restart(spare)
    count = scan(spare, entries, np.int64(min(checkpoint.first + 1, checkpoint.seen)), rules, stays)
    if count:
        stays[count - 1].last = min(stays[count - 1].last, checkpoint.first - 1)
    if found < 0:
        found = scan(checkpoint, entries, sealed, rules, work.after)
    else:
        runs[CHECKPOINT] = runs[HEAD]
    for index in range(found):
        stays[count + index] = work.after[index]
    return count + found


@kernel
def _touch(tracks: Records, runs: Records, arena: Records, slots: Integers, progress: Integers) -> None:
    """Reads the next tracks' memory. In loops this tight the processor waits for many of them at once."""
    total = 0
    for slot in slots:
        if slot >= 0:
            total += tracks[slot].size + runs[slot, HEAD].staying + int(runs[slot, HEAD].lat)
    for slot in slots:
        if slot >= 0 and tracks[slot].size:
            end = tracks[slot].offset + tracks[slot].size
            total += arena[end - 1].time_s + arena[end].link + arena[tracks[slot].offset + runs[slot, HEAD].first].link
    progress[TOUCHED] = total


@kernel
def feed(
    tracks: Records,
    runs: Records,
    arena: Records,
    batch: Records,
    ends: Integers,
    slots: Integers,
    rules: Rules,
    work: Work,
) -> int:
    """Works through a gathered batch. Returns 0 at its end, or earlier the room that `arena` and `work` must have."""
    progress = work.progress
    while progress[GROUP] < len(ends):
        row, slot, fixes = progress[ROW], slots[progress[GROUP]], batch[: ends[progress[GROUP]]]
        if row == len(fixes):
            progress[GROUP] += 1
            if progress[GROUP] % TRACKS_TOUCHED == 0:
                _touch(tracks, runs, arena, slots[progress[GROUP] :][:TRACKS_TOUCHED], progress)
            continue
        track, head, checkpoint = tracks[slot], runs[slot, HEAD], runs[slot, CHECKPOINT]
        room = 2 * track.capacity + FIRST_CAPACITY
        if min(len(arena) - progress[TOP], len(work.changes) - progress[CHANGES], len(work.before)) < room:
            return room
        if track.capacity == 0:
            _resize(track, arena, progress)
            continue  # its first block may fill at once, and the room for the next is yet to be checked
        entries, track.heard = arena[track.offset : track.offset + track.capacity], True

        # 1. Insert fixes. If the first is late, go back, noting the stays as they were.
        blocked = _insert(track, entries, head.seen, fixes, rules, progress)
        rewound, seen = progress[ROW] == row, np.int64(head.seen)
        if rewound:
            if blocked < checkpoint.seen:
                restart(checkpoint)
            runs[slot, HEAD] = checkpoint
            before = scan(head, entries, seen, rules, work.before)
            runs[slot, HEAD] = checkpoint
            _insert(track, entries, head.seen, fixes, rules, progress)
        else:
            before = report(head, entries, rules, work.before)

        # 2. Scan them. With more to come, the head waits at the horizon, where one scan serves the checkpoint too.
        full, end = track.size == track.capacity, trusted(entries[: track.size], head.seen, rules)
        sealed = horizon(entries, checkpoint.seen, end, rules) if full else -1
        if full and progress[ROW] < len(fixes) and not rewound:
            end = max(seen, sealed)
        in_step = end == sealed and head.seen == checkpoint.seen
        after = scan(head, entries, end, rules, work.after)
        progress[CHANGES] += _differ(
            work.before[:before], work.after[:after], slot, rules, work.changes[progress[CHANGES] :]
        )

        # 3. Make room for more.
        if full:
            stays = work.before[: _seal(entries, runs[slot], sealed, after if in_step else -1, rules, work)]
            track.size = fold(entries, head, checkpoint, stays, at_s(fixes[progress[ROW] - 1]), rules, work.marks)
            _resize(track, arena, progress)
    return 0
