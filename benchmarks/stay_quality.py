"""Errors in the stays found: on the simulator's truth beside trackintel and MovingPandas, and under late delivery.

Each peer is run over a grid of its settings and credited with its best result on the very data that is scored.
That takes them too long at the large size, where geokin is scored alone.
"""

import itertools
import warnings
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import geopandas
import movingpandas
import numpy as np
import polars as pl

from benchmarks import harness
from benchmarks.harness import Row
from benchmarks.stays import batches_of, detect, positionfixes_of, recorded
from geokin_models.evaluation.stays import StayScore, score_stays
from geokin_models.simulation.world import simulate

DAYS = 3
USERS = {1: 2, 10: 4, 60: 8, 300: 20, 1200: 60}  # by sampling interval in seconds, at the usual size
SEED = 2024
BLOCK_S = 3 * 3600


def _frame(users, arrived, left, points) -> pl.DataFrame:
    arrived_s, left_s = ([time.timestamp() for time in times] for times in (arrived, left))
    columns = {"user": list(users), "arrived_s": arrived_s, "left_s": left_s}
    return pl.DataFrame(columns | {"lat": [point.y for point in points], "lon": [point.x for point in points]})


def _trackintel(fixes: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    positionfixes = positionfixes_of(fixes)
    for metres, minutes in itertools.product((100, 200, 400), (15, 30, 45, 60)):
        _, stays = positionfixes.generate_staypoints(
            dist_threshold=metres, time_threshold=minutes, gap_threshold=1440, include_last=True
        )
        found = _frame(stays["user_id"], stays["started_at"], stays["finished_at"], stays.geometry)
        yield f"{metres} m, {minutes} min", found


def _movingpandas(fixes: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Its time grows with the square of a stay's fixes, so it gets one in five minutes, projected to metres."""
    frame = positionfixes_of(fixes.filter(pl.struct("user", pl.col("time") // 300).is_first_distinct()))
    plane = f"+proj=aeqd +lat_0={fixes['lat'].median()} +lon_0={fixes['lon'].median()}"
    frame = geopandas.GeoDataFrame(frame).to_crs(plane)
    detector = movingpandas.TrajectoryStopDetector(movingpandas.TrajectoryCollection(frame, "user_id", t="tracked_at"))
    for metres, minutes in itertools.product((200, 400, 800), (15, 30)):
        stops = detector.get_stop_points(max_diameter=metres, min_duration=timedelta(minutes=minutes))
        arrived, left = (stops[name].dt.tz_localize("UTC") for name in ("start_time", "end_time"))
        points = geopandas.GeoSeries(list(stops.geometry), crs=plane).to_crs(4326)
        yield f"{metres} m, {minutes} min", _frame(stops["traj_id"], arrived, left, points)


def _worded(score: StayScore) -> str:
    return f"F1 {score.f1:.3f}, {score.false} false, {score.missed} missed"


def against_peers(size: str, data: Path | None) -> Iterator[Row]:
    for interval_s, users in USERS.items():
        world = simulate(max(1, round(users * harness.SCALE[size])), DAYS, SEED, interval_s=interval_s)
        ours = score_stays(detect(batches_of(world.fixes)), world.stays)
        what = f"{len(world.stays):,} stays, a fix per {interval_s} s"
        if size == "large":
            yield Row("Stays found", "Python", f"{what}: {_worded(ours)}", ours.f1, "F1")
            continue
        for name, peer in (("trackintel", _trackintel), ("MovingPandas", _movingpandas)):
            scores = {settings: score_stays(found, world.stays) for settings, found in peer(world.fixes)}
            settings, best = min(scores.items(), key=lambda item: item[1].errors)
            against, ratio = f"errors of {name} ({settings}): {_worded(best)}", best.errors / max(1, ours.errors)
            yield Row("Stays found", "Python", what, ours.f1, "F1", None, against, ratio)


def a_day_late(size: str, data: Path | None) -> Iterator[Row]:
    """A tenth of each user's three-hour blocks arrive a day late, or never."""
    if size == "large":  # the usual input is already as large as GeoLife
        return
    fixes = recorded(harness.SCALE[size], data)
    blocks = fixes.select(pl.struct("user", pl.col("time") // BLOCK_S).rle_id()).to_series().to_numpy()
    late = np.random.default_rng(SEED).random(blocks.max() + 1)[blocks] < 0.1
    ordered = detect(batches_of(fixes))
    delivered = fixes.sort("user", pl.col("time") + pl.Series(late * 86_400), maintain_order=True)
    for what, part in (("a day late", delivered), ("lost", fixes.filter(~late))):
        found = detect(batches_of(part, 5000))
        same = len(found.join(ordered, on=["user", "arrived_s", "left_s"])) / len(ordered)
        score = score_stays(found, ordered)
        against = f"{len(ordered):,} stays in order: {_worded(score)}, {same:.1%} the same to the second"
        yield Row("Late fixes", "Python", f"a tenth of {len(fixes):,} fixes {what}", score.f1, "F1", None, against)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    harness.main(against_peers, a_day_late)
