"""GeoLife's PLT files. They are many and small, so Polars is handed several at a time."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from geokin.readers.files import CHUNK_BYTES, File
from geokin_schemas.outputs import Reason, Rejected

HEADER_LINES = 6
DAYS_BEFORE_EPOCH = 25_569  # the day number counts from 30 December 1899, in GMT

_ROW_START = re.compile(rb"-?[0-9]")
_SCHEMA = {"lat": pl.Float64, "lon": pl.Float64, "zero": pl.String, "feet": pl.String, "day": pl.Float64}
# This row goes before each file's own, so that rows can be traced to their files without counting lines.
_MARK, _MARK_DAY = b"0,0,,,-1.25e-300\n", -1.25e-300

_Part = tuple[File, int, memoryview]  # a file, the line at which the bytes start, and the bytes
Plt = tuple[pl.DataFrame, list[tuple[File, int]], list[Rejected]]


def read_plt(files: Iterable[File]) -> Iterator[Plt]:
    """Frames of `time`, `lat`, `lon` and `origin`, with how many rows in turn are each file's, and the rejects."""
    parts: list[_Part] = []
    size = 0
    for file in files:
        line, header_left, body = 1, HEADER_LINES, memoryview(b"")
        for piece in file.whole_lines(file.chunks(), keep_crlf=True):
            line += bytes(body).count(b"\n")
            start = 0
            if line == 1 and _ROW_START.match(piece):  # the header has been cut off
                header_left = 0
            while header_left and start < len(piece):
                start, line, header_left = piece.index(b"\n", start) + 1, line + 1, header_left - 1
            parts.append((file, line, body := memoryview(piece)[start:]))
            size += len(piece)
            if size >= CHUNK_BYTES:
                yield _parse(parts)
                parts, size = [], 0
    if parts:
        yield _parse(parts)


def _parse(parts: list[_Part]) -> Plt:
    data = b"".join([piece for _, _, body in parts for piece in (_MARK, body)])
    frame = _columns(data)
    is_mark = frame["day"].to_numpy() == _MARK_DAY
    marks = np.flatnonzero(is_mark)
    counts = np.diff(marks, append=len(frame))
    starts = np.array([file.origin(line) for file, line, _ in parts])
    frame = frame.with_columns(origin=np.repeat(starts - marks - 1, counts) + np.arange(len(frame)))
    keep, rejects = ~is_mark, []
    if any(frame.null_count().row(0)):
        lines = data.split(b"\n")
        bad = np.flatnonzero(frame.select(pl.any_horizontal(pl.all().is_null())).to_series())
        keep[bad] = False
        for row, part in zip(bad.tolist(), np.searchsorted(marks, bad) - 1, strict=True):
            file, line, _ = parts[part]
            counts[part] -= 1
            if lines[row].strip():
                detail = "not a PLT row: lat, lon, 0, feet, day number, date, time"
                line += row - marks[part] - 1
                rejects.append(file.reject(line, Reason.MALFORMED, detail, lines[row], file.user))
    owners = [(file, count - 1) for (file, _, _), count in zip(parts, counts.tolist(), strict=True)]  # less the mark
    for file, count in owners:
        file.rows += count
    # The day number and the date and time beside it say the same, to the second; the number is quicker to read.
    time_s = ((pl.col("day") - DAYS_BEFORE_EPOCH) * 86_400).round()
    return frame.filter(keep).select("lat", "lon", "origin", time=time_s), owners, rejects


def _columns(data: bytes) -> pl.DataFrame:
    table = pl.scan_csv(
        data,
        has_header=False,
        schema=_SCHEMA,
        quote_char=None,
        ignore_errors=True,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    )
    day = pl.col("day")
    return table.select("lat", "lon", day=pl.when(day.is_finite()).then(day)).collect()
