"""Opening a file of any format as rows with the wanted columns."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain

import polars as pl

from geokin.readers import google
from geokin.readers.columns import Block, Columns, numbered, with_declared
from geokin.readers.delimited import read_delimited, without_empty_rows
from geokin.readers.files import (
    DELIMITED,
    HEAD_BYTES,
    JSON,
    JSON_LINES,
    PARQUET,
    STDIN,
    EmptyFile,
    File,
    NothingToRead,
)
from geokin.readers.gpx import read_gpx
from geokin.readers.json_text import ARRAY_START, JSON_START, array_pieces, decode_items, decode_lines
from geokin.readers.parquet import read_parquet
from geokin.readers.records import Records
from geokin.readers.values import with_position
from geokin_schemas.errors import GeokinError


def read_blocks(file: File, columns: Columns, given: Sequence[str]) -> Generator[Block, None, None]:
    """The rows of one file, whose format is told by its first bytes and then by its name."""
    columns = with_declared(columns, given)
    with closing(file.chunks()) as chunks:
        for block in _blocks(file, chunks, columns, given):
            yield tidy(block, columns)


def holds_timeline(file: File) -> bool:
    if file.suffix != ".json" or not file.size:
        return False
    with closing(file.chunks(HEAD_BYTES)) as chunks:
        return google.is_timeline(next(chunks, b""))


def tidy(block: Block, columns: Columns) -> Block:
    """Takes positions out of a geometry, unless that is itself wanted."""
    if "geometry" in block.frame and "geometry" not in columns:
        block.frame = with_position(block.frame)
    return block


def _blocks(file: File, rest: Iterator[bytes], columns: Columns, given: Sequence[str]) -> Iterator[Block]:
    head = next(rest, b"")
    chunks = chain([head], rest)
    start = head[:HEAD_BYTES].lstrip()
    if not start:
        raise EmptyFile(f"{file.path} is empty")
    if start.startswith(b"PAR1") or file.suffix in PARQUET:
        seekable = file.size and not file.path.lower().endswith(".gz")
        return read_parquet(file, file.path if seekable else b"".join(chunks), columns, given)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise GeokinError(f"{file.path} is a ZIP archive or a workbook; unpack it, or save it as CSV")
    if file.suffix == ".gpx" or start.startswith((b"<?xml", b"<gpx")):
        if "accuracy" not in columns:
            raise NothingToRead(f"{file.path} is XML, from which only the fixes of GPX are read")
        return read_gpx(file, chunks)
    if file.suffix in JSON or (file.suffix not in DELIMITED and JSON_START.match(start)):
        return _json_blocks(file, start, chunks, columns, given)
    if file.suffix not in DELIMITED and [name for name, column in columns.items() if column.required] == ["text"]:
        return _plain_text(file, chunks)
    return read_delimited(file, chunks, columns, given)


def _json_blocks(
    file: File, start: bytes, chunks: Iterator[bytes], columns: Columns, given: Sequence[str]
) -> Iterator[Block]:
    records = Records(file, columns, given)
    head = next(chunks)
    sample = [head[:HEAD_BYTES], head[HEAD_BYTES:]]  # a small first block shows what the rest is like
    chunks = chain(filter(None, sample), chunks)
    if _is_json_lines(file, start, records):
        yield from records.read_lines(chunks)
        return
    if not start.startswith((b"{", b"[")):
        raise GeokinError(f"{file.path} is not JSON in UTF-8: it starts with neither {{ nor [")
    file.unit = ", record "
    if start.startswith(b"{") and len(head) < HEAD_BYTES and not ARRAY_START.search(start):  # one record
        items = decode_items(file, b"[%s]" % head, 1)
        yield records.block(items, range(1, len(items) + 1), [])
        return
    pieces = array_pieces(file, chunks)
    if "accuracy" in columns and google.is_records(start):
        yield from google.read_records(file, pieces)
    elif columns.keys() & {"accuracy", "left_at"} and google.is_timeline(start):
        yield from google.read_timeline(file, pieces, visits="left_at" in columns)
    else:
        yield from records.read_arrays(pieces)


def _is_json_lines(file: File, start: bytes, records: Records) -> bool:
    """It is if its first line is a whole record, unless that only wraps an array of them."""
    first_line = start.splitlines()[0]
    if re.match(rb"\[\s*\{", start):
        return False
    if not ARRAY_START.search(start):
        if file.suffix in JSON_LINES or file.path == STDIN:
            return True
        starts = [line for line in start.splitlines()[:2] if line.startswith(b"{")]  # the first may be a bad one
        return bool(decode_lines(file, b"\n".join(starts), 1)[0])
    values = decode_lines(file, first_line, 1)[0]
    if values and isinstance(values[0], dict):
        return records.has_columns(values[0])
    return file.suffix in JSON_LINES and not ARRAY_START.search(first_line)


def _plain_text(file: File, chunks: Iterator[bytes]) -> Iterator[Block]:
    """One post for each line."""
    first = 1
    for piece in file.whole_lines(chunks):
        lines = file.text(piece).split("\n")[:-1]
        yield Block(without_empty_rows(numbered(pl.DataFrame({"text": lines}), first)))
        first += len(lines)
