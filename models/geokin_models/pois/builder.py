"""Turns frames of POIs into the index, holding only their compact form."""

from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geokin_models.geo import UNITS_PER_DEGREE
from geokin_models.pois.index import MAX_TEXT_CHARS, Pois
from geokin_models.pois.kernels import bands
from geokin_models.pois.taxonomy import CATEGORIES, NOT_A_PLACE, OTHER, category_of, is_private, own_name
from geokin_schemas.errors import GeokinError

MAX_OWN_CATEGORIES = 100
MAX_LABELS = 200_000

_TYPES = {"lat": np.int32, "lon": np.int32, "category": np.int32, "text_bytes": np.uint16}


class PoiBuilder:
    """Maps categories to the taxonomy, and leaves out street furniture, impossible positions and exact repeats.

    A label that the taxonomy does not know becomes a category of its own: the commonest `MAX_OWN_CATEGORIES` do, and
    the rest are "other". `left_out` counts rows by reason and `not_places` by label; after `build`, `own` counts POIs
    by unknown label.
    """

    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()
        self.not_places: Counter[str] = Counter()
        self.own: Counter[str] = Counter()
        self._codes = {NOT_A_PLACE: -1} | {name: code for code, name in enumerate(CATEGORIES)}
        self._code_of_label: dict[str, int] = {}
        self._columns = {name: bytearray() for name in _TYPES}  # these grow in place, which arrays cannot
        self._text = bytearray()

    def add(self, frame: pl.DataFrame) -> int:
        """Takes lat, lon and category, and id and name if they are there. Returns how many rows it kept."""
        if missing := {"lat", "lon", "category"} - set(frame.columns):
            raise GeokinError(f"the POIs have no column {' or '.join(sorted(missing))}")
        return sum(map(self._add, frame.iter_slices(100_000)))

    def _add(self, frame: pl.DataFrame) -> int:
        labels = frame["category"].cast(pl.String).fill_null("")
        distinct = labels.unique(maintain_order=True).to_list()
        category = labels.replace_strict(distinct, [self._code(label) for label in distinct]).to_numpy()
        lat, lon = (frame[name].cast(pl.Float64, strict=False).to_numpy() for name in ("lat", "lon"))
        placed = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
        kept = placed & (category >= 0)
        self.left_out += {"with no valid position": int((~placed).sum()), "not places": int((placed & ~kept).sum())}
        self.not_places += dict(labels.filter(placed & ~kept).value_counts().sort("category").rows())

        source_id, name = (
            pl.col(name).cast(pl.String).fill_null("").str.replace_all("\0", "", literal=True).str.head(MAX_TEXT_CHARS)
            if name in frame.columns
            else pl.repeat("", len(frame))
            for name in ("id", "name")
        )
        private = labels.is_in([label for label in distinct if is_private(label)])
        name = pl.when(private).then(pl.lit("")).otherwise(name)
        text = frame.select(pl.concat_str(source_id, name, pl.lit(""), separator="\0")).to_series().filter(kept)
        whole_lat, whole_lon = np.rint(lat[kept] * UNITS_PER_DEGREE), np.rint(lon[kept] * UNITS_PER_DEGREE)
        values = whole_lat, whole_lon, category[kept], text.str.len_bytes().to_numpy()
        for (column, dtype), array in zip(_TYPES.items(), values, strict=True):
            self._columns[column] += array.astype(dtype).tobytes()
        self._text += text.str.join().cast(pl.Binary).item()
        return len(text)

    def _code(self, label: str) -> int:
        if label not in self._code_of_label:
            if len(self._code_of_label) == MAX_LABELS:
                raise GeokinError(f"the POIs have over {MAX_LABELS:,} categories; is that column really a category?")
            name = category_of(label)
            name = own_name(label) if name is None else name
            self._code_of_label[label] = self._codes.setdefault(name, len(self._codes) - 1)
        return self._code_of_label[label]

    def build(self) -> Pois:
        """The index. This empties the builder, so that no column is held twice."""
        columns: dict[str, NDArray] = {name: np.frombuffer(self._columns.pop(name), _TYPES[name]) for name in _TYPES}
        categories, columns["category"] = self._settle_categories(columns["category"])
        order = np.argsort((bands(columns["lat"] / UNITS_PER_DEGREE) << 32) + columns["lon"], stable=True)
        columns["text_start"] = np.cumsum(columns["text_bytes"], dtype=np.int64)
        columns["text_start"] -= columns.pop("text_bytes")
        for name in columns:
            columns[name] = columns[name][order]
        del order
        if len(repeats := self._repeats(**columns)):
            self.left_out["repeated"] += len(repeats)
            for name in columns:
                columns[name] = np.delete(columns[name], repeats)
        for axis in ("lat", "lon"):
            columns[axis] = columns[axis] / UNITS_PER_DEGREE
        return Pois(**columns, text=np.frombuffer(self._text, np.uint8), categories=categories)

    def _settle_categories(self, codes: NDArray[np.int32]) -> tuple[tuple[str, ...], NDArray[np.uint8]]:
        names = list(self._codes)[1:]
        sizes = np.bincount(codes, minlength=len(names)).tolist()
        self.own = +Counter(dict(sorted(zip(names[len(CATEGORIES) :], sizes[len(CATEGORIES) :], strict=True))))
        categories = (*CATEGORIES, *(name for name, _ in self.own.most_common(MAX_OWN_CATEGORIES)))
        final = {name: code for code, name in enumerate(categories)}
        return categories, np.array([final.get(name, final[OTHER]) for name in names], np.uint8)[codes]

    def _repeats(self, lat: NDArray, lon: NDArray, category: NDArray, text_start: NDArray) -> list[int]:
        """Rows that equal an earlier one in everything, as where two extracts overlap. They share a longitude."""
        repeats, previous = [], -1
        for row in np.flatnonzero(lon[1:] == lon[:-1]).tolist():
            if row != previous + 1 or previous < 0:
                seen = {(lat.item(row), category.item(row), self._text_at(text_start.item(row)))}
            previous, row = row, row + 1
            identity = lat.item(row), category.item(row), self._text_at(text_start.item(row))
            if identity in seen and identity[2] != b"\0":
                repeats.append(row)
            seen.add(identity)
        return repeats

    def _text_at(self, start: int) -> bytes:
        return bytes(self._text[start : self._text.index(0, self._text.index(0, start) + 1)])
