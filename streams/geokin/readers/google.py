"""Google's location history: Takeout's `Records.json`, and the Timeline exports of Android and iOS."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from geokin.readers.columns import Block, numbered
from geokin.readers.files import HEAD_BYTES, File
from geokin.readers.json_text import decode_items
from geokin.readers.values import series_of, texts

_TIMELINE = re.compile(rb'"(semanticSegments|rawSignals|timelinePath|topCandidate)"\s*:')
_LAT_LON = r"^(?:geo:)?\s*([^,°]*)°?\s*,([^,°;]*)"


class _Location(msgspec.Struct, gc=False):
    """An item of `Records.json`. Naming the fields lets msgspec skip the rest, which is most of the file."""

    latitudeE7: Any = None
    longitudeE7: Any = None
    timestamp: Any = None
    timestampMs: Any = None
    accuracy: Any = None
    deviceTag: Any = None


def is_records(head: bytes) -> bool:
    return b'"locations"' in head[:HEAD_BYTES] and b'"latitudeE7"' in head[:HEAD_BYTES]


def is_timeline(head: bytes) -> bool:
    return bool(_TIMELINE.search(head, 0, HEAD_BYTES))


def read_records(file: File, pieces: Iterator[tuple[str, bytes]]) -> Iterator[Block]:
    names = {"lat": "latitudeE7", "lon": "longitudeE7", "accuracy": "accuracy", "device": "deviceTag"}
    first = 1
    for _, piece in pieces:
        items = decode_items(file, piece, first, _Location)
        data = [series_of(name, list(map(attrgetter(key), items))) for name, key in names.items()]
        data.append(series_of("time", [item.timestamp or item.timestampMs for item in items]))
        yield Block(numbered(pl.DataFrame(data), first), names)
        first += len(items)


def read_timeline(file: File, pieces: Iterator[tuple[str, bytes]], visits: bool) -> Iterator[Block]:
    """Either the fixes (path points and raw positions) or the visits. The two ends of an activity are neither."""
    names = ["line", "point", "time", "left_at"] if visits else ["line", "point", "time", "after_min", "accuracy"]
    rows_of, others_of = (_visits, _fixes) if visits else (_fixes, _visits)
    first = 1
    for _, piece in pieces:
        items = decode_items(file, piece, first, dict)
        file.mixed = file.mixed or any(row for item in items for row in others_of(item))
        if rows := [(line, *row) for line, item in enumerate(items, first) for row in rows_of(item)]:
            frame = pl.DataFrame(list(map(series_of, names, map(list, zip(*rows, strict=True)))))
            point = texts(frame["point"]).str.extract_groups(_LAT_LON).struct.rename_fields(["lat", "lon"])
            yield Block(frame.drop("point").hstack(point.struct.unnest()))
        first += len(items)


def _fixes(item: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    path = item.get("timelinePath")
    for step in path if isinstance(path, list) else ():
        after_min = _at(step, "durationMinutesOffsetFromStartTime")
        if _at(step, "time") is None and after_min is not None:
            yield _point(step.get("point")), item.get("startTime"), after_min, None
        else:
            yield _point(_at(step, "point")), _at(step, "time"), None, None
    if isinstance(position := item.get("position"), dict):
        yield _point(position) or position.get("point"), position.get("timestamp"), None, position.get("accuracyMeters")


def _visits(item: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    if "visit" in item:
        yield _point(_at(item, "visit", "topCandidate", "placeLocation")), item.get("startTime"), item.get("endTime")


def _point(value: Any) -> Any:
    return value.get("latLng", value.get("LatLng")) if isinstance(value, dict) else value


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
