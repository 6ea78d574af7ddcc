"""Reading files to checked rows, and deciding what it means when one gives none."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import TypeVar

import polars as pl

from geokin.readers.ahead import ahead
from geokin.readers.checks import Checker
from geokin.readers.columns import Block, Columns
from geokin.readers.files import CHUNK_BYTES, File, NothingToRead
from geokin.readers.formats import read_blocks
from geokin.readers.settings import InputSettings
from geokin.readers.tally import Tally
from geokin.readers.times import check_zone
from geokin_schemas.outputs import Rejected

T = TypeVar("T")

Checked = tuple[pl.DataFrame, list[Rejected]]


def check_file(
    file: File, columns: Columns, settings: InputSettings, tally: Tally, blocks: Iterable[Block] | None = None
) -> Iterator[Checked]:
    """A file's good rows in WGS-84, and its rejects. One that gives no row is `given_up`."""
    check_zone(settings.timezone)
    checker, first, count = Checker(file, columns, settings), None, 0
    try:
        if file.is_foreign:
            raise NothingToRead(f"{file.path} is not of a type that geokin reads")
        if blocks is None:
            blocks = read_blocks(file, columns, settings.columns)
            if file.size > CHUNK_BYTES:  # then one block is parsed while another is checked
                blocks = ahead(blocks, 2)
        for block in blocks:
            frame, rejects = checker.check(block)
            file.rows += len(frame)
            first, count = first or next(iter(rejects), None), count + len(rejects)
            yield in_wgs84(frame, settings.datum), rejects
        if first and not file.rows:
            raise NothingToRead(f"{file.path} has no usable row among {count:,}; {first.source}: {first.detail}")
        if not file.rows and not file.mixed:
            raise NothingToRead(f"{file.path} has no rows")
    except NothingToRead as why:
        give_up(file, why, tally)


def give_up(file: File, why: NothingToRead, tally: Tally) -> None:
    """A file that was named must give something. One that was found in a folder is listed in the summary."""
    if file.path == file.root:
        raise why
    tally.skipped.append(str(why))


def require_rows(files: Sequence[File], tally: Tally) -> None:
    """Every folder must have given something."""
    fruitful = {file.root for file in files if file.rows or file.mixed}
    if barren := next((file for file in files if file.root not in fruitful), None):
        why = [why for why in tally.skipped if why.startswith(barren.root)][:3]
        raise NothingToRead(f"nothing could be read in {barren.root}: {'; '.join(why)}")


def in_wgs84(frame: pl.DataFrame, datum: str) -> pl.DataFrame:
    if datum == "wgs84" or frame.is_empty() or "lat" not in frame or "lon" not in frame:
        return frame
    from geokin_models.pois.datum import to_wgs84

    lat, lon = to_wgs84(frame["lat"].to_numpy(), frame["lon"].to_numpy(), datum)
    return frame.with_columns(lat=lat, lon=lon)


def watched(label: str, files: Sequence[File], tally: Tally, items: Iterator[T]) -> Generator[T, None, None]:
    """The items that come of reading `files`, with a progress bar over their bytes."""
    with tally.bar(label, sum(file.size for file in files)) as advance:
        for file in files:
            file.advance = advance
        yield from items
    require_rows(files, tally)
