"""CSV and TSV. Polars parses a well-formed piece of a file; the `csv` module takes apart one that it refuses."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import polars as pl

from geokin.readers.columns import Block, Columns, match, missing, no_column, numbered
from geokin.readers.files import DELIMITED, File, NothingToRead
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Reason

SEPARATORS = ",;\t| "
HEAD_LINES = 50  # how far down the header may be
MAX_CELL_BYTES = csv.field_size_limit()


@dataclass
class Layout:
    separator: str
    cells: list[str]  # the header
    names: dict[str, str]
    skip: int  # the lines above the first row
    padded: bool = True  # whether spaces after a separator are no part of the cell

    @property
    def positions(self) -> dict[str, int]:
        return {wanted: self.cells.index(name) for wanted, name in self.names.items()}


def read_delimited(file: File, chunks: Iterator[bytes], columns: Columns, given: Sequence[str]) -> Iterator[Block]:
    pieces = _whole_rows(file.whole_lines(chunks))
    first = next(pieces, b"")
    lines = first.split(b"\n", HEAD_LINES)[:-1]
    layout = _find_layout(file, [file.text(line)[:MAX_CELL_BYTES] for line in lines], columns, given)
    if "text" in layout.names:  # offsets count from a post's first character, even if that is a space
        layout.padded = bool(layout.skip) and f"{layout.separator} ".encode() in lines[layout.skip - 1]
    numbers = {name for name, column in columns.items() if column.number}
    line = layout.skip + 1
    for piece in chain([first.split(b"\n", layout.skip)[-1]], pieces):
        frame = _parse(piece, layout, numbers)
        if frame is None and numbers:
            numbers = set()  # a file that spells one number oddly will spell others so
            frame = _parse(piece, layout, numbers)
        if frame is None:
            yield _take_apart(file, piece, layout, line)
            line += piece.count(b"\n")
        else:
            yield Block(without_empty_rows(numbered(frame, line)), layout.names)
            line += len(frame)


def without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows that spreadsheets and people leave blank."""
    full = [cells for cells in frame if not cells.has_nulls()]
    if any(cells.dtype == pl.Float64 for cells in full):
        return frame
    if any(cells.dtype == pl.String and cells.str.contains(r"\S").all() for cells in full):
        return frame
    filled = [pl.col(pl.String).str.contains(r"\S").fill_null(False), pl.col(pl.Float64).is_not_null()]
    return frame.filter(pl.any_horizontal(filled))


def _whole_rows(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Moves the end of each piece back out of a quoted cell, unless the quote is too far back to have opened one."""
    rest = b""
    for piece in pieces:
        piece, rest = rest + piece, b""
        end, inside = len(piece), b'"' in piece and piece.count(b'"') % 2
        while inside and end > max(len(piece) - MAX_CELL_BYTES, 0):
            start = piece.rfind(b"\n", 0, end - 1) + 1
            end, inside = start, not piece.count(b'"', start, end) % 2
        if end and not inside:
            piece, rest = piece[:end], piece[end:]
        yield piece
    if rest:
        yield rest


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_layout(file: File, head: list[str], columns: Columns, given: Sequence[str]) -> Layout:
    """The header is the line that names most of the wanted columns, under the separator that lets it."""
    if not any(line.strip() for line in head):
        raise NothingToRead(f"{file.path} is empty")
    layouts = []
    for number, line in enumerate(head):
        # Words in a title or in a post are not a header, so spaces separate only on a first line without the others.
        spaced = number == 0 and not set(line) & set(SEPARATORS[:-1])
        for separator in SEPARATORS if spaced else SEPARATORS[:-1]:
            if separator in line or separator == ",":
                cells = _cells(line, separator)
                layouts.append(Layout(separator, cells, match(cells, columns, given), number + 1))
        if len(layouts[-1].names) > 3 and not missing(layouts[-1].names, columns):
            break
    best = max(layouts, key=lambda layout: (not missing(layout.names, columns), len(layout.names)))
    absent = missing(best.names, columns)
    listed = [name.strip() for name in given if "=" not in name]
    if not absent:
        if len(listed) == len(best.cells):  # the list may name what the header calls something unheard of
            for wanted, name in match(listed, columns).items():
                if (cell := best.cells[listed.index(name)]) not in best.names.values():
                    best.names.setdefault(wanted, cell)
        return best
    if listed:
        return _listed_layout(file, head, columns, listed)
    refusal = GeokinError if file.suffix in DELIMITED else NothingToRead
    if len(best.names) > all(re.search(r"\d", line) for line in head):  # one match among numbers is chance
        raise refusal(no_column(file, absent, best.cells))
    example = ",".join(name for name, column in columns.items() if column.required or name == "user")
    raise refusal(f"{file.path} has no header that names {', '.join(absent)}; list its columns, as --columns {example}")


def _listed_layout(file: File, head: list[str], columns: Columns, listed: list[str]) -> Layout:
    names = match(listed, columns)
    if absent := missing(names, columns):
        raise GeokinError(f"{file.path} has no header, and --columns names no {' or '.join(absent)}")

    def fit(separator: str) -> tuple[int, bool]:
        rows = [cells for line in head if len(cells := _cells(line, separator)) >= len(listed)]
        return len(rows), separator in ";\t|"  # commas and spaces also occur within cells

    separator = max(SEPARATORS, key=fit)
    width = max(len(_cells(line, separator)) for line in head[len(head) // 2 :])
    if not fit(separator)[0]:
        raise GeokinError(f"{file.path} has fewer columns than the {len(listed)} of --columns")
    skip = next(number for number, line in enumerate(head) if len(_cells(line, separator)) >= len(listed))
    skip += not re.search(r"\d", head[skip]) and "text" not in columns  # a header in words that we do not know
    return Layout(separator, listed + [""] * (width - len(listed)), names, skip)


def _parse(piece: bytes, layout: Layout, numbers: set[str]) -> pl.DataFrame | None:
    """One row for each line, or None if the piece is not as regular as that."""
    quoted = b'"' in piece
    if not piece or (layout.separator == " " and (piece.startswith(b" ") or b"  " in piece or b"\n " in piece)):
        return None
    if layout.padded and ("text" in layout.names or (quoted and f'{layout.separator} "'.encode() in piece)):
        return None
    wanted = {position: name for name, position in layout.positions.items()}
    names = [wanted.get(position, f"_{position}") for position in range(len(layout.cells))]
    with suppress(pl.exceptions.PolarsError):
        frame = (
            pl.scan_csv(
                piece,
                has_header=False,
                missing_columns="insert",
                extra_columns="ignore",
                separator=layout.separator,
                quote_char='"' if quoted else None,
                schema={name: pl.Float64 if name in numbers else pl.String for name in [*names, "_beyond"]},
                truncate_ragged_lines=True,
            )
            .select(*wanted.values(), "_beyond")
            .collect()
        )
        beyond = frame.drop_in_place("_beyond")
        if beyond.null_count() == len(frame) and not (quoted and len(frame) != piece.count(b"\n")):
            return frame
    return None


def _take_apart(file: File, piece: bytes, layout: Layout, first_line: int) -> Block:
    lines = [line + "\n" for line in file.text(piece).split("\n")[:-1]]
    positions, width = layout.positions, len(layout.cells)
    rows, starts, rejects = [], [], []
    at = 0
    while at < len(lines):
        start, rest = at, map(lines.__getitem__, range(at, len(lines)))
        reader = csv.reader(rest, delimiter=layout.separator, skipinitialspace=layout.padded, strict=True)
        try:
            for cells in reader:
                if len(cells) > width and "".join(cells[width:]).strip():
                    detail = f"{len(cells)} cells under {width} columns; a cell that holds the separator needs quotes"
                    rejects.append(file.reject(first_line + at, Reason.MALFORMED, detail, lines[at]))
                else:
                    rows.append(cells + [""] * (width - len(cells)))
                    starts.append(first_line + at)
                at = start + reader.line_num
        except csv.Error:  # an open quote would swallow the lines below, so they are read afresh
            detail = f"a quote is misplaced, or a cell is longer than {MAX_CELL_BYTES:,} characters"
            rejects.append(file.reject(first_line + at, Reason.MALFORMED, detail, lines[at]))
            at += 1
    data = [pl.Series(name, [row[at] or None for row in rows], pl.String) for name, at in positions.items()]
    return Block(without_empty_rows(pl.DataFrame([*data, pl.Series("line", starts, pl.Int64)])), layout.names, rejects)
