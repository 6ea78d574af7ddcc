"""A stable sort of more rows than fit in memory."""

import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from geokin.readers.ahead import ahead
from geokin.readers.tally import Tally

Order = Literal["user", "time"]
Rows = dict[str, NDArray[Any]]  # columns of one length, among them `user` (a number) and `time`

RUN_ROWS = 4_000_000  # sorted in memory; they take 48 bytes each, and half as much again while they are sorted
BATCH_ROWS = 500_000


def in_order(parts: Iterable[Rows], order: Order, tally: Tally) -> Iterator[Rows]:
    """Batches sorted by user and then time, or by time alone. Rows that tie keep their order."""
    held: list[Rows] = []
    runs: list[_Run] = []
    count = 0
    with ExitStack() as stack:
        for part in parts:
            if count and count + len(part["time"]) > RUN_ROWS:
                # The file is unlinked from the start and only its owner can open it, so no location outlives a crash.
                spill = runs[0].file if runs else stack.enter_context(tempfile.TemporaryFile(prefix="geokin-"))
                runs.append(_Run(spill, _sorted(held, order)))
                held, count = [], 0
            held.append(part)
            count += len(part["time"])
        if runs:
            runs.append(_Run(runs[0].file, _sorted(held, order)))
            yield from ahead(_merged(runs, order, tally), 2)
        elif held:
            yield from _batches(_sorted(held, order))


def _batches(rows: Rows) -> Iterator[Rows]:
    for start in range(0, len(rows["time"]), BATCH_ROWS):
        yield {name: column[start : start + BATCH_ROWS] for name, column in rows.items()}


def _sorted(parts: list[Rows], order: Order) -> Rows:
    """It empties the parts and moves the rows a column at a time, so that they are never in memory twice."""
    rows = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    if (places := _argsort(rows["user"] if order == "user" else None, rows["time"])) is None:
        return rows
    # The cache copes with a stream for each user. Mixing users reads such streams, and parting them writes them.
    scatter = order == "user"
    places = _moved(np.arange(len(places)), places, scatter) if scatter else places
    return {name: _moved(rows.pop(name), places, scatter) for name in list(rows)}


def _moved(values: NDArray[Any], places: NDArray[np.intp], scatter: bool) -> NDArray[Any]:
    """Each value put at its place, or else the value at each place. Two threads do half each."""
    moved = np.empty_like(values)  # made here: what another thread allocates is slow to return to the system

    def move(half: slice) -> None:
        if scatter:
            moved[places[half]] = values[half]
        else:
            values.take(places[half], out=moved[half], mode="clip")  # the default mode would fill a copy

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(move, [slice(len(values) // 2), slice(len(values) // 2, None)]))
    return moved


class _Run:
    """Sorted rows in the spill file, one column after another."""

    def __init__(self, file: IO[bytes], rows: Rows) -> None:
        self.file, self.count, self.taken = file, len(rows["time"]), 0
        self._columns = {name: (column.dtype, _append(file, column)) for name, column in rows.items()}

    def _read(self, name: str, count: int) -> NDArray[Any]:
        dtype, start = self._columns[name]
        self.file.seek(start + self.taken * dtype.itemsize)
        return np.frombuffer(self.file.read(min(count, self.count - self.taken) * dtype.itemsize), dtype)

    def keys(self, count: int, order: Order) -> NDArray[Any]:
        """Those of the next rows. Complex numbers compare as (user, time) does."""
        time_s = self._read("time", count)
        return time_s if order == "time" else self._read("user", count) + 1j * time_s

    def take(self, count: int) -> Rows:
        rows = {name: self._read(name, count) for name in self._columns}
        self.taken += count
        return rows


def _append(file: IO[bytes], column: NDArray[Any]) -> int:
    """Returns where the column starts."""
    try:
        offset = file.seek(0, os.SEEK_END)
        file.write(column.data)
        file.flush()
    except OSError as error:
        raise OSError(f"cannot sort in {tempfile.gettempdir()}: {error}; set TMPDIR to a larger disk") from None
    return offset


def _merged(runs: list[_Run], order: Order, tally: Tally) -> Generator[Rows, None, None]:
    with tally.bar("Sorting", sum(run.count for run in runs)) as advance:
        while runs := [run for run in runs if run.taken < run.count]:
            for batch in _batches(_sorted(_next_rows(runs, order), order)):
                yield batch
                advance(len(batch["time"]))


def _next_rows(runs: list[_Run], order: Order) -> list[Rows]:
    """From each run, the rows that come before everything that is left."""
    windows = [run.keys(max(RUN_ROWS // 4 // len(runs), 1), order) for run in runs]
    ends = np.array([keys[-1] for keys in windows])
    lowest = int(ends.argmin())
    # Later runs keep their rows that tie with the end, since the lowest run may have more such.
    counts = [keys.searchsorted(ends[lowest], "right" if at <= lowest else "left") for at, keys in enumerate(windows)]
    return [run.take(int(count)) for run, count in zip(runs, counts, strict=True)]


def _argsort(user: NDArray[np.int32] | None, time_s: NDArray[np.float64]) -> NDArray[np.intp] | None:
    """None if the rows are in order already."""
    if user is None or user.min() == user.max():
        return None if _rises(time_s).all() else stable_argsort(time_s)
    places = None if _rises(user).all() else stable_argsort(user)
    if _rises(time_s).all():  # as in a server's log
        return places
    users, times_s = (user, time_s) if places is None else (user.take(places), time_s.take(places))
    if (_rises(times_s) | (users[1:] != users[:-1])).all():
        return places
    places = stable_argsort(time_s)
    return places.take(stable_argsort(user.take(places)))


def _rises(values: NDArray[Any]) -> NDArray[np.bool_]:
    return values[1:] >= values[:-1]


def stable_argsort(keys: NDArray[Any]) -> NDArray[np.intp]:
    """NumPy's stable sort is quick only for keys of 16 bits, and its quickest sort takes no payload.

    So a longer key gets its row number in its low bits, if it is a whole number and there is room.
    """
    row_bits, low, high = len(keys).bit_length(), float(keys.min()), float(keys.max())
    if keys.dtype.kind == "i" and low >= 0 and high < 2**16:
        return keys.astype(np.uint16).argsort(kind="stable")
    for scale in (1, 1000):  # times are nearly always whole seconds or milliseconds
        if abs(low) < 2**50 and (high - low) * scale < 2 ** (62 - row_bits):
            whole = keys.astype(np.int64) if scale == 1 else np.rint(keys * scale).astype(np.int64)
            if np.array_equal(whole if scale == 1 else whole / scale, keys):
                whole -= whole.min()
                whole <<= row_bits
                whole |= np.arange(len(keys), dtype=np.uint32)
                whole.sort()
                whole &= (1 << row_bits) - 1
                return whole
    return keys.argsort(kind="stable")
