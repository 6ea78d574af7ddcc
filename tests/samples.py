"""Small files under the names that the manual's examples use, all of one simulated city."""

import json
import shutil

import osmium
import polars as pl

from geokin_models.pois.datum import to_wgs84
from geokin_models.simulation.files import write_world
from geokin_models.simulation.world import simulate


def write_samples(folder):
    world = simulate(6, 4, seed=3, interval_s=300)
    write_world(world, folder / "sample")
    for name in "pois.csv", "posts.jsonl":
        shutil.copy(folder / "sample" / name, folder)
    shutil.copy(folder / "sample/truth/stays.csv", folder / "checkins.csv")
    simulate(12, 14, seed=3).posts.write_ndjson(folder / "labelled.jsonl")
    _write_histories(world.fixes.with_columns(at=pl.from_epoch(pl.col("time").cast(pl.Int64))), folder)
    _write_pois(world.pois, folder)


def _write_histories(fixes, folder):
    for name in "history", "Takeout", "Geolife/Data/000/Trajectory":
        (folder / name).mkdir(parents=True)
    for name in "fixes.csv", "history/fixes.csv":
        fixes.drop("at").write_csv(folder / name)
    local = (pl.col("at") + pl.duration(hours=8)).dt.strftime("%F %T")
    fixes.select("user", local, "lon", "lat").write_csv(folder / "taxis.txt", include_header=False)

    track = fixes.filter(user="u0").select("at", "lat", "lon").rows()
    points = "".join(f'<trkpt lat="{lat}" lon="{lon}"><time>{at:%FT%TZ}</time></trkpt>' for at, lat, lon in track)
    (folder / "track.gpx").write_text(f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')
    located = [
        {"timestamp": f"{at:%FT%TZ}", "latitudeE7": round(lat * 1e7), "longitudeE7": round(lon * 1e7)}
        for at, lat, lon in track
    ]
    (folder / "Takeout/Records.json").write_text(json.dumps({"locations": located}))
    header = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
    rows = "".join(f"{lat},{lon},0,0,0,{at:%F,%T}\n" for at, lat, lon in track)
    (folder / "Geolife/Data/000/Trajectory/20240304.plt").write_text(header + rows)


def _write_pois(pois, folder):
    with osmium.SimpleWriter(folder / "osm.pbf") as writer:
        for number, (_, name, category, lat, lon) in enumerate(pois.rows(), 1):
            tags = {"amenity": category, "name": name}
            writer.add_node(osmium.osm.mutable.Node(id=number, location=(lon, lat), tags=tags))
    for name in "city", "beijing", "region":
        shutil.copy(folder / "osm.pbf", folder / f"{name}.osm.pbf")
    for name, datum in ("amap", "gcj02"), ("baidu", "bd09"):
        lat, lon = to_wgs84(pois["lat"].to_numpy(), pois["lon"].to_numpy(), datum)
        pois.with_columns(lat=2 * pl.col("lat") - lat, lon=2 * pl.col("lon") - lon).write_csv(folder / f"{name}.csv")
