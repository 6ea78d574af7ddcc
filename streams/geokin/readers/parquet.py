"""Parquet, and any other table that Polars already holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
import polars.selectors as cs

from geokin.readers.columns import Block, Columns, numbered, require
from geokin.readers.files import File
from geokin_schemas.errors import GeokinError

BLOCK_ROWS = 1 << 19


def read_parquet(file: File, source: str | bytes, columns: Columns, given: Sequence[str]) -> Iterator[Block]:
    try:
        yield from read_frame(file, pl.scan_parquet(source, glob=False, hive_partitioning=False), columns, given)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise GeokinError(f"{file.path} is a damaged or incomplete Parquet file") from None


def read_frame(file: File, table: pl.LazyFrame, columns: Columns, given: Sequence[str]) -> Iterator[Block]:
    file.unit = ", row "
    available = _leaves(table.collect_schema())
    names = require(file, list(available), columns, given)
    rows = table.select(pl.len()).collect().item()
    table = table.select(**{name: available[key] for name, key in names.items()})
    # Names are wanted as codes, which Parquet's own dictionaries give for nothing.
    table = table.with_columns((cs.by_name("user", "device", require_all=False) & cs.string()).cast(pl.Categorical))
    for start in range(0, rows, BLOCK_ROWS):
        frame = numbered(table.slice(start, BLOCK_ROWS).collect(), start + 1)
        file.advance(file.size * len(frame) // rows)
        yield Block(frame, names)


def _leaves(schema: Mapping[str, Any], parent: pl.Expr | None = None, prefix: str = "") -> dict[str, pl.Expr]:
    """Every column and every field of a struct, by its dotted name."""
    leaves = {}
    for name, kind in schema.items():
        column = pl.col(name) if parent is None else parent.struct.field(name)
        if isinstance(kind, pl.BaseExtension):  # such as GeoArrow's
            column, kind = column.ext.storage(), kind.ext_storage()
        if kind != pl.Struct or name == "geometry":
            leaves[prefix + name] = column
        else:
            leaves |= _leaves(kind.to_schema(), column, f"{prefix}{name}.")
    return leaves
