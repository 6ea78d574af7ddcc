"""Texts with labelled location words, from JSON Lines, CoNLL or the `/word/` markup of Cheng et al. (2014)."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

from geokin.readers import conll
from geokin.readers.checked import check_file
from geokin.readers.columns import TEXTS, Block, plain
from geokin.readers.files import HEAD_BYTES, JSON, PARQUET, File, Paths, find_files
from geokin.readers.json_text import JSON_START, array_pieces, decode_items, decode_lines
from geokin.readers.records import Records
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin_models.tagger.examples import Example, Span
from geokin_models.tagger.settings import too_long
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Rejected

LOCATION_LABELS = ("LOC", "LOC.NAM", "GPE", "GPE.NAM", "FAC", "location", "place", "address", "scene", "ns")

_SPAN_KEYS = ("spans", "words", "entities", "labels", "label")
# A link's slashes, a repost's two and an escaped one are text. Any other opens or closes a word.
_MARKUP = re.compile(r"(?P<text>(?i:https?)://[!-~]*|//(?=\s*@))|\\(?P<escaped>/)|/(?P<word>(?:\\/|[^/])+)/|/")

Labelled = tuple[int, int, str]


class Corpus:
    """Reads files into `examples`. A flaw is an error, since a skipped line would silently change what is learned."""

    def __init__(self, paths: Paths, settings: Settings, labels: Collection[str] = LOCATION_LABELS) -> None:
        self.examples: list[Example] = []
        self.other_labels: Counter[str] = Counter()
        self._settings, self._wanted = settings, {"", *map(plain, labels)}
        for file in find_files(paths):
            self._read(file)
        if not any(example.spans for example in self.examples):
            found = f"its labels are {self._others()}; name those of locations with --labels"
            raise GeokinError(
                "the corpus has no location word: "
                + (found if self.other_labels else 'give JSON Lines with "spans", CoNLL, or text with /word/ marks')
            )

    def summary(self) -> str:
        words = sum(len(example.spans) for example in self.examples)
        others = f"; not counted as locations: {self._others()}" if self.other_labels else ""
        return f"{len(self.examples):,} texts with {words:,} location words{others}"

    def _others(self) -> str:
        return ", ".join(f"{label} ({count:,})" for label, count in self.other_labels.most_common(20))

    def _read(self, file: File) -> None:
        data = b"" if file.suffix in PARQUET else b"".join(file.whole_lines(file.chunks()))
        start = data[:HEAD_BYTES].lstrip()
        if start and (file.suffix in JSON or JSON_START.match(start)):
            self._read_json(file, data)
        elif conll.is_conll(lines := file.text(data).split("\n")):
            for line, text, spans in conll.sentences(file, lines):
                self._add(file.source(line), Example(text, self._locations(spans)))
        else:
            for line, example in self._rows(file):
                self._add(file.source(line), _unmarked(file.source(line), example))

    def _read_json(self, file: File, data: bytes) -> None:
        records: list[Any]
        if data.lstrip().startswith(b"["):
            file.unit, rejects = ", record ", list[Rejected]()
            records = [item for _, piece in array_pieces(file, iter([data])) for item in decode_items(file, piece, 1)]
            lines = list(range(1, len(records) + 1))
        else:
            records, lines, rejects = decode_lines(file, data, 1)
        spans = {line: _pop_spans(record) for line, record in zip(lines, records, strict=True)}
        marked_up = all(value is None for value in spans.values())
        block = Records(file, TEXTS, self._settings.input.columns).block(records, lines, rejects)
        for line, example in self._rows(file, [block]):
            source = file.source(line)
            if marked_up:
                self._add(source, _unmarked(source, example))
            else:
                self._add(source, example._replace(spans=self._locations(_spans(source, example.text, spans[line]))))

    def _rows(self, file: File, blocks: list[Block] | None = None) -> Iterator[tuple[int, Example]]:
        for frame, rejects in check_file(file, TEXTS, self._settings.input, Tally(), blocks):
            if rejects:
                raise GeokinError(f"{rejects[0].source}: {rejects[0].detail}")
            for row in frame.iter_rows(named=True):
                lat, lon, time_s = (math.nan if row.get(name) is None else row[name] for name in ("lat", "lon", "time"))
                yield row["line"], Example(row["text"], [], lat, lon, time_s)

    def _locations(self, spans: list[Labelled]) -> list[Span]:
        self.other_labels.update(label for _, _, label in spans if plain(label) not in self._wanted)
        return sorted({(start, end) for start, end, label in spans if plain(label) in self._wanted})

    def _add(self, source: str, example: Example) -> None:
        if len(example.text) > self._settings.tagger.max_chars:
            raise GeokinError(f"{source}: {too_long(len(example.text), self._settings.tagger)}")
        if any(end > start for (_, end), (start, _) in pairwise(example.spans)):
            raise GeokinError(f"{source}: two location words overlap; keep one of them")
        if abs(example.lat) > 90 or abs(example.lon) > 180:
            raise GeokinError(f"{source}: lat must be from -90 to 90, and lon from -180 to 180")
        self.examples.append(example)


def _pop_spans(record: Any) -> Any:
    keys = {plain(key): key for key, value in record.items() if value is not None} if isinstance(record, dict) else {}
    return next((record.pop(keys[key]) for key in _SPAN_KEYS if key in keys), None)


def _spans(source: str, text: str, values: Any) -> list[Labelled]:
    """From a list of [start, end], [start, end, label] or {"start", "end", "label"}."""
    shape = f"{source}: spans must be a list of [start, end] or [start, end, label]"
    if values is None:
        raise GeokinError(
            f'{source}: this text has no spans, as others do; give "spans": [] if it has no location word'
        )
    if not isinstance(values, list):
        raise GeokinError(shape)
    spans = []
    for value in values:
        named = {plain(key): cell for key, cell in value.items()} if isinstance(value, dict) else {}
        match [named.get("start"), named.get("end"), named.get("label", named.get("type"))] if named else value:
            case [int(start), int(end)] | [int(start), int(end), None]:
                label = ""
            case [int(start), int(end), str(label)]:
                pass
            case _:
                raise GeokinError(shape)
        if not 0 <= start < end <= len(text) or named.get("text", text[start:end]) != text[start:end]:
            raise GeokinError(f"{source}: [{start}, {end}] does not fit the text; count code points, the end exclusive")
        spans.append((start, end, label.strip()))
    return spans


def _unmarked(source: str, example: Example) -> Example:
    text, spans, done = "", [], 0
    for mark in _MARKUP.finditer(example.text):
        if mark.lastgroup is None:
            raise GeokinError(f"{source}: a / opens a word that nothing closes; write a slash that is text as \\/")
        text += example.text[done : mark.start()]
        piece, done = mark[mark.lastgroup].replace("\\/", "/"), mark.end()
        if mark.lastgroup == "word":
            spans.append((len(text), len(text) + len(piece)))
        text += piece
    return example._replace(text=text + example.text[done:], spans=spans)
