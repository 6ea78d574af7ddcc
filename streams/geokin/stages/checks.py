"""Judges the values of fixes, visits and posts."""

from calendar import timegm
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from geokin_models.stays.detector import MAX_DEVICES
from geokin_models.stays.layout import kernel, readable
from geokin_models.stays.settings import StaySettings
from geokin_models.tagger.settings import TaggerSettings, too_long
from geokin_schemas.columns import Floats, Points
from geokin_schemas.inputs import Post
from geokin_schemas.outputs import MAX_INPUT_CHARS, Output, Reason, Rejected, Topic

NULL_ISLAND_DEGREES = 0.01  # about a kilometre of open sea, where receivers with no position put themselves
MAX_VISIT_DAYS = 366

SOUND, BAD_TIME, BAD_POSITION, NULL_ISLAND, BAD_DEPARTURE, TOO_MANY_DEVICES = range(6)


@kernel
def _judge(
    time_s: Floats, lat: Floats, lon: Floats, from_s: float, until_s: float, island: float, faults: NDArray[np.uint8]
) -> None:
    for row in range(len(faults)):
        timely = (time_s[row] >= from_s) & (time_s[row] < until_s)
        placed = (abs(lat[row]) <= 90) & (abs(lon[row]) <= 180)
        null = (abs(lat[row]) < island) & (abs(lon[row]) < island)
        faults[row] = BAD_TIME if not timely else BAD_POSITION if not placed else NULL_ISLAND if null else SOUND


def reject(user: str, reason: Reason, detail: str, source: str, values: dict[str, object]) -> Output:
    text = orjson.dumps(values).decode()[:MAX_INPUT_CHARS]
    record = Rejected(user=user, reason=reason, detail=detail, source=source, input=text)
    return Output(Topic.REJECTED, user, user, record)


class JudgedPosts(NamedTuple):
    """Positions are NaN where a post has none. `refused` says why, by row."""

    lat: Floats
    lon: Floats
    refused: dict[int, tuple[Reason, str]]


class Checks:
    """Says what is wrong with each row, and words it."""

    def __init__(self, settings: StaySettings) -> None:
        self._from_s = float(timegm((settings.first_year, 1, 1, 0, 0, 0)))
        self._until_s = float(timegm((settings.last_year + 1, 1, 1, 0, 0, 0)))
        self._island = NULL_ISLAND_DEGREES if settings.clean else 0.0
        years = f"{settings.first_year} to {settings.last_year}"
        self.wording = {
            BAD_TIME: (Reason.BAD_TIME, f"time is not in the years {years}: a wrong clock, or not epoch seconds"),
            BAD_POSITION: (Reason.BAD_POSITION, "lat must be from -90 to 90, and lon from -180 to 180"),
            NULL_ISLAND: (Reason.BAD_POSITION, "the position is where a receiver with no fix puts itself"),
            BAD_DEPARTURE: (Reason.BAD_TIME, f"left_at must be from 0 to {MAX_VISIT_DAYS} days after time"),
            TOO_MANY_DEVICES: (Reason.TOO_LARGE, f"the user already has {MAX_DEVICES} named devices"),
        }

    def faults(self, time_s: Floats, lat: Floats, lon: Floats) -> NDArray[np.uint8]:
        faults = np.empty(len(time_s), np.uint8)
        _judge(readable(time_s), readable(lat), readable(lon), self._from_s, self._until_s, self._island, faults)
        return faults

    def posts(self, posts: Sequence[Post], time_s: Floats, tagger: TaggerSettings) -> JudgedPosts:
        lat, lon = np.array([(post.lat, post.lon) for post in posts], np.float64).reshape(-1, 2).T.copy()
        unplaced = np.isnan(lat) & np.isnan(lon)
        faults = self.faults(time_s, np.where(unplaced, 0, lat), np.where(unplaced, 0, lon))
        lat[faults == NULL_ISLAND] = lon[faults == NULL_ISLAND] = np.nan
        wrong = np.flatnonzero((faults == BAD_TIME) | (faults == BAD_POSITION)).tolist()
        refused = {row: self.wording[faults[row]] for row in wrong}
        for row, post in enumerate(posts):
            if len(post.text) > tagger.max_chars:
                refused[row] = Reason.TOO_LARGE, too_long(len(post.text), tagger)
        return JudgedPosts(lat, lon, refused)

    def rejects(self, points: Points, faults: NDArray[np.uint8]) -> list[Output]:
        rows = np.flatnonzero(faults)
        columns = (column[rows].tolist() for column in (faults, points.user, points.time_s, points.lat, points.lon))
        outputs = []
        for row, fault, index, time_s, lat, lon in zip(rows.tolist(), *columns, strict=True):
            user = points.users[index]
            values = {"user": user, "time": time_s, "lat": lat, "lon": lon}
            outputs.append(reject(user, *self.wording[fault], points.source(row), values))
        return outputs
