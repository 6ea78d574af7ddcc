"""Turns many values of the fixes topic into columns at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import msgspec
import numpy as np
from numpy.typing import NDArray

from geokin.stages.decode_kernel import Ints, intern, scan
from geokin.stages.decode_record import Fault, decode_fix_record
from geokin_schemas.columns import Fixes, Visits
from geokin_schemas.inputs import Control, Fix, FixBatch, Visit, epoch_s

_decode_names = msgspec.json.Decoder(list[str]).decode


@dataclass(slots=True)
class Spans:
    """Byte strings that lie in one buffer. One that ends before it starts is None."""

    data: bytes
    start: Ints
    end: Ints

    @classmethod
    def of(cls, values: Sequence[bytes | None]) -> "Spans":
        edges = np.fromiter(accumulate((len(value or b"") for value in values), initial=0), np.int64)
        missing = np.array([value is None for value in values], bool)
        return cls(b"".join(filter(None, values)), edges[:-1], edges[1:] - missing)

    def __len__(self) -> int:
        return len(self.start)

    def __iter__(self) -> Iterator[bytes | None]:
        data, spans = self.data, zip(self.start.tolist(), self.end.tolist(), strict=True)
        return iter([data[start:end] if start <= end else None for start, end in spans])

    def __getitem__(self, which: slice | Ints | NDArray[np.bool_]) -> "Spans":
        return Spans(self.data, self.start[which], self.end[which])


@dataclass(slots=True)
class Decoded:
    """Everything is in the order of the values, and comes with the index of the value that it was in."""

    fixes: Fixes
    record: Ints  # per fix
    controls: list[tuple[int, Control]]
    faults: list[tuple[int, bytes | None, Fault]]


def decode_fixes(values: Spans) -> Decoded:
    try:
        decoded, unusual = _decode_usual(values, plain=False)
    except ValueError:  # a name has a bad escape or bad UTF-8
        decoded, unusual = _decode_usual(values, plain=True)
    others: list[tuple[int, Fix | FixBatch]] = []
    for record, value in zip(unusual.tolist(), values[unusual], strict=True):
        for part in decode_fix_record(value):
            if isinstance(part, Fault):
                decoded.faults.append((record, value, part))
            elif isinstance(part, Control):
                decoded.controls.append((record, part))
            else:
                others.append((record, part))
    if others:
        _merge(decoded, others)
    return decoded


def visits_of(visits: list[Visit], source: Callable[[int], str]) -> Visits:
    users, user = _number([], (visit.user for visit in visits))
    rows = [(epoch_s(v.time), v.lat, v.lon, epoch_s(v.time if v.left_at is None else v.left_at)) for v in visits]
    time_s, lat, lon, left_s = np.array(rows).T.copy()
    return Visits(users, user, time_s, lat, lon, left_s, source=source)


def _decode_usual(values: Spans, plain: bool) -> tuple[Decoded, Ints]:
    data = np.frombuffer(values.data, np.uint8)
    (time_s, lat, lon, accuracy_m), counts, spans = scan(data, values.start, values.end, plain)
    record, unusual = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if len(unusual):
        spans, counts = spans[record], counts[record]
    (users, user), (devices, device) = (_names(*intern(data, spans[:, i : i + 2])) for i in (0, 2))
    if len(time_s) > len(record):
        user, device, record = user.repeat(counts), device.repeat(counts), record.repeat(counts)
    return Decoded(Fixes(users, user, time_s, lat, lon, accuracy_m, devices, device), record, [], []), unusual


def _names(array: bytes, ids: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    names = _decode_names(array)
    if b"\\" in array:  # two spellings may be one name
        names, same = _number([], names)
        ids = same[ids]
    return names, ids


def _number(known: list[str], names: Iterable[str]) -> tuple[list[str], NDArray[np.int32]]:
    numbers = dict(zip(known, range(len(known)), strict=True))
    ids = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
    return list(numbers), ids


def _merge(decoded: Decoded, others: list[tuple[int, Fix | FixBatch]]) -> None:
    """Puts the fixes of unusual records in their places among the rest."""
    rows: list[tuple[float, float, float, float | None]] = []
    counts = []
    for _, part in others:
        if isinstance(part, Fix):
            rows.append((epoch_s(part.time), part.lat, part.lon, part.accuracy))
            counts.append(1)
        else:
            accuracy = part.accuracy or [None] * len(part.time)
            rows += zip(map(epoch_s, part.time), part.lat, part.lon, accuracy, strict=True)
            counts.append(len(part.time))
    others, counts = [other for other, count in zip(others, counts, strict=True) if count], list(filter(None, counts))
    old = decoded.fixes
    users, user = _number(old.users, (part.user for _, part in others))
    devices, device = _number(old.devices, (part.device or "" for _, part in others))
    record = np.repeat(np.array([record for record, _ in others], np.int64), counts)
    places = np.searchsorted(decoded.record, record)
    columns = zip((old.time_s, old.lat, old.lon, old.accuracy_m), np.array(rows, float).reshape(-1, 4).T, strict=True)
    time_s, lat, lon, accuracy_m = (np.insert(column, places, new) for column, new in columns)
    user = np.insert(old.user, places, np.repeat(user, counts))
    device = np.insert(old.device, places, np.repeat(device, counts))
    decoded.fixes = Fixes(users, user, time_s, lat, lon, accuracy_m, devices, device)
    decoded.record = np.insert(decoded.record, places, record)
