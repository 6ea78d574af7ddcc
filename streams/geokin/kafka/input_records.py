"""Batches of fixes and visits as records of the input topics."""

import numpy as np
import polars as pl

from geokin.kafka.publisher import Keyed
from geokin.readers.ordering import stable_argsort
from geokin_schemas.columns import Fixes, Points, Visits

FIXES_PER_RECORD = 1000


def fix_records(fixes: Fixes) -> list[Keyed]:
    """A record for each run of one user's fixes from one device. Each user's fixes keep their order."""
    if not len(fixes):
        return []
    order = stable_argsort(fixes.user)
    user, device, rows = fixes.user[order], fixes.device[order], np.arange(len(fixes))
    new_run = np.r_[True, (user[1:] != user[:-1]) | (device[1:] != device[:-1])]
    starts_record = (rows - np.maximum.accumulate(rows * new_run)) % FIXES_PER_RECORD == 0

    values = _positions(fixes)
    if not np.isnan(fixes.accuracy_m).all():
        values = values.with_columns(accuracy=pl.Series(fixes.accuracy_m, nan_to_null=True))
    values = values[order]
    if not starts_record.all():  # where every user has just one fix, the records need no arrays
        record = pl.Series("record", starts_record.cumsum()).set_sorted()
        values = values.group_by(record, maintain_order=True).all().drop("record")
    names = {"user": pl.Series(fixes.users).gather(user[starts_record])}
    if any(fixes.devices):
        names["device"] = pl.Series([name or None for name in fixes.devices]).gather(device[starts_record])
    return _keyed(pl.DataFrame(names).hstack(values))


def visit_records(visits: Visits) -> list[Keyed]:
    users = pl.DataFrame({"user": pl.Series(visits.users, dtype=pl.String).gather(visits.user)})
    return _keyed(users.hstack(_positions(visits)).with_columns(left_at=visits.left_s))


def _positions(points: Points) -> pl.DataFrame:
    """Whole seconds are written as integers, which is quicker."""
    whole = (np.abs(points.time_s) < 2**53).all() and (points.time_s == np.floor(points.time_s)).all()
    time = points.time_s.astype(np.int64) if whole else points.time_s
    return pl.DataFrame({"time": time, "lat": points.lat, "lon": points.lon})


def _keyed(records: pl.DataFrame) -> list[Keyed]:
    values = records.to_struct().struct.json_encode().cast(pl.Binary)
    return list(zip(records["user"].to_list(), values.to_list(), strict=True))
