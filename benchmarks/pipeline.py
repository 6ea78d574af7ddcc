"""Start-up, and the whole pipeline on inputs of awkward shapes."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import geokin
from benchmarks.harness import GEOKIN, SCALE, Row, best_s, main, measure_command

# name: users and days at the usual size, seconds between fixes, and whether it is the users that scale
SHAPES = {
    "a town": (300, 14, 60, True),
    "a dense centre": (300, 14, 60, True),
    "many tiny users": (5000, 1, 600, True),
    "one huge user": (1, 60, 1, False),
    "sparse fixes": (500, 60, 1200, True),
}
DENSE_POIS = 100_000
SEED = 2027


def write_shape(shape, size, folder):
    """Returns how many fixes."""
    users, days, interval_s, by_users = SHAPES[shape]
    users, days = (round(users * SCALE[size]), days) if by_users else (users, round(days * SCALE[size]))
    world = geokin.simulate(users, days, SEED, interval_s=interval_s)
    pois = world.pois
    if shape == "a dense centre":  # the town's fixes, which are still there, with thirty times the POIs
        pois = pois.sample(round(DENSE_POIS * SCALE[size]), with_replacement=True, seed=SEED).with_row_index()
        nudge = (pl.col("index").cast(pl.Int64) % 997 - 498) * 2e-6
        pois = pois.select("name", "category", lat=pl.col("lat") + nudge, lon=pl.col("lon") + nudge.shuffle(SEED))
    else:
        world.fixes.write_parquet(folder / "fixes.parquet")
    pois.write_csv(folder / "pois.csv")
    return pl.scan_parquet(folder / "fixes.parquet").select(pl.len()).collect().item()


def best_command(command, repeats):
    return min(measure_command(command) for _ in range(repeats))


def start_up(folder):
    numpy_s, _ = best_command([sys.executable, "-c", "import numpy"], 5)
    geokin.simulate(1, 1, SEED).fixes.write_csv(folder / "day.csv")
    for what, arguments in ("--help", ["--help"]), ("stays, one day's CSV", ["stays", folder / "day.csv"]):
        seconds, megabytes = best_command([*GEOKIN, *arguments], 5)
        yield Row("start-up", "CLI", what, seconds, "s", megabytes, "import numpy", numpy_s / seconds)


def run(size, data):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if size == "usual":
            yield from start_up(folder)
        files = folder / "fixes.parquet", "--pois", folder / "pois.csv"
        command = [*GEOKIN, "run", *files, "-o", folder / "out"]
        write_shape("a town", "small", folder)
        measure_command(command)  # compiles
        for shape in SHAPES:
            what = f"{shape}, {write_shape(shape, size, folder):,} fixes"
            seconds, megabytes = best_command(command, 1 + (size == "small"))
            yield Row("run, with its report", "CLI", what, seconds, "s", megabytes)
            if shape == "a town":
                seconds = best_s(partial(geokin.run, files[0], pois=files[2]), 1 + (size != "large"))
                yield Row("run", "Python", what, seconds, "s")


if __name__ == "__main__":
    main(run)
