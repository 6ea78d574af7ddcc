"""Fixes and visits from files, in bounded memory and in each user's time order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geokin.readers.ahead import ahead
from geokin.readers.checked import check_file, give_up, in_wgs84, watched
from geokin.readers.columns import FIXES, VISITS, Block, Columns
from geokin.readers.files import LINE_BITS, File, NothingToRead, Paths, find_files
from geokin.readers.formats import holds_timeline
from geokin.readers.geolife import read_plt
from geokin.readers.names import Names
from geokin.readers.ordering import Order, Rows, in_order
from geokin.readers.settings import InputSettings
from geokin.readers.tally import Tally
from geokin_schemas.columns import Fixes, Visits
from geokin_schemas.outputs import Rejected

READ_AHEAD = 4  # blocks
GROUP_BYTES = 8 << 20  # users whose files are smaller than this are read and sorted together

_Part = tuple[Rows | None, list[Rejected]]


def read_fixes(paths: Paths, settings: InputSettings, tally: Tally, order: Order = "user") -> Iterator[Fixes]:
    """Each user's fixes come in time order, and those of one time in the order of their files and lines.

    Under "user" they also come together; under "time" all users' fixes are in time order.
    """
    return HistoryReader(find_files(paths, settings.user), FIXES, settings, tally).fixes(order)


def read_visits(
    paths: Paths, settings: InputSettings, tally: Tally, order: Order = "user", inputs: Paths = ()
) -> Iterator[Visits]:
    """As `read_fixes`. `inputs` are the paths given to that, whose Google Timelines hold visits too."""
    timelines = [file for file in find_files(inputs, settings.user) if holds_timeline(file)]
    files = {file.key: file for file in [*timelines, *find_files(paths, settings.user)]}
    return HistoryReader(list(files.values()), VISITS, settings, tally).visits(order)


class HistoryReader:
    """One pass over some files. `blocks` stands for the content of the only file, if that is already in memory."""

    def __init__(
        self,
        files: Sequence[File],
        columns: Columns,
        settings: InputSettings,
        tally: Tally,
        blocks: Iterable[Block] | None = None,
    ) -> None:
        self._files, self._columns, self._settings, self._tally, self._blocks = files, columns, settings, tally, blocks
        self._users, self._devices = Names(), Names()
        for number, file in enumerate(files):
            file.number = number

    def fixes(self, order: Order) -> Iterator[Fixes]:
        for rows in self._in_order(order):
            devices = self._devices.used(rows["device"])
            yield Fixes(*self._points(rows), rows["accuracy"], *devices, source=self._source(rows["origin"]))

    def visits(self, order: Order) -> Iterator[Visits]:
        for rows in self._in_order(order):
            yield Visits(*self._points(rows), rows["left_at"], source=self._source(rows["origin"]))

    def _points(self, rows: Rows) -> tuple[list[str], NDArray[np.int32], NDArray[Any], NDArray[Any], NDArray[Any]]:
        return *self._users.used(rows["user"]), rows["time"], rows["lat"], rows["lon"]

    def _source(self, origins: NDArray[np.int64]) -> Callable[[int], str]:
        def source(row: int) -> str:
            number, line = divmod(int(origins[row]), 1 << LINE_BITS)
            return self._files[number].source(line)

        return source

    def _in_order(self, order: Order) -> Iterator[Rows]:
        # Where the path tells whose each file is, a few users are sorted at a time, and nothing needs to go to disk.
        named = all(file.suffix in (".plt", ".gpx") or file.is_foreign for file in self._files)
        groups = _whole_users(self._files) if named and order == "user" else [self._files]
        parts = ((number, part) for number, files in enumerate(groups) for part in self._parts(files))
        label = "Reading fixes" if self._columns is FIXES else "Reading visits"
        for _, group in groupby(ahead(watched(label, self._files, self._tally, parts), READ_AHEAD), itemgetter(0)):
            yield from in_order(self._counted(part for _, part in group), order, self._tally)

    def _counted(self, parts: Iterable[_Part]) -> Iterator[Rows]:
        for rows, rejects in parts:
            self._tally.count(len(rows["time"]) if rows else 0, rejects)
            if rows:
                yield rows

    def _parts(self, files: Sequence[File]) -> Iterator[_Part]:
        for is_plt, alike in groupby(files, lambda file: file.suffix == ".plt"):
            read = self._read_plt if is_plt and self._columns is FIXES else self._read
            yield from read(list(alike))

    def _read(self, files: Sequence[File]) -> Iterator[_Part]:
        for file in files:
            for frame, rejects in check_file(file, self._columns, self._settings, self._tally, self._blocks):
                if frame.is_empty():
                    yield None, rejects
                else:
                    users = self._users.numbers(frame, "user", file.user)
                    yield self._rows(frame, users, frame["line"].to_numpy() + file.origin(0)), rejects

    def _read_plt(self, files: Sequence[File]) -> Iterator[_Part]:
        for frame, counts, rejects in read_plt(files):
            users = np.array([self._users.number(file.user) for file, _ in counts], np.int32)
            users = users.repeat([count for _, count in counts])
            rows = self._rows(in_wgs84(frame, self._settings.datum), users, frame["origin"].to_numpy())
            yield rows if len(frame) else None, rejects
        for file in (file for file in files if not file.rows):
            give_up(file, NothingToRead(f"{file.path} has no PLT rows below its header"), self._tally)

    def _rows(self, frame: pl.DataFrame, users: NDArray[np.int32], origins: NDArray[np.int64]) -> Rows:
        rows: Rows = {name: frame[name].to_numpy() for name in ("time", "lat", "lon")}
        rows["user"], rows["origin"] = users, origins
        if self._columns is VISITS:
            rows["left_at"] = frame.get_column("left_at", default=frame["time"]).fill_null(frame["time"]).to_numpy()
        else:
            rows["device"] = self._devices.numbers(frame, "device", "")
            unknown = np.broadcast_to(np.nan, len(frame))
            rows["accuracy"] = frame["accuracy"].to_numpy() if "accuracy" in frame else unknown
        return rows


def _whole_users(files: Sequence[File]) -> list[Sequence[File]]:
    """The files in groups, with all of a user's in one."""
    groups: list[Sequence[File]] = []
    group, size = [], 0
    for _, own in groupby(sorted(files, key=attrgetter("user")), attrgetter("user")):
        for file in own:
            group.append(file)
            size += file.size
        if size >= GROUP_BYTES:
            groups.append(group)
            group, size = [], 0
    return [*groups, group]
