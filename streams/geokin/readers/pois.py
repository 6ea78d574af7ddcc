"""POIs from any number of sources, each in its own format and datum."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from geokin.readers import pois_osm
from geokin.readers.files import NothingToRead, Paths, find_files
from geokin.readers.frames import NAME
from geokin.readers.pois_table import as_pois, frame_rows, table_rows
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin_models.pois.builder import MAX_OWN_CATEGORIES, PoiBuilder
from geokin_models.pois.datum import to_wgs84
from geokin_models.pois.index import Pois
from geokin_schemas.errors import GeokinError

_DECLARED = re.compile(r"(wgs-?84|gcj-?02|bd-?09):(.+)", re.I | re.S)
_SHOWN = 5


def read_pois(paths: Paths, settings: Settings, say: Callable[[str], None] = lambda line: None) -> Pois:
    """Reads files or folders. A source that is not in WGS-84 says so before its path: `gcj02:amap.csv`.

    `say` is told how many rows were kept and left out, and of categories that the taxonomy lacks.
    """
    builder, tally = PoiBuilder(), Tally()
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        source = os.fspath(given)
        declared = _DECLARED.fullmatch(source)
        datum, path = (declared[1].lower().replace("-", ""), declared[2]) if declared else (None, source)
        _add_source(builder, path, datum, _frames(path, datum, settings, builder, tally))
    pois = builder.build()
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in builder.left_out.most_common())
    say(f"POIs: kept {len(pois):,}" + (f"; left out {left_out}" if left_out else ""))
    if builder.not_places:
        say(f"  not places: {_commonest(builder.not_places)}")
    for line in tally.summary().splitlines()[1:]:
        say(line)
    if builder.own:
        beyond = f' (all but {MAX_OWN_CATEGORIES} as "other")' * (len(builder.own) > MAX_OWN_CATEGORIES)
        own = f"{len(builder.own):,} categories of your own{beyond}"
        say(f"  kept {own}: {_commonest(builder.own)}. These are never recommended")
    return pois


def pois_from_frame(frame: Any, settings: Settings, datum: str | None = None) -> Pois:
    """From a Polars or pandas frame, read as a file's would be."""
    builder = PoiBuilder()
    rows = as_pois(frame_rows(frame, settings.input), NAME, datum is not None, builder.left_out)
    _add_source(builder, NAME, datum, rows)
    return builder.build()


def _frames(
    path: str, datum: str | None, settings: Settings, builder: PoiBuilder, tally: Tally
) -> Iterator[pl.DataFrame]:
    for file in find_files(path):
        if file.path.lower().endswith(pois_osm.SUFFIXES):
            yield from pois_osm.read_osm(file.path)
        elif not file.is_foreign:
            rows = table_rows(file.path, settings.input, tally)
            try:
                yield from as_pois(rows, file.path, datum is not None, builder.left_out)
            except NothingToRead as nothing:
                if file.path == file.root:
                    raise
                tally.skipped.append(str(nothing))


def _add_source(builder: PoiBuilder, path: str, datum: str | None, frames: Iterator[pl.DataFrame]) -> None:
    """Refuses a source that yields nothing, or whose axes are wrong."""
    rows = kept = swapped = projected = placed = labelled = 0
    for frame in frames:
        lat, lon = np.abs(frame["lat"].to_numpy()), np.abs(frame["lon"].to_numpy())
        rows += len(frame)
        labelled += frame["category"].count()
        placed += (lat + lon > 0).sum()
        swapped += ((lat > 90) & (lat <= 180) & (lon <= 90)).sum()
        projected += ((lat > 360) | (lon > 360)).sum()
        lats, lons = to_wgs84(frame["lat"], frame["lon"], datum or "wgs84")
        kept += builder.add(frame.with_columns(lat=lats, lon=lons))
    if swapped > placed / 10:
        raise GeokinError(f"{path} has latitudes beyond 90 degrees: latitude and longitude seem to be swapped")
    if projected > placed / 2:
        raise GeokinError(f"the coordinates in {path} are not degrees; export it as WGS-84 (EPSG:4326)")
    if rows and not labelled:
        raise GeokinError(f"{path} has no category column, or it is empty; name it with --columns category=NAME")
    if not kept:
        cause = "it has no rows that describe a place"
        if rows:
            cause = "it holds only street furniture and the like" if placed else "no row has a readable position"
        raise GeokinError(f"{path} gives no POIs: {cause}")


def _commonest(counts: Counter[str]) -> str:
    shown = [f"{name[:60]!r} ({count:,})" for name, count in counts.most_common(_SHOWN)]
    return ", ".join(shown + ["..."] * (len(counts) > _SHOWN))
