"""Real workers that hold and rank 1,000, 10,000 or 100,000 users with about 100 stays each."""

import asyncio
import tempfile
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import SCALE, Row, main
from benchmarks.ranking import DAYS
from benchmarks.worker import await_lists
from benchmarks.worker_rig import PARTITIONS, new_topics, running
from deploy.kafka.local import LocalKafka
from geokin.kafka.publisher import Publisher
from geokin.kafka.topics import Internal
from geokin_models.geo import METRES_PER_DEGREE
from geokin_schemas.history import CANDIDATE, Ledger
from tests.models.similarity.people import town

WORKERS = (1, 4)
SCATTER_M = 5


def as_detected(history, rng):
    """A value of the histories table. As in stays found from fixes, no two positions or counts are the same."""
    rows = np.zeros(len(history.stays), CANDIDATE)
    rows["arrived_s"], rows["left_s"] = history.stays["arrived_s"], history.stays["left_s"]
    for angle in "lat", "lon":
        rows[angle] = rng.normal(history.stays[angle], SCATTER_M / METRES_PER_DEGREE).round(7)
    rows["fixes"], rows["moves"] = (rows["left_s"] - rows["arrived_s"]) // 60, rng.integers(3, size=len(rows))
    rows["source"] = rows["closed"] = rows["shown"] = rows["ranked"] = True
    return Ledger(candidates=rows.tobytes()).encode()


async def store(kafka, people):
    """As a worker would have left them."""
    rng = np.random.default_rng(0)
    records = ((user, as_detected(history, rng)) for user, history in people.items())
    async with Publisher(kafka, len(PARTITIONS)) as publisher:
        while part := list(islice(records, 5000)):
            await publisher.send(Internal.HISTORIES, part)


def run(size, data):
    people, model = town.__wrapped__(round(10_000 * SCALE[size]), DAYS)
    about = f"{len(people):,} users x {sum(len(history.stays) for history in people.values()) / len(people):.0f} stays"
    with tempfile.TemporaryDirectory() as name, LocalKafka() as cluster:
        model.save(Path(name, "model"))
        for count in WORKERS:
            asyncio.run(store(kafka := new_topics(cluster.address), people))
            with ExitStack() as stack:
                workers = [stack.enter_context(running("geokin", kafka, Path(name))) for _ in range(count)]
                seconds, peak_mb = await_lists(kafka), max(worker.peak_mb() for worker in workers)
            yield Row(f"From start to all lists, largest of {count} workers", "Kafka", about, seconds, "s", peak_mb)


if __name__ == "__main__":
    main(run)
