"""Reads declared friendships, or graded pairs of users."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from geokin.readers.columns import Column
from geokin.readers.table import read_table
from geokin_schemas.errors import GeokinError

_FIRST = "user1 user_id1 user_id_a uid1 id1 a u source src from user user_id uid query ego node1"
_SECOND = "user2 user_id2 user_id_b uid2 id2 b v target dst to friend friend_id other candidate alter node2"
_COLUMNS = {
    "user_a": Column(_FIRST.split(), required=True),
    "user_b": Column(_SECOND.split(), required=True),
    "grade": Column(["relevance", "rating"], number=True),
}


def read_grades(path: Path, columns: Sequence[str] = ()) -> dict[tuple[str, str], float]:
    """Each pair's grade, which is 1 in a file that has none. Of repeated pairs, the highest grade counts."""
    try:
        pairs = pl.concat(list(read_table(path, _COLUMNS, columns)) or [pl.DataFrame()], how="diagonal")
    except GeokinError as error:  # --columns is for the histories
        raise GeokinError(str(error).replace("--columns", "--friends-columns")) from None
    if pairs.is_empty():
        raise GeokinError(f"{path} has no pairs of users")
    if "grade" not in pairs:
        pairs = pairs.with_columns(grade=1.0)
    faults = {
        "a pair needs two users": pl.col("user_a").is_not_null() & pl.col("user_b").is_not_null(),
        "a grade must be a number from 0 up": pl.col("grade").is_finite() & (pl.col("grade") >= 0),
    }
    for rule, holds in faults.items():
        if len(bad := pairs.filter(~holds.fill_null(False))):
            raise GeokinError(f"{path}, line {bad['line'][0]}: {rule}")
    return {(a, b): grade for a, b, grade in pairs.sort("grade").select("user_a", "user_b", "grade").iter_rows()}
