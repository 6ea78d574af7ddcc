"""Tables held as JSON objects: JSON Lines, arrays of objects, and GeoJSON features."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, repeat
from typing import Any

import msgspec
import polars as pl

from geokin.readers.columns import Block, Columns, match, missing, no_column, numbered, plain
from geokin.readers.files import JSON_LINES, File, NothingToRead
from geokin.readers.json_text import UNDECODABLE, decode_items, decode_lines
from geokin.readers.uniform import TOPIC_FIELDS, Uniform, decode_topic_lines
from geokin.readers.values import series_of
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Reason, Rejected

MAX_DEPTH = 3  # of nested objects whose keys can be columns
MAX_KEYS = 10_000
COMPILED_FROM_BYTES = 32 << 20  # a smaller file is read before a compiler would have started
BATCHED = ("time", "lat", "lon", "accuracy")  # the arrays of a `FixBatch`

_SCALARS = {str, int, float, type(None)}

Record = dict[str, Any]


class Records:
    """Turns one file's objects into blocks. A key counts as a column from the first block that has it."""

    def __init__(self, file: File, columns: Columns, given: Sequence[str]) -> None:
        self._file, self._columns, self._given = file, columns, given
        self._keys: dict[str, None] = {}
        self._nested = self._has_synonyms = self._in_topic_form = False
        self._refusals = 0
        self._uniform: Uniform | None = None

    def read_lines(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        line = 1
        for piece in self._file.whole_lines(chunks):
            block, count = self._topic_lines(piece, line) or self._any_lines(piece, line)
            yield block
            line += count

    def read_arrays(self, pieces: Iterator[tuple[str, bytes]]) -> Iterator[Block]:
        first = 1
        for _, piece in pieces:
            if block := self._uniform_block(piece, first, lines=False):
                first += len(block.frame)
            else:
                items = decode_items(self._file, piece, first)
                block = self.block(items, range(first, first + len(items)), [])
                first += len(items)
            yield block

    def _topic_lines(self, piece: bytes, line: int) -> tuple[Block, int] | None:
        if not self._in_topic_form or self._given or self._refusals > 2 or self._file.size < COMPILED_FROM_BYTES:
            return None
        decoded = decode_topic_lines(piece, line)
        self._refusals = 0 if decoded else self._refusals + 1  # a file with its own spellings is soon given up on
        return decoded and (Block(decoded[0]), decoded[1])

    def _any_lines(self, piece: bytes, line: int) -> tuple[Block, int]:
        count = piece.count(b"\n")
        if piece.count(b"}\n") == count:  # then as many values as lines means one on each
            if (block := self._uniform_block(piece, line, lines=True)) and len(block.frame) == count:
                return block, count
            with suppress(*UNDECODABLE):
                if len(values := msgspec.json.Decoder().decode_lines(piece)) == count:
                    return self.block(values, range(line, line + count), []), count
        return self.block(*decode_lines(self._file, piece, line)), count

    def _uniform_block(self, piece: bytes, first: int, lines: bool) -> Block | None:
        if not self._uniform or (frame := self._uniform.decode(piece, lines)) is None:
            return None
        return Block(numbered(frame, first), self._uniform.names, versioned=True)

    def _learn(self, sample: list[Record], names: dict[str, str], frame: pl.DataFrame) -> None:
        """Prepares the quick ways for records like these."""
        self._in_topic_form = "accuracy" in self._columns and "user" in self._keys and self._keys.keys() <= TOPIC_FIELDS
        self._uniform = None
        features = all(isinstance(record.get("properties"), dict) and "geometry" in record for record in sample)
        if not self._has_synonyms and (features or not self._nested):
            keys = set().union(*(record["properties"] for record in sample)) if features else self._keys
            with suppress(KeyError, ValueError):
                self._uniform = Uniform(keys, names, frame, features)

    def block(self, values: list[Any], lines: Sequence[int], rejects: list[Rejected]) -> Block:
        if set(map(type, values)) - {dict}:
            for value, line in zip(values, lines, strict=True):
                if not isinstance(value, dict):
                    rejects.append(self._reject(line, Reason.MALFORMED, "not a JSON object", value))
            lines = [line for value, line in zip(values, lines, strict=True) if isinstance(value, dict)]
            values = [value for value in values if isinstance(value, dict)]
        if not values:
            return Block(pl.DataFrame(schema={"line": pl.Int64}), rejects=rejects)
        records, names = self._match(values)
        data = {wanted: list(map(dict.get, records, repeat(key))) for wanted, key in names.items()}
        self._fill_from_synonyms(records, names, data)
        if "accuracy" in self._columns and list in set(map(type, data["time"])):
            data, lines = self._unbatch(data, lines, records, rejects)
        if "time" in self._columns:
            data, lines = self._only_scalars(data, lines, rejects)
        numbers = pl.int_range(lines.start, lines.stop, eager=True) if isinstance(lines, range) else lines
        series = [series_of(name, column) for name, column in data.items()]
        frame = pl.DataFrame([*series, pl.Series("line", numbers, pl.Int64)])
        self._learn(values, names, frame)
        return Block(frame, names, rejects, versioned=True)

    def _match(self, records: list[Record]) -> tuple[list[Record], dict[str, str]]:
        """The records, flattened if their columns lie deeper, and the key of each column."""
        sample = records[:: len(records) // 100 + 1]
        self._nested = self._nested or sum(dict in map(type, row.values()) for row in sample) * 4 > len(sample)
        keys = set().union(*records)
        self._nested = self._nested or "geometry" in keys
        if self._nested:
            records = [_flat(record, batches="accuracy" in self._columns) for record in records]
            keys = set().union(*records)
        self._keys |= dict.fromkeys(sorted(keys))
        if len(self._keys) > MAX_KEYS:
            raise GeokinError(f"{self._file.path} has more than {MAX_KEYS:,} different keys")
        names = match(self._keys, self._columns, self._given)
        if absent := missing(names, self._columns):
            refusal = GeokinError if self._file.suffix in JSON_LINES else NothingToRead
            raise refusal(no_column(self._file, absent, self._keys))
        return records, names

    def _fill_from_synonyms(self, records: list[Record], names: dict[str, str], data: dict[str, list[Any]]) -> None:
        """Files that were joined together may call one column by two names."""
        spare = [key for key in self._keys if key not in names.values()]
        for wanted in data.keys() & self._columns.keys() if spare else ():
            aliases = set(map(plain, [wanted, *self._columns[wanted].aliases]))
            for key in (key for key in spare if plain(key) in aliases):
                self._has_synonyms = True
                pairs = zip(data[wanted], records, strict=True)
                data[wanted] = [value if names[wanted] in row or value else row.get(key) for value, row in pairs]

    def has_columns(self, record: Record) -> bool:
        return not missing(match(_flat(record, batches=False), self._columns, self._given), self._columns)

    def _unbatch(
        self, data: dict[str, list[Any]], lines: Sequence[int], records: list[Record], rejects: list[Rejected]
    ) -> tuple[dict[str, list[Any]], list[int]]:
        """One row for each fix of the records that hold arrays."""
        rows: dict[str, list[Any]] = {name: [] for name in data}
        row_lines: list[int] = []
        for line, record, *cells in zip(lines, records, *data.values(), strict=True):
            row = dict(zip(data, cells, strict=True))
            batch = [name for name in BATCHED if row.get(name) is not None] if isinstance(row["time"], list) else []
            count = len(row["time"]) if batch else 1
            if batch and (row.get("lat") is None or row.get("lon") is None):
                rejects.append(self._reject(line, Reason.MISSING_FIELD, "lat or lon is missing", record))
            elif not all(isinstance(row[name], list) for name in batch):
                rejects.append(self._reject(line, Reason.WRONG_TYPE, "arrays are mixed with single values", record))
            elif any(len(row[name]) != count for name in batch):
                rejects.append(self._reject(line, Reason.RAGGED_ARRAYS, "the arrays differ in length", record))
            else:
                row_lines += [line] * count
                for name, value in row.items():
                    rows[name] += value if name in batch else [value] * count
        return rows, row_lines

    def _only_scalars(
        self, data: dict[str, list[Any]], lines: Sequence[int], rejects: list[Rejected]
    ) -> tuple[dict[str, list[Any]], Sequence[int]]:
        bad: dict[int, str] = {}
        for name, cells in data.items():
            if name != "date" and not set(map(type, cells)) <= _SCALARS:
                bad |= {row: name for row, cell in enumerate(cells) if type(cell) not in _SCALARS}
        if not bad:
            return data, lines
        for row, name in sorted(bad.items()):
            record = {key: cells[row] for key, cells in data.items()}
            rejects.append(self._reject(lines[row], Reason.WRONG_TYPE, f"{name} is neither text nor a number", record))
        keep = [row not in bad for row in range(len(lines))]
        return {name: list(compress(cells, keep)) for name, cells in data.items()}, list(compress(lines, keep))

    def _reject(self, line: int, reason: Reason, detail: str, value: Any) -> Rejected:
        user = value.get("user") if isinstance(value, dict) else None
        return self._file.reject(line, reason, detail, msgspec.json.encode(value), user if type(user) is str else None)


def _flat(record: Record, batches: bool) -> Record:
    """Nested keys as `a.b`. A GeoJSON feature's properties are its keys, and its geometry gives `lat` and `lon`."""
    flat: Record = {}
    _add_nested(flat, record, "", MAX_DEPTH)
    if isinstance(geometry := record.get("geometry"), dict):
        flat["lon"], flat["lat"] = _position(geometry.get("coordinates"), batches)
    return flat


def _add_nested(flat: Record, record: Record, prefix: str, depth: int) -> None:
    for key, value in record.items():
        if type(value) is not dict:
            flat[prefix + key] = value
        elif depth and key != "geometry":
            _add_nested(flat, value, prefix if key == "properties" else f"{prefix}{key}.", depth - 1)


def _position(coordinates: Any, batches: bool) -> tuple[Any, Any]:
    """A point's (lon, lat). A line gives arrays where those are fixes; any other shape gives the centre of its box."""
    try:
        if not isinstance(coordinates[0], list):
            return coordinates[0], coordinates[1]
        while isinstance(coordinates[0][0], list):
            coordinates = [point for part in coordinates for point in part]
        lon, lat = [point[0] for point in coordinates], [point[1] for point in coordinates]
        return (lon, lat) if batches else ((min(lon) + max(lon)) / 2, (min(lat) + max(lat)) / 2)
    except (TypeError, LookupError):
        return None, None
