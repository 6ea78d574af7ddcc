"""The user's POIs by name: which of them a text mentions, and which one a word means."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.geo import distance_m
from geokin_models.tagger.characters import DIGIT, Alphabet, Characters, code_points
from geokin_models.tagger.context import Context
from geokin_models.tagger.settings import TaggerSettings
from geokin_models.tagger.table import MAX_VALUE, ROOT, Keys, find, mix, occurrences, table_of_words
from geokin_schemas.errors import GeokinError

UNRESOLVED = -1
KNOWN, NEAR = 1, 2
MAX_NAME_CHARS = 60
MIN_TAIL_CHARS = 3

# Endings that name a part of a place, or its stop: 西直门地铁站 is at the POI 西直门.
_PARTS = ["站", "地铁站", "公交站", "车站", "景区", "风景区", "店", *(side + "门" for side in "东南西北正后")]
_LONGEST_PART = max(map(len, _PARTS))
_COMPOUND = re.compile(r"[(（;/ ]")
_BRANCH = re.compile(r"(.+?) ?[(（](.+)[)）]")
_LANGUAGES = re.compile(r";| / |(?<=[\u4e00-\u9fff]) (?=[A-Za-z]{3})")


def spellings(name: str) -> Iterator[str]:
    """星巴克(国贸店) is also written 星巴克 or 星巴克国贸店, and 故宫 Forbidden City as either half."""
    yield name
    for part in map(str.strip, _LANGUAGES.split(name)):
        yield part
        if branch := _BRANCH.fullmatch(part):
            yield from (branch[1], branch[1] + branch[2])


class _Names(NamedTuple):
    """Name v of `table` belongs to the POIs `rows[bounds[v - 1] : bounds[v]]`."""

    table: Keys
    bounds: NDArray[np.int64]
    rows: NDArray[np.int64]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    near_m: float
    reach_m: float


class Gazetteer:
    def __init__(
        self,
        names: Sequence[str],
        lat: NDArray[np.float64],
        lon: NDArray[np.float64],
        alphabet: Alphabet,
        settings: TaggerSettings,
    ) -> None:
        pairs = [
            (spelling, row)
            for row, name in enumerate(names)
            for spelling in (spellings(name) if _COMPOUND.search(name) else (name,))
            if 2 <= len(spelling) <= MAX_NAME_CHARS and not spelling.isdigit()
        ]
        owners: dict[str, list[int]] = {}
        for name, (_, row) in zip(alphabet.fold_each([name for name, _ in pairs]), pairs, strict=True):
            owners.setdefault(name, []).append(row)
        if len(owners) > MAX_VALUE:
            raise GeokinError(f"the tagger takes at most {MAX_VALUE:,} distinct names of POIs")
        bounds = np.cumsum([0, *map(len, owners.values())])
        rows = np.array([row for group in owners.values() for row in group], np.int64)
        table = _numbered(list(owners))
        self._names = _Names(
            table, bounds, rows, lat[rows].astype(float), lon[rows].astype(float), settings.near_m, settings.reach_m
        )
        self._parts = _numbered(_PARTS)

    def mentions(self, text: Characters, context: Context) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """For each character, the length of the longest name that starts there, and whether it is KNOWN or NEAR."""
        return _mentions(text, occurrences(self._names.table, text), context.lat, context.lon, self._names)

    def resolve(self, text: Characters, context: Context, spans: NDArray[np.int64]) -> NDArray[np.int64]:
        """The POI of each (text, start, end), or UNRESOLVED."""
        return _resolve(text, spans, context.lat, context.lon, self._parts, self._names)


def _numbered(words: list[str]) -> Keys:
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    return table_of_words(code_points("".join(words)).astype(np.uint16), lengths, np.arange(1, len(words) + 1))


@numba.njit(cache=True, nogil=True)
def _nearest(names: _Names, name: np.int64, lat: float, lon: float) -> tuple[int, float]:
    """Which bearer of the name is nearest, and how far. The plane is good enough to choose on."""
    best, least, squeeze = names.bounds[name - 1], np.inf, np.cos(np.radians(lat))
    for i in range(names.bounds[name - 1], names.bounds[name]):
        east = abs(names.lon[i] - lon)
        squared = (names.lat[i] - lat) ** 2 + (min(east, 360 - east) * squeeze) ** 2
        if squared < least:
            best, least = i, squared
    return best, distance_m(lat, lon, names.lat[best], names.lon[best])


@numba.njit(cache=True, nogil=True)
def _mentions(
    text: Characters, found: NDArray[np.int32], lat: NDArray[np.float64], lon: NDArray[np.float64], names: _Names
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    lengths, kinds = np.zeros(len(text.chars), np.int32), np.zeros(len(text.chars), np.int32)
    for i in range(len(found)):
        start, post = found[i, 0], np.searchsorted(text.ends, found[i, 0])
        away_m = np.nan if np.isnan(lat[post]) else _nearest(names, np.int64(found[i, 2]), lat[post], lon[post])[1]
        if not away_m > names.reach_m and (text.shapes[start] < DIGIT or text.shapes[start - 1] < DIGIT):
            lengths[start], kinds[start] = found[i, 1], NEAR if away_m <= names.near_m else KNOWN
    return lengths, kinds


@numba.njit(cache=True, nogil=True)
def _number(table: Keys, chars: NDArray[np.uint16], start: int, end: int) -> np.int64:
    key = ROOT
    for i in range(start, end):
        key = mix(key, chars[i])
    return find(table, key) & MAX_VALUE


@numba.njit(cache=True, nogil=True)
def _bearer(names: _Names, name: np.int64, lat: float, lon: float, within_m: float) -> int:
    """The nearest POI of that name. If the author could be anywhere, all its bearers must be near the first."""
    if not np.isnan(lat):
        best, away_m = _nearest(names, name, lat, lon)
        return names.rows[best] if away_m <= within_m else UNRESOLVED
    first = names.bounds[name - 1]
    for i in range(first + 1, names.bounds[name]):
        if distance_m(names.lat[first], names.lon[first], names.lat[i], names.lon[i]) > names.near_m:
            return UNRESOLVED
    return names.rows[first]


@numba.njit(cache=True, nogil=True)
def _resolve(
    text: Characters,
    spans: NDArray[np.int64],
    lat: NDArray[np.float64],
    lon: NDArray[np.float64],
    parts: Keys,
    names: _Names,
) -> NDArray[np.int64]:
    """Tries the whole word, then the word less one of the `parts`, then its tails.

    Chinese addresses run from large to small, so a tail names the place itself. But 上海人民公园 is not any city's
    人民公园, so a tail counts only near the author.
    """
    chars, table = text.chars, names.table
    rows = np.full(len(spans), UNRESOLVED)
    for word in range(len(spans)):
        post = spans[word, 0]
        first, last = text.starts[post] + spans[word, 1], text.starts[post] + spans[word, 2]
        for end in range(last, max(first + 1, last - _LONGEST_PART - 1), -1):
            name = _number(table, chars, first, end)
            if name > 0 and (end == last or _number(parts, chars, end, last) > 0):
                rows[word] = _bearer(names, name, lat[post], lon[post], names.reach_m)
                break
        for start in range(max(first + 1, last - MAX_NAME_CHARS), last - MIN_TAIL_CHARS + 1):
            if rows[word] != UNRESOLVED or np.isnan(lat[post]):
                break
            name = _number(table, chars, start, last)
            if name > 0 and text.shapes[start - 1] < DIGIT:
                rows[word] = _bearer(names, name, lat[post], lon[post], names.near_m)
    return rows
