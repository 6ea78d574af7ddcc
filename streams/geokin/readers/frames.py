"""Fixes, visits and posts from a Polars or pandas frame, read as a file's would be."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from geokin.readers.columns import FIXES, POSTS, TEXTS, VISITS, Block, Columns, match, with_declared
from geokin.readers.files import File
from geokin.readers.formats import tidy
from geokin.readers.history import HistoryReader
from geokin.readers.ordering import Order
from geokin.readers.parquet import read_frame
from geokin.readers.posts import Posts, posts_of
from geokin.readers.settings import InputSettings
from geokin.readers.tally import Tally
from geokin_schemas.columns import Fixes, Visits
from geokin_schemas.errors import GeokinError

NAME = "the frame"


def fixes_from_frame(frame: Any, settings: InputSettings, tally: Tally, order: Order = "user") -> Iterator[Fixes]:
    file, blocks = _as_file(frame, FIXES, settings)
    return HistoryReader([file], FIXES, settings, tally, blocks).fixes(order)


def visits_from_frame(frame: Any, settings: InputSettings, tally: Tally, order: Order = "user") -> Iterator[Visits]:
    file, blocks = _as_file(frame, VISITS, settings)
    return HistoryReader([file], VISITS, settings, tally, blocks).visits(order)


def posts_from_frame(frame: Any, settings: InputSettings, tally: Tally, text_only: bool = False) -> Iterator[Posts]:
    file, blocks = _as_file(frame, TEXTS if text_only else POSTS, settings)
    return posts_of(file, settings, tally, text_only, blocks)


def _as_file(frame: Any, columns: Columns, settings: InputSettings) -> tuple[File, Iterator[Block]]:
    file = File(NAME, NAME, user="user" if "{" in settings.user else settings.user)
    table = to_polars(frame, columns, settings).lazy()
    blocks = read_frame(file, table, with_declared(columns, settings.columns), settings.columns)
    return file, (tidy(block, columns) for block in blocks)


def to_polars(frame: Any, columns: Columns, settings: InputSettings) -> pl.DataFrame:
    """Of a pandas frame only the wanted columns are converted. They may be in its index, or be a GeoPandas geometry."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise GeokinError(f"expected a Polars or pandas frame, not {type(frame).__name__}")
    cells = {str(name): frame.index.get_level_values(name) for name in frame.index.names if name is not None}
    if frame.index.dtype.kind == "M":
        cells.setdefault("t", frame.index)
    cells |= {str(name): column for name, column in frame.items()}
    if getattr(frame, "active_geometry_name", None):
        points = frame.geometry.to_crs(4326) if frame.crs else frame.geometry
        points = points.where(points.geom_type == "Point")
        cells = {"lat": points.y, "lon": points.x} | cells
    wanted = match(cells, columns, settings.columns).values()
    nulls = pl.repeat(None, len(frame), eager=True)  # the other columns' names remain, for an error to list
    return pl.DataFrame({name: _series(column) if name in wanted else nulls for name, column in cells.items()})


def _series(column: Any) -> pl.Series:
    if column.dtype.kind == "M" and getattr(column.dtype, "tz", None):  # Polars lacks some of pandas' zones
        return pl.Series(column.array.tz_convert("UTC").tz_localize(None).to_numpy()).dt.replace_time_zone("UTC")
    if column.dtype == object:  # may hold values of several types
        column = column.astype("string")
    return pl.Series(column)
