"""Cutting JSON of any size into lists of values, so that msgspec can decode a piece at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from geokin.readers.files import MAX_LINE_BYTES, File
from geokin.stages.decode_record import Fault, parse_object
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Rejected

ARRAYS = "locations|semanticSegments|rawSignals|features|fixes|visits|posts|points|data|records|results|items"
ARRAY_START = re.compile(rb'"(%s)"\s*:\s*\[(?=\s*[{\]])' % ARRAYS.encode())
JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')
UNDECODABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_KEY_BYTES = 256  # enough to hold the start of an array that straddles two chunks


def decode_lines(file: File, piece: bytes, first_line: int) -> tuple[list[Any], list[int], list[Rejected]]:
    """The values of JSON Lines, their line numbers, and the lines that are not JSON."""
    values, lines, rejects = [], [], []
    for line, text in enumerate(piece.split(b"\n"), first_line):
        if not (bare := text.strip(b" \t,\x1e").removeprefix(codecs.BOM_UTF8)):
            continue
        try:
            value = msgspec.json.decode(bare)
        except UNDECODABLE:
            value = parse_object(bare)  # as a worker would, which takes NaN too
        if isinstance(value, Fault):
            rejects.append(value.rejected(text, file.source(line)))
        else:
            values.append(value)
            lines.append(line)
    return values, lines, rejects


def array_pieces(file: File, chunks: Iterator[bytes]) -> Iterator[tuple[str, bytes]]:
    """The arrays of a document, as (key, a shorter array of whole items). A document that is an array has no key."""
    data = next(chunks, b"").lstrip()
    key: str | None = None
    if data.startswith(b"["):
        key, data = "", data[1:]
    for chunk in chain([b""], chunks):
        data += chunk
        while True:
            if key is None:
                if not (start := ARRAY_START.search(data)):
                    data = data[-_KEY_BYTES:]
                    break
                key, data = start[1].decode(), data[start.end() :]
            end, closed = _whole_items(data)
            if items := data[:end].strip(b" \t\r\n,"):
                yield key, b"".join([b"[", items, b"]"])
            data = data[end + closed :]
            if not closed:
                break
            key = None
        if len(data) > MAX_LINE_BYTES:
            raise GeokinError(f"{file.path} is not valid JSON, or has a record of over {MAX_LINE_BYTES >> 20} MB")
    if key is not None:
        raise GeokinError(f"{file.path} is not valid JSON: it ends inside an array, so it may have been cut short")


def _whole_items(data: bytes) -> tuple[int, bool]:
    """For bytes that start between the items of an array: where the last whole item ends, and if the array does too."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    marks = data.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    codes = np.frombuffer(marks, np.uint8)
    step = np.isin(codes, list(b"[{")).astype(np.int32) - np.isin(codes, list(b"]}"))
    step[np.logical_xor.accumulate(codes == ord('"'))] = 0  # brackets within strings
    depth = step.cumsum()
    beyond = np.flatnonzero(depth < 0)
    ends = beyond[:1] if len(beyond) else np.flatnonzero((depth == 0) & (step < 0))
    if not len(ends):
        return 0, False
    # The mark is the n-th of its kind from the end, in `data` as in `marks`.
    bracket = marks[ends[-1] : ends[-1] + 1]
    at = len(data)
    for _ in range(marks.count(bracket, ends[-1])):
        at = data.rfind(bracket, 0, at)
    return (at, True) if len(beyond) else (at + 1, False)


def decode_items(file: File, piece: bytes, first: int, item: Any = Any) -> list[Any]:
    """Decodes one of `array_pieces`, whose first item is record number `first`."""
    try:
        return msgspec.json.decode(piece, type=list[item])
    except UNDECODABLE as error:
        if b"NaN" in piece or b"Infinity" in piece:  # which Python's own encoder writes
            with suppress(ValueError, *UNDECODABLE):
                return msgspec.json.decode(msgspec.json.encode(json.loads(piece)), type=list[item])
        cause = "nested too deeply" if isinstance(error, RecursionError) else re.sub(r" \(byte \d+\)", "", str(error))
        raise GeokinError(f"{file.path} is not valid JSON at or after record {first}: {cause}") from None
