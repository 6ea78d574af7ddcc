"""The speed of stay detection, beside trackintel, and with many users interleaved as in a stream."""

import itertools
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import trackintel

from benchmarks import harness
from benchmarks.harness import GEOKIN, SCALE, Row, best_s, measure_command
from benchmarks.inputs import frame_of, write_geolife
from geokin.readers.history import read_fixes
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin.stages.partition import Stages
from geokin_models.simulation.world import simulate
from geokin_schemas.columns import Fixes
from geokin_schemas.inputs import Control
from geokin_schemas.outputs import Output, Topic
from geokin_schemas.settings import Preset

USUAL_FIXES = 25_000_000  # as many as GeoLife has
PEER_FIXES = 1_000_000  # trackintel's rate is taken on a sample of users, since all would take it minutes
THE_PAPERS = {"dist_threshold": 200, "time_threshold": 30, "gap_threshold": 10**7, "include_last": True}
TRACKINTEL_FROM_FILES = f"""
import sys, time, trackintel
started = time.perf_counter()
trackintel.io.read_geolife(sys.argv[1])[0].generate_staypoints(**{THE_PAPERS})
open(sys.argv[2], "w").write(str(time.perf_counter() - started))
"""


@lru_cache(maxsize=1)
def recorded(scale: float, data: Path | None) -> pl.DataFrame:
    """GeoLife, or simulated fixes as dense as its own, by user and time."""
    if data is None:
        return simulate(round(USUAL_FIXES * scale / 250_000), 17, seed=7, interval_s=5).fixes
    fixes = pl.concat(map(frame_of, read_fixes([data], Settings.of().input, Tally())))
    return fixes.with_columns(accuracy=pl.lit(None, pl.Float64))


def batches_of(fixes: pl.DataFrame, rows: int = 100_000) -> list[Fixes]:
    batches = []
    for part in fixes.iter_slices(rows):
        users = part["user"].unique(maintain_order=True)
        user = part["user"].cast(pl.Enum(users)).to_physical().cast(pl.Int32).to_numpy()
        columns = (part[name].to_numpy() for name in ("time", "lat", "lon", "accuracy"))
        batches.append(Fixes(users.to_list(), user, *columns, [""], np.zeros(len(part), np.int32)))
    return batches


def _outputs(batches: Iterable[Fixes], preset: Preset) -> list[Output]:
    stages = Stages(Settings.of(preset), None)
    outputs = [output for batch in batches for output in stages.fixes(batch)]
    return outputs + stages.control(Control(control="flush", users=stages.unflushed(), time=0))


def _rates(batches: list[Fixes], repeats: int) -> list[float]:
    """Fixes a second, under the paper's preset and the default one."""
    _outputs(batches[:1], "ties")  # loads the kernels
    count = sum(map(len, batches))
    return [count / best_s(partial(_outputs, batches, preset), repeats) for preset in ("paper", "ties")]


def detect(batches: Iterable[Fixes], preset: Preset = "ties") -> pl.DataFrame:
    """The stays that a consumer ends with."""
    latest = {key: stay for topic, _, key, stay in _outputs(batches, preset) if topic == Topic.STAYS}
    rows = [(s.user, s.arrived_at.timestamp(), s.left_at.timestamp(), s.lat, s.lon) for s in latest.values() if s]
    return pl.DataFrame(rows, ["user", "arrived_s", "left_s", "lat", "lon"], orient="row")


def positionfixes_of(fixes: pl.DataFrame) -> trackintel.Positionfixes:
    fixes = fixes.filter(pl.col("lat").abs() <= 90)
    times = pd.to_datetime(fixes["time"].to_numpy(), unit="s", utc=True)
    points = geopandas.points_from_xy(fixes["lon"], fixes["lat"], crs=4326)
    frame = geopandas.GeoDataFrame({"user_id": fixes["user"].to_list(), "tracked_at": times}, geometry=points)
    return trackintel.Positionfixes(frame)


def _sample(fixes: pl.DataFrame) -> pl.DataFrame:
    """Users at random, with about `PEER_FIXES` between them."""
    counts = fixes.group_by("user").len().sort("user").sample(fraction=1, shuffle=True, seed=0)
    users = counts.filter(pl.col("len").cum_sum() - pl.col("len") < PEER_FIXES)["user"].to_list()
    return fixes.filter(pl.col("user").is_in(users))


def from_memory(size: str, data: Path | None) -> Iterator[Row]:
    """The large input is ten copies of the usual one, under other names."""
    fixes, copies = recorded(min(1, SCALE[size]), data), max(1, round(SCALE[size]))
    sample = _sample(fixes)
    what = f"{len(fixes) * copies:,} fixes"

    positionfixes = positionfixes_of(sample)
    peer_rate = len(sample) / best_s(lambda: positionfixes.generate_staypoints(**THE_PAPERS), 1)
    once = batches_of(fixes)
    batches = [
        Fixes([f"{user}.{n}" for user in b.users], b.user, b.time_s, b.lat, b.lon, b.accuracy_m, b.devices, b.device)
        for n, b in itertools.product(range(copies), once)
    ]
    paper, cleaned = _rates(batches, 1 if size == "large" else 3)
    peer = f"trackintel generate_staypoints, {peer_rate:,.0f} fixes/s"
    yield Row("Detection, paper", "Python", what, paper, "fixes/s", None, peer, paper / peer_rate)
    yield Row("Detection, default", "Python", what, cleaned, "fixes/s", None, peer, cleaned / peer_rate)
    yield Row("Detection, default", "Python", what, cleaned, "fixes/s", None, "paper", cleaned / paper)


def from_files(size: str, data: Path | None) -> Iterator[Row]:
    if size == "large":  # see `large_files`
        return
    fixes = recorded(SCALE[size], data)
    sample = _sample(fixes)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if data is None:
            write_geolife(fixes, data := folder / "all")
        write_geolife(sample.filter(pl.col("lat").abs() <= 90), folder / "sample")
        measure_command([sys.executable, "-c", TRACKINTEL_FROM_FILES, folder / "sample", folder / "seconds"])
        peer_rate = len(sample) / float((folder / "seconds").read_text())
        peer = f"trackintel read_geolife and generate_staypoints, {peer_rate:,.0f} fixes/s"
        for preset in ("paper", "ties"):
            command = [*GEOKIN, "stays", data, "--preset", preset, "-o", folder / "stays.jsonl"]
            seconds, peak_mb = min(measure_command(command) for _ in range(2))
            stays, rate = len((folder / "stays.jsonl").read_bytes().splitlines()), len(fixes) / seconds
            what = f"{len(fixes):,} fixes, {stays:,} stays"
            yield Row(f"Files to stays, {preset}", "CLI", what, rate, "fixes/s", peak_mb, peer, rate / peer_rate)


def cleaning(size: str, data: Path | None) -> Iterator[Row]:
    """At one fix a minute, where thinning saves the default settings nothing."""
    fixes = simulate(round(200 * SCALE[size]), 7, seed=7).fixes
    paper, cleaned = _rates(batches_of(fixes), 3)
    what = f"{len(fixes):,} fixes, one a minute"
    yield Row("Detection, default", "Python", what, cleaned, "fixes/s", None, "paper", cleaned / paper)


def interleaved(size: str, data: Path | None) -> Iterator[Row]:
    """One fix a minute from each user, in the batches of a busy worker, with the histories stored after each."""
    users, minutes = round(40_000 * SCALE[size]), 150
    rng, names = np.random.default_rng(0), [f"user{n}" for n in range(users)]
    stages = Stages(Settings.of(), None)
    place, moves_at, seconds = rng.uniform(0, 0.5, (2, users)), rng.integers(0, 400, users), 0.0
    for minute in range(minutes):
        place += 0.004 * ((moves_at <= minute) & (minute < moves_at + 20))
        lat, lon = place + rng.normal([[39.7], [116.1]], 1e-4, place.shape)
        for rows in np.array_split(rng.permutation(users), -(-users // 20_000)):
            columns = np.full(len(rows), 1.73e9 + 60 * minute), lat[rows], lon[rows], np.full(len(rows), 10.0)
            index, device = np.arange(len(rows), dtype=np.int32), np.zeros(len(rows), np.int32)
            batch = Fixes([names[row] for row in rows.tolist()], index, *columns, [""], device)
            started = time.perf_counter()
            stages.fixes(batch)
            list(stages.tables["histories"].take_changes())
            seconds += (time.perf_counter() - started) * (minute > 0)
    yield Row("Stages, a fix per user", "Python", f"{users:,} users", users * (minutes - 1) / seconds, "fixes/s")

    detectors, stored = stages.tables["detectors"], {}
    seconds = best_s(lambda: stored.update(detectors.take_changes()), 1)
    what = f"{users:,} users, {sum(map(len, stored.values())) / users:,.0f} bytes each"
    yield Row("Storing detectors", "Python", what, users / seconds, "users/s")
    yield Row("Restoring detectors", "Python", what, users / best_s(lambda: detectors.restore(stored)), "users/s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    harness.main(from_memory, from_files, cleaning, interleaved)
