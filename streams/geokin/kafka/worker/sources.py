"""The topics that a worker reads, and how the records of somebody else's become geokin's."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
import numpy as np

from geokin.kafka.batches import Chunk
from geokin.kafka.reader import EARLIEST, LATEST
from geokin.kafka.topics import INPUTS, topic_name
from geokin.settings import Settings
from geokin.stages.decode import Spans
from geokin.stages.decode_record import parse_object
from geokin_models.pois.datum import to_wgs84
from geokin_schemas.errors import GeokinError
from geokin_schemas.inputs import Fix, Post
from geokin_schemas.outputs import Topic

KEY = "$key"
NAMES, NUMBERS = ("user", "id", "device"), ("time", "lat", "lon", "accuracy")

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class Source:
    """`paths` lead to each of geokin's fields. With none, the records are geokin's own."""

    topic: str
    kind: Topic
    foreign: bool = False
    start_ms: int = EARLIEST
    paths: Mapping[str, list[str]] = field(default_factory=dict)
    units_per_s: int = 1
    datum: str = "wgs84"

    def translate(self, chunk: Chunk) -> Chunk:
        """What cannot be translated passes as it is, for the decoder to reject."""
        if not self.paths:
            return chunk
        values = list(chunk.values)
        parsed = list(map(parse_object, values))
        columns = {
            name: self._converted(name, list(map(_text, chunk.keys)) if path[0] == KEY else _find(parsed, path))
            for name, path in self.paths.items()
        }
        if self.datum != "wgs84":
            _shift(columns["lat"], columns["lon"], self.datum)
        records = map(_encode, map(_record_of(tuple(columns)), *columns.values()))
        rows = zip(values, parsed, records, strict=True)
        return replace(chunk, values=Spans.of([new if type(fields) is dict else old for old, fields, new in rows]))

    def _converted(self, name: str, column: list[Any]) -> list[Any]:
        if name in NAMES:
            return [str(value) if type(value) is int else value for value in column]
        if name in NUMBERS and not {str, list}.isdisjoint(map(type, column)):
            column = [self._converted(name, value) if type(value) is list else value for value in column]  # a batch
            column = [_number(value) if type(value) is str else value for value in column]
        if name == "time" and self.units_per_s != 1:
            return [value / self.units_per_s if _within(value, 1e18) else value for value in column]
        return column


def sources_of(settings: Settings) -> list[Source]:
    worker = settings.worker
    sources = [Source(topic_name(settings.kafka, kind), kind) for kind in INPUTS]
    start_ms = {"earliest": EARLIEST, "latest": LATEST}.get(worker.source_start)
    start_ms = start_ms or max(0, round(datetime.fromisoformat(worker.source_start).timestamp() * 1000))
    units_per_s = 1000 if worker.source_time_unit == "ms" else 1
    foreign: list[tuple[str, Topic, type[msgspec.Struct], Mapping[Any, str]]] = [
        (worker.fixes_source, Topic.FIXES, Fix, worker.fixes_fields),
        (worker.posts_source, Topic.POSTS, Post, worker.posts_fields),
    ]
    for topic, kind, record, fields in foreign:
        if topic:
            mapped = fields or units_per_s != 1 or worker.source_datum != "wgs84"
            names = [name for name in record.__struct_fields__ if mapped and name != "v"]
            paths = {name: fields.get(name, name).split(".") for name in names}
            sources.append(Source(topic, kind, True, start_ms, paths, units_per_s, worker.source_datum))
    if worker.rebuild_from:
        old = msgspec.structs.replace(settings.kafka, prefix=worker.rebuild_from)
        sources += [Source(topic_name(old, kind), kind, True) for kind in INPUTS]
    topics = [source.topic for source in sources]
    if twice := [topic for topic in topics if topics.count(topic) > 1]:
        raise GeokinError(f"topic {twice[0]} would be read twice; each source must be a topic of its own")
    return sources


@cache
def _record_of(names: tuple[str, ...]) -> type[msgspec.Struct]:
    """It takes anything, and is written without what is None."""
    return msgspec.defstruct("Translated", [(name, Any, None) for name in names], omit_defaults=True, gc=False)


def _find(column: list[Any], path: list[str]) -> list[Any]:
    """What lies at the end of the path in each value, or None."""
    for step in path:
        index = int(step) if step.isdecimal() else sys.maxsize
        column = [
            value.get(step)
            if type(value) is dict
            else value[index]
            if type(value) is list and index < len(value)
            else None
            for value in column
        ]
    return column


def _within(value: Any, limit: float) -> bool:
    return type(value) in (int, float) and abs(value) <= limit


def _text(key: bytes | None) -> str | None:
    try:
        return key.decode() if key else None
    except UnicodeDecodeError:
        return None


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _shift(lat: list[Any], lon: list[Any], datum: Any) -> None:
    for north, east in zip(lat, lon, strict=False):
        if type(north) is type(east) is list:  # a batch
            _shift(north, east, datum)
    rows = [row for row in range(min(len(lat), len(lon))) if _within(lat[row], 90) and _within(lon[row], 180)]
    shifted = to_wgs84(np.array([lat[row] for row in rows], float), np.array([lon[row] for row in rows], float), datum)
    for row, north, east in zip(rows, *(column.tolist() for column in shifted), strict=True):
        lat[row], lon[row] = north, east
