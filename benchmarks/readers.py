"""Reading each format, and writing stays, against the library that people would otherwise use.

A peer does the same job: it parses the file and its times, and sorts by user and time.
"""

import json
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import geopandas
import gpxpy
import msgspec
import pandas as pd
import polars as pl
import trackintel

from benchmarks import harness
from benchmarks.harness import GEOKIN, SCALE, Row, best_s, measure_command
from benchmarks.inputs import ISO, simulated_fixes, write_geojson, write_geolife, write_gpx, write_records
from geokin.readers.frames import fixes_from_frame
from geokin.readers.history import read_fixes
from geokin.readers.posts import read_posts
from geokin.readers.settings import InputSettings
from geokin.readers.tally import Tally
from geokin.writers import write_stays
from geokin_models.simulation.world import simulate
from geokin_schemas.outputs import Stay

USUAL_FIXES = 1_000_000


def ordered(frame: pd.DataFrame) -> pd.DataFrame:
    if not pd.api.types.is_numeric_dtype(frame["time"]):
        frame["time"] = pd.to_datetime(frame["time"], format="ISO8601", utc=True)
    return frame.sort_values([name for name in ("user", "time") if name in frame], kind="stable")


def peer_gpx(path: Path) -> pd.DataFrame:
    points = gpxpy.parse(path.read_text()).walk(only_points=True)
    return ordered(pd.DataFrame([(p.time, p.latitude, p.longitude) for p in points], columns=["time", "lat", "lon"]))


def peer_records(path: Path) -> pd.DataFrame:
    names = ["timestamp", "latitudeE7", "longitudeE7", "accuracy"]
    frame = pd.DataFrame(json.loads(path.read_bytes())["locations"], columns=names)
    return ordered(frame.rename(columns={"timestamp": "time"}))


# File name -> its share of the fixes (slow peers get fewer), how to write it, the peer, and how that reads it.
FORMATS: dict[str, tuple[float, Callable, str, Callable]] = {
    "fixes.csv": (
        1,
        lambda fixes, path: fixes.with_columns(time=ISO).write_csv(path),
        "pandas (pyarrow engine)",
        lambda path: ordered(pd.read_csv(path, engine="pyarrow")),
    ),
    "fixes.jsonl": (
        1,
        lambda fixes, path: fixes.with_columns(time=ISO).write_ndjson(path),
        "pandas (pyarrow engine)",
        lambda path: ordered(pd.read_json(path, lines=True, engine="pyarrow")),
    ),
    "fixes.parquet": (1, pl.DataFrame.write_parquet, "pandas", lambda path: ordered(pd.read_parquet(path))),
    "GeoLife": (0.2, write_geolife, "trackintel", trackintel.io.read_geolife),
    "Records.json": (0.3, write_records, "json + pandas", peer_records),
    "fixes.geojson": (0.1, write_geojson, "GeoPandas", lambda path: ordered(geopandas.read_file(path))),
    "track.gpx": (0.1, write_gpx, "gpxpy", peer_gpx),
}
# These are slower than the engine above, and would take minutes at the large size.
DEFAULT_ENGINES: dict[str, Callable] = {
    "fixes.csv": lambda path: ordered(pd.read_csv(path)),
    "fixes.jsonl": lambda path: ordered(pd.read_json(path, lines=True)),
}


def count_rows(batches: Iterator) -> int:
    return sum(map(len, batches))


def compared(feature: str, what: str, count: int, ours: Callable, peer: str, theirs: Callable, size: str) -> Row:
    ours_s, theirs_s = (best_s(function, 1 if size == "large" else 2) for function in (ours, theirs))
    return Row(feature, "Python", f"{count:,} {what}", count / ours_s, f"{what}/s", None, peer, theirs_s / ours_s)


def reading(size: str, data: Path | None) -> Iterator[Row]:
    fixes, settings = simulated_fixes(int(USUAL_FIXES * SCALE[size])), InputSettings()
    for name, (share, write, peer, peer_read) in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            path, count = Path(folder, name), int(len(fixes) * share)
            write(fixes.head(count), path)

            def read(path: Path = path, count: int = count) -> None:
                assert count_rows(read_fixes([path], settings, Tally())) == count

            yield compared(f"Read {name}", "fixes", count, read, peer, partial(peer_read, path), size)
            if size != "large" and (plain_read := DEFAULT_ENGINES.get(name)):
                yield compared(f"Read {name}", "fixes", count, read, "pandas", partial(plain_read, path), size)
            if share == 1:
                seconds, peak_mb = measure_command([*GEOKIN, "stays", path])
                yield Row(f"{name} to stays", "CLI", f"{count:,} fixes", count / seconds, "fixes/s", peak_mb)
    frame = fixes.to_pandas()
    yield compared(
        "Read a pandas frame",
        "fixes",
        len(frame),
        lambda: count_rows(fixes_from_frame(frame, settings, Tally())),
        "pandas' sort alone",
        lambda: ordered(frame),
        size,
    )
    if data:
        tally = Tally()
        seconds = best_s(lambda: count_rows(read_fixes([data], settings, tally)), 2)
        yield Row("Read a folder", "Python", f"{tally.read // 2:,} fixes", tally.read / 2 / seconds, "fixes/s")


def posts(size: str, data: Path | None) -> Iterator[Row]:
    count = int(200_000 * SCALE[size])
    sample = simulate(users=50, days=14, seed=5).posts.drop("spans").sample(count, with_replacement=True, seed=5)
    with tempfile.TemporaryDirectory() as folder:
        sample.with_columns(time=ISO).write_ndjson(path := Path(folder, "posts.jsonl"))
        yield compared(
            "Read posts.jsonl",
            "posts",
            count,
            lambda: count_rows(read_posts([path], InputSettings(), Tally())),
            "pandas (pyarrow engine), to records",
            lambda: list(pd.read_json(path, lines=True, engine="pyarrow").itertuples()),
            size,
        )


def writing(size: str, data: Path | None) -> Iterator[Row]:
    count = int(50_000 * SCALE[size])
    truth = simulate(users=count // 20, days=7, seed=5).stays.select("user", "arrived_s", "left_s", "lat", "lon")
    stays = []
    for user, arrived_s, left_s, lat, lon in truth.head(count).iter_rows():
        times = (datetime.fromtimestamp(int(time_s), UTC) for time_s in (arrived_s, left_s))
        stays.append(Stay(f"{user}@{arrived_s:.0f}", user, *times, lat, lon, "closed", 9, 0.0, revision=1))

    def table() -> pd.DataFrame:
        return pd.DataFrame(map(msgspec.structs.asdict, stays))

    def features(path: Path) -> None:
        frame = table()
        geopandas.GeoDataFrame(frame, geometry=geopandas.points_from_xy(frame.lon, frame.lat), crs=4326).to_file(path)

    peers: dict[str, tuple[str, Callable]] = {
        "stays.jsonl": ("pandas", lambda path: table().to_json(path, orient="records", lines=True, date_format="iso")),
        "stays.csv": ("pandas", lambda path: table().to_csv(path)),
        "stays.parquet": ("pandas", lambda path: table().to_parquet(path)),
        "stays.geojson": ("GeoPandas", features),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (peer, write) in peers.items():
            path = Path(folder, name)
            ours, theirs = partial(write_stays, stays, path), partial(write, path)
            yield compared(f"Write {name}", "stays", len(stays), ours, peer, theirs, size)


if __name__ == "__main__":
    harness.main(reading, posts, writing)
