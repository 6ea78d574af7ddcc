"""POIs from an OpenStreetMap extract: nodes, and ways and relations at the middle of their outline."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import osmium
import polars as pl

from geokin_models.pois.taxonomy import OSM_KEYS, category_of
from geokin_schemas.errors import GeokinError

SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2")

_SCHEMA = {"id": pl.String, "name": pl.String, "category": pl.String, "lat": pl.Float64, "lon": pl.Float64}
_OUTLINE_POINTS = 16
_ROWS_AT_ONCE = 50_000

Point = tuple[float, float]
Row = tuple[str, str, str, float | None, float | None]


class _Relation(NamedTuple):
    id: int
    name: str
    category: str
    ways: list[int]


def read_osm(path: str) -> Iterator[pl.DataFrame]:
    """Frames of id, name, category, lat and lon. An outline that lies wholly outside the extract has no position."""
    rows = _rows(path)
    try:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            yield pl.DataFrame(batch, _SCHEMA, orient="row")
    except RuntimeError as error:
        raise GeokinError(f"{path} is not a readable OpenStreetMap file: {error}") from None


def _rows(path: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:  # a country's node positions do not fit in memory
        nodes: Any = osmium.index.create_map(f"sparse_file_array,{Path(folder, 'nodes')}")
        relations = []
        source = osmium.FileProcessor(path).with_locations(nodes).with_filter(osmium.filter.KeyFilter(*OSM_KEYS))
        thing: Any
        for thing in source:
            if not (category := _category(thing.tags)):
                continue
            kind, name = thing.type_str(), thing.tags.get("name", "")
            if kind == "r":
                ways = [member.ref for member in thing.members if member.type == "w" and member.role != "inner"]
                relations.append(_Relation(thing.id, name, category, ways))
            else:
                points = _points([thing]) if kind == "n" else _outline(thing)
                yield f"{kind}{thing.id}", name, category, *_middle(points)
        outlines = _outlines(path, nodes, {way for relation in relations for way in relation.ways})
        for number, name, category, ways in relations:
            yield f"r{number}", name, category, *_middle([point for way in ways for point in outlines.get(way, [])])


def _category(tags: Any) -> str | None:
    for key in OSM_KEYS:
        if (value := tags.get(key)) and (category := _category_of_tag(key, value)):
            return category
    return None


@lru_cache(maxsize=10_000)
def _category_of_tag(key: str, value: str) -> str | None:
    return category_of(f"{key}={value}")


def _outlines(path: str, nodes: Any, ways: set[int]) -> dict[int, list[Point]]:
    """A second pass, since relations come after the ways that they are made of."""
    if not ways:
        return {}
    locate = osmium.NodeLocationsForWays(nodes)
    locate.ignore_errors()
    source = osmium.FileProcessor(path, osmium.osm.WAY).with_filter(osmium.filter.IdFilter(map(abs, ways)))
    return {way.id: _outline(way) for way in source.with_filter(locate)}


def _outline(way: Any) -> list[Point]:
    nodes = way.nodes
    sample = (nodes[index] for index in range(0, len(nodes), len(nodes) // _OUTLINE_POINTS + 1))
    return _points(sample) or _points(nodes)


def _points(nodes: Iterable[Any]) -> list[Point]:
    return [(location.lat, location.lon) for node in nodes if (location := node.location).valid()]


def _middle(points: list[Point]) -> tuple[float | None, float | None]:
    """Of the bounding box, which may cross the antimeridian."""
    if len(points) <= 1:
        return points[0] if points else (None, None)
    lats, lons = zip(*points, strict=True)
    if max(lons) - min(lons) > 180:
        lons = tuple(lon % 360 for lon in lons)
    lon = (min(lons) + max(lons)) / 2
    return (min(lats) + max(lats)) / 2, lon - 360 * (lon > 180)
