"""POIs from tables: Overture, Foursquare OS Places, exports of OpenStreetMap, Amap and Baidu, and people's own."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from geokin.readers.columns import LAT, LON, Column
from geokin.readers.files import File
from geokin.readers.frames import NAME, to_polars
from geokin.readers.parquet import read_frame
from geokin.readers.settings import InputSettings
from geokin.readers.table import read_table
from geokin.readers.tally import Tally
from geokin.readers.values import is_absent, numbers, with_position
from geokin_models.pois.taxonomy import OSM_KEYS, category_of
from geokin_schemas.errors import GeokinError

_CATEGORY = "taxonomy.hierarchy fsq_category_labels category_name venue_category venue_category_name categories"
_CATEGORY += " main_category top_category poi_category poi_type place_type fclass 大类 一级分类 类别 分类"
_COLUMNS = {
    "lat": LAT,
    "lon": LON,
    "geometry": Column(["geom", "the_geom", "wkt", "wkb_geometry", "point", "location", "经纬度"]),
    "id": Column(["fsq_place_id", "fsq_id", "osm_id", "poi_id", "venue_id", "place_id", "uid", "编号"]),
    "name": Column(["names.primary", "poi_name", "venue_name", "place_name", "title", "名称", "poi名称"]),
    "category": Column(_CATEGORY.split()),
    "subcategory": Column(["中类", "二级分类"]),
    "subsubcategory": Column(["小类", "三级分类"]),
    "primary": Column(["categories.primary", "taxonomy.primary", "basic_category", "primary_category"]),
    "kind": Column(["detail_info.tag", "tag", "class", "type", "types", "类型"]),
    "date_closed": Column(),
    "operating_status": Column(),
    **{key: Column([f"tags.{key}"]) for key in OSM_KEYS},
}
_ROWS_AT_ONCE = 50_000
_LEVELS = ("category", "subcategory", "subsubcategory")
_NOT_KINDS = ["Feature", "place", "node", "way", "relation", "multipolygon"]  # what formats put under `type`
_CHINESE_MAP = r"^\p{Han}+[;；>]\p{Han}"


def table_rows(path: str, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    return read_table([path], _COLUMNS, _given(settings), tally)


def frame_rows(frame: Any, settings: InputSettings) -> Iterator[pl.DataFrame]:
    blocks = read_frame(File(NAME, NAME), to_polars(frame, _COLUMNS, settings).lazy(), _COLUMNS, _given(settings))
    return (block.frame for block in blocks)


def _given(settings: InputSettings) -> Sequence[str]:
    """A bare list of columns is meant for the history files, unless it has a category."""
    return [entry for entry in settings.columns if "=" in entry or "category" in settings.columns]


def as_pois(
    frames: Iterable[pl.DataFrame], path: str, datum_is_declared: bool, left_out: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Frames of id, name, category, lat and lon, without places that have closed."""
    rows = 0
    for frame in (piece for whole in frames for piece in whole.iter_slices(_ROWS_AT_ONCE)):
        labels = _labels(frame)
        chinese = labels.head(1000).str.contains(_CHINESE_MAP).sum() > min(len(labels), 1000) / 2
        if chinese and not datum_is_declared:
            form = 'pois_from_frame(..., datum="{}")' if path == NAME else "{}:FILE"
            raise GeokinError(
                f"{path} has the categories of a Chinese map, whose coordinates are shifted by about 500 m. Give it as "
                f"{form.format('gcj02')} (Amap, Tencent), or with bd09 (Baidu), or with wgs84 if it has been converted"
            )
        if "lat" not in frame or "lon" not in frame:
            frame = _with_chinese_position(frame) if chinese and _is_pair(frame["geometry"]) else with_position(frame)
        numbered = pl.format("{}:{}", pl.lit(Path(path).stem), pl.int_range(rows + 1, rows + 1 + pl.len()))
        rows += len(frame)
        closed = _closed(frame)
        left_out += {"closed": int(closed.sum())}
        yield frame.select(
            id=pl.coalesce(_first(frame["id"]).str.strip_suffix(".0"), numbered) if "id" in frame else numbered,
            name=_first(frame["name"]).str.normalize("NFC") if "name" in frame else pl.lit(""),
            category=labels,
            lat=numbers(frame["lat"]),
            lon=numbers(frame["lon"]),
        ).filter(~closed)


def _labels(frame: pl.DataFrame) -> pl.Series:
    """Each row's category, from the best column that it fills."""
    choices: list[pl.Expr] = [pl.lit(None, pl.String)]
    if levels := [_path(frame[level]) for level in _LEVELS if level in frame]:
        choices.append(pl.concat_str(levels, separator=">", ignore_nulls=True).replace("", None))
    if "primary" in frame:
        choices.append(pl.lit(_first(frame["primary"])))
    tags = [f"{key}=" + _first(frame[key]) for key in OSM_KEYS if key in frame]
    for tag in tags:  # the first tag that makes it a place, or else the first
        choices.append(
            pl.when(tag.is_in([label for label in tag.drop_nulls().unique() if category_of(label)])).then(tag)
        )
    choices += map(pl.lit, tags)
    if "kind" in frame:
        choices.append(pl.lit(_first(frame["kind"])).replace(_NOT_KINDS, None))
    return frame.with_columns(label=pl.coalesce(choices))["label"]


def _path(cells: pl.Series) -> pl.Series:
    """Overture lists the levels of one path, and Foursquare lists whole paths."""
    if cells.dtype != pl.List(pl.String):
        return _first(cells)
    first = cells.list.first()
    return first if first.str.contains("[>A-Z]").any() else cells.list.join(">")


def _first(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.List(pl.String):
        return cells.list.first()
    if cells.dtype.is_nested():
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.cast(pl.String)


def _closed(frame: pl.DataFrame) -> pl.Series:
    closed = pl.repeat(False, len(frame), eager=True)
    if "date_closed" in frame:
        closed |= ~is_absent(frame["date_closed"])
    if "operating_status" in frame:
        closed |= _first(frame["operating_status"]).eq_missing("permanently_closed")
    return closed


def _is_pair(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.str.contains(",").any()


def _with_chinese_position(frame: pl.DataFrame) -> pl.DataFrame:
    """From "116.4,39.9" in either order: everywhere in China the longitude is the larger."""
    pair = frame["geometry"].str.split_exact(",", 1).struct.unnest()
    axes = [numbers(cells) for cells in pair]
    return frame.with_columns(lat=pl.min_horizontal(axes), lon=pl.max_horizontal(axes))
