"""Plain tables, such as POIs and friendships, from a file of any tabular format."""

from collections.abc import Iterator, Sequence

import polars as pl

from geokin.readers.columns import Column, Columns
from geokin.readers.files import NothingToRead, Paths, find_files
from geokin.readers.formats import read_blocks
from geokin.readers.tally import Tally
from geokin.readers.values import numbers, texts
from geokin_schemas.errors import GeokinError


def read_table(
    paths: Paths, columns: Columns, given: Sequence[str] = (), tally: Tally | None = None
) -> Iterator[pl.DataFrame]:
    """Frames from CSV, TSV, JSON, JSON Lines, GeoJSON or Parquet: files, folders or gzip, in bounded memory.

    A frame has `line` and those of `columns` that its file has. A `number` is Float64, null where it cannot be read.
    Any other column is trimmed text, null where empty, or a list if the file holds one. A geometry gives `lat` and
    `lon`. `given` is `input.columns`. A line that is not a row is rejected to `tally`, or is an error without one.
    """
    for file in find_files(paths):
        for block in () if file.is_foreign else read_blocks(file, columns, given):
            if tally:
                tally.count(0, block.rejects)
            elif block.rejects:
                raise GeokinError(f"{block.rejects[0].source}: {block.rejects[0].detail}")
            if len(block.frame):
                file.rows += len(block.frame)
                yield pl.DataFrame([_typed(cells, columns.get(cells.name)) for cells in block.frame])
        if not file.rows and file.path == file.root:
            raise NothingToRead(f"{file.path} has no rows")


def _typed(cells: pl.Series, column: Column | None) -> pl.Series:
    if column and column.number:
        return numbers(cells)
    if not column or cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return cells
    return texts(cells).str.strip_chars().replace("", None)
