"""Simulated fixes in each file format, for the benchmarks that read files."""

from pathlib import Path

import polars as pl

from geokin_models.simulation.world import simulate
from geokin_schemas.columns import Fixes

ISO = pl.from_epoch(pl.col("time").cast(pl.Int64)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
PLT_HEAD = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
RECORDS_HEAD, RECORDS_TAIL = '{\n  "locations": [', "]\n}"
RECORDS_ITEM = pl.format(
    """{{
    "latitudeE7": {},
    "longitudeE7": {},
    "accuracy": 20,
    "activity": [{{"activity": [{{"type": "STILL", "confidence": 100}}], "timestamp": "{}"}}],
    "source": "WIFI",
    "deviceTag": 1234567,
    "timestamp": "{}"
  }}""",
    *((pl.col(name) * 1e7).round().cast(pl.Int64) for name in ("lat", "lon")),
    ISO,
    ISO,
)


def simulated_fixes(count: int) -> pl.DataFrame:
    """In the order of a server's log: by time, users interleaved."""
    fixes = simulate(users=count // 5000 + 2, days=7, seed=5).fixes.head(count)
    return fixes.with_columns(pl.col("lat", "lon").round(6), pl.col("accuracy").round(1)).sort("time")


def frame_of(batch: Fixes) -> pl.DataFrame:
    users = pl.Series(batch.users).gather(batch.user)
    return pl.DataFrame({"user": users, "time": batch.time_s, "lat": batch.lat, "lon": batch.lon})


def write_lines(frame: pl.DataFrame, path: Path, head: str, line: pl.Expr, tail: str = "", between: str = "\n") -> None:
    path.write_text(head + frame.select(line.str.join(between)).item() + tail)


def write_geolife(fixes: pl.DataFrame, folder: Path) -> None:
    """A file for each 1,300 fixes of a user, as GeoLife has on average."""
    when = pl.from_epoch(pl.col("time").cast(pl.Int64))
    days = (pl.col("time").floor() / 86_400 + 25_569).round(10)
    columns = {"zero": 0, "feet": 492, "days": days, "date": when.dt.date(), "clock": when.dt.strftime("%T")}
    for number, own in enumerate(fixes.partition_by("user")):
        (files := folder / f"{number:03}" / "Trajectory").mkdir(parents=True)
        for part, rows in enumerate(own.select(pl.col("lat", "lon").round(6), **columns).iter_slices(1300)):
            (files / f"{part:014}.plt").write_text(PLT_HEAD + rows.write_csv(include_header=False), newline="\r\n")


def write_gpx(fixes: pl.DataFrame, path: Path) -> None:
    point = pl.format('<trkpt lat="{}" lon="{}"><ele>44.5</ele><time>{}</time></trkpt>', "lat", "lon", ISO)
    write_lines(fixes, path, '<gpx version="1.1"><trk><trkseg>\n', point, "</trkseg></trk></gpx>")


def write_records(fixes: pl.DataFrame, path: Path) -> None:
    write_lines(fixes, path, RECORDS_HEAD, RECORDS_ITEM, RECORDS_TAIL, ", ")


def write_geojson(fixes: pl.DataFrame, path: Path) -> None:
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    feature = pl.struct(type=pl.lit("Feature"), geometry=point, properties=pl.struct("user", time=ISO))
    write_lines(fixes, path, '{"type":"FeatureCollection","features":[\n', feature.struct.json_encode(), "]}", ",\n")
