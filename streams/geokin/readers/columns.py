"""Which columns a reader wants, and how they are recognised among those that a file has."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import polars as pl

from geokin.readers.files import File
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Rejected


@dataclass(frozen=True)
class Column:
    """A wanted column. `aliases` are its other names, best first, and may reach into nested values (`names.primary`).

    Letter case, punctuation and a unit in brackets do not count: `Track ID (n)` is `track_id`.
    """

    aliases: Sequence[str] = ()
    required: bool = False
    number: bool = False


Columns = Mapping[str, Column]


@dataclass(slots=True)
class Block:
    """Some rows of a file. `frame` has `line` and the wanted columns that were found, typed as the format has them."""

    frame: pl.DataFrame
    names: Mapping[str, str] = field(default_factory=dict)  # what the file calls each column
    rejects: list[Rejected] = field(default_factory=list)  # of lines that are not rows at all
    zone: str = ""  # the zone that the format gives to times that name none
    versioned: bool = False  # whether `v` is the version of a topic's record, and not, say, a speed


def numbered(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    """With a `line` for each row."""
    return frame.hstack([pl.Series("line", np.arange(first, first + len(frame)))])


def _either(*names: str) -> list[str]:
    prefixes = ["", "gps", "location", "position", "coords", "geo", "venue", "center", "decimal"]
    return [prefix + name for prefix in prefixes for name in names]


LAT = Column([*_either("lat", "latitude"), "latitudeE7", "latE7", "lat_deg", "纬度", "y"], required=True, number=True)
LON = Column(
    [*_either("lon", "longitude", "lng", "long"), "longitudeE7", "lngE7", "lon_deg", "经度", "x"],
    required=True,
    number=True,
)
_GEOMETRY = Column(["geom", "the_geom", "wkt", "wkb_geometry", "center", "point"])

_USERS = "user_id uid user_name userID_str user.id user.screen_name person person_id participant participant_id subject"
_USERS += " subject_id individual individual_id individual_local_identifier member_id agent_id author author_id 用户"
_USERS += " 用户id 用户名 vehicle vehicle_id taxi_id driver_id mmsi"
_DEVICES = ["device_id", "deviceTag", "imei"]
_TIMES = "time_utc timestamp_utc datetime_utc utc_time utc_timestamp utc_datetime utc timestamp tracked_at datetime"
_TIMES += " recorded_at fix_time gps_time base_date_time timestamp_ms time_ms time_s unix_time unix_timestamp epoch tst"
_TIMES += " ts t coordTimes coordinateProperties.times times checkin_time local_time local_datetime created_at"
_TIMES += " posted_at 时间 定位时间 发布时间 date"
_ARRIVALS = "arrived_at arrived_s arrived arrival arrival_time started_at start_time start start_timestamp"
_DEPARTURES = "left_s left departure departure_time departed_at finished_at ended_at end_time end end_timestamp"
_DEPARTURES += " leaving_datetime"

_WHO_AND_WHEN = {
    "user": Column([*_USERS.split(), *_DEVICES]),
    "time": Column(_TIMES.split(), required=True),
    "date": Column(["day", "日期"]),
    "v": Column(),
}
FIXES: Columns = _WHO_AND_WHEN | {
    "lat": LAT,
    "lon": LON,
    "accuracy": Column(["accuracy_m", "horizontal_accuracy", "accuracy_meters", "acc", "h_acc", "精度"], number=True),
    "device": Column(_DEVICES),
    "id": Column(),
}
VISITS: Columns = _WHO_AND_WHEN | {
    "time": Column([*_ARRIVALS.split(), *_TIMES.split()], required=True),
    "lat": LAT,
    "lon": LON,
    "left_at": Column(_DEPARTURES.split()),
    "id": Column(),
}
_TEXTS = "full_text content body message post tweet caption 内容 正文 微博正文 文本"
POSTS: Columns = _WHO_AND_WHEN | {
    "text": Column(_TEXTS.split(), required=True),
    "id": Column(["post_id", "id_str", "tweet_id", "status_id", "mid"]),
    "lat": Column(LAT.aliases, number=True),
    "lon": Column(LON.aliases, number=True),
}
TEXTS: Columns = {**POSTS, "time": Column(_TIMES.split())}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without what people vary."""
    return re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def match(names: Iterable[str], columns: Columns, given: Sequence[str] = ()) -> dict[str, str]:
    """For each wanted column, the one of `names` that holds it. `given` is `input.columns`.

    Where `lat` and `lon` are wanted and absent, a `geometry` is taken in their place.
    """
    free: dict[str, str] = {}
    for name in names:
        free.setdefault(plain(name), name)
    found = {}
    for wanted, _, name in (entry.partition("=") for entry in given if "=" in entry):
        if wanted.strip() in columns and plain(name) in free:
            found[wanted.strip()] = free.pop(plain(name))
    for wanted, column in {**columns, "geometry": columns.get("geometry", _GEOMETRY)}.items():
        if wanted == "geometry" and wanted not in columns and ("lat" not in columns or {"lat", "lon"} <= set(found)):
            continue
        key = next((key for key in map(plain, [wanted, *column.aliases]) if key in free), None)
        if key and wanted not in found:
            found[wanted] = free.pop(key)
    return found


def with_declared(columns: Columns, given: Sequence[str]) -> Columns:
    """A user column that has been declared is required, or a slip of the finger would make all users one."""
    if "user" in columns and any(re.match(r"\s*user\s*=", entry) for entry in given):
        return {**columns, "user": replace(columns["user"], required=True)}
    return columns


def missing(found: Mapping[str, str], columns: Columns) -> list[str]:
    have = {*found, "lat", "lon"} if "geometry" in found else found
    return [name for name, column in columns.items() if column.required and name not in have]


def no_column(file: File, absent: Sequence[str], names: Iterable[str]) -> str:
    """Says which columns are absent. It shows only names free of digits, since a row of data may be among them."""
    shown = [name.strip() for name in names if re.fullmatch(r"\D{1,40}\d?", name) and plain(name)][:20]
    among = f" among {', '.join(shown)}" if shown else ""
    return f"{file.path} has no {' or '.join(absent)} column{among}; name it with --columns {absent[0]}=NAME"


def require(file: File, names: Sequence[str], columns: Columns, given: Sequence[str]) -> dict[str, str]:
    """`match`, for a file that must have every required column."""
    found = match(names, columns, given)
    if absent := missing(found, columns):
        raise GeokinError(no_column(file, absent, names))
    return found
