"""A worker that holds and ranks 1,000, 10,000 or 100,000 users with about 100 stays each.

It first reads them all as visits. A second worker then starts from the state and lists that the first has left.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import GEOKIN, SCALE, Row, main, measure_command
from benchmarks.ranking import DAYS
from benchmarks.worker import await_lists
from benchmarks.worker_rig import new_topics, running, save_model
from deploy.kafka.local import LocalKafka
from geokin_models.geo import METRES_PER_DEGREE
from geokin_models.simulation.world import simulate

SCATTER_M = 5  # as in stays found from fixes, no two positions are the same


def write_input(users, folder):
    """Returns how many visits."""
    world, rng = simulate(users, DAYS, seed=5), np.random.default_rng(0)
    save_model(world, folder)
    scatter = rng.normal(0, SCATTER_M / METRES_PER_DEGREE, (2, len(world.stays)))
    lat, lon = ((pl.col(name) + noise).round(7) for name, noise in zip(["lat", "lon"], scatter, strict=True))
    world.stays.select("user", lat, lon, time="arrived_s", left_at="left_s").write_parquet(folder / "visits.parquet")
    return len(world.stays)


def run(size, data):
    with tempfile.TemporaryDirectory() as name, LocalKafka(light=False) as cluster:
        folder, users, kafka = Path(name), round(10_000 * SCALE[size]), new_topics(cluster.address)
        visits, to = write_input(users, folder), ["--broker", kafka.broker, "--prefix", kafka.prefix]
        about = f"{users:,} users x {visits / users:.0f} stays"
        seconds, peak_mb = measure_command([*GEOKIN, "replay", "--visits", folder / "visits.parquet", *to])
        yield Row("Replay of visits", "CLI", about, visits / seconds, "visits/s", peak_mb)
        with running("geokin", kafka, folder) as worker:
            worker.watch(f"{kafka.prefix}.visits")
            started = worker.logged("assigned")
            worker.catch_up()
            yield Row("Worker, visits", "Kafka", about, visits / (time.time() - started), "visits/s", worker.peak_mb())
            yield Row("Worker, all lists after that", "Kafka", about, await_lists(kafka), "s", worker.peak_mb())
            worker.process.terminate()
            worker.process.wait()
        with running("geokin", kafka, folder) as worker:
            restore_s = worker.logged("ready") - worker.logged("assigned")
            yield Row("A new worker, restore", "Kafka", about, restore_s, "s", worker.peak_mb())
            yield Row("A new worker, all lists after that", "Kafka", about, await_lists(kafka), "s", worker.peak_mb())


if __name__ == "__main__":
    main(run)
