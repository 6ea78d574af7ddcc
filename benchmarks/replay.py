"""`geokin replay` beside a plain librdkafka producer and beside a worker, and `geokin tail` beside Kafka's consumer."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson
import polars as pl
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks import harness
from benchmarks.harness import GEOKIN, SCALE, Row, measure_command
from benchmarks.inputs import frame_of
from deploy.kafka.local import LocalKafka, run_java
from geokin.kafka.progress import caught_up
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import DEFAULT_PARTITIONS
from geokin.readers.history import read_fixes
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin_models.simulation.world import simulate
from tests.streams.kafka.deployment import Deployment

USERS, DAYS = 1000, 7
CROWD, CROWD_FIXES = 200_000, 12
PLAIN_FIXES = 500_000


def history(size: str, data: Path | None) -> Iterator[Row]:
    """Weeks of some users, whose fixes make long batches."""
    with tempfile.TemporaryDirectory() as scratch:
        source = data or Path(scratch, "fixes.parquet")
        if not data:
            simulate(round(USERS * SCALE[size]), DAYS, seed=11).fixes.write_parquet(source)
        whose = "GeoLife" if data else f"{round(USERS * SCALE[size]):,} users"
        yield from _measure(source, whose, Path(scratch), tail=True)


def crowd(size: str, data: Path | None) -> Iterator[Row]:
    """An hour of so many users that a record holds a fix or two."""
    users, rng = round(CROWD * SCALE[size]), np.random.default_rng(11)
    user = np.tile(np.arange(users), CROWD_FIXES)
    lat, lon = (np.round(centre + rng.random(users)[user] + rng.normal(0, 1e-4, len(user)), 6) for centre in (31, 121))
    time_s = 1_700_000_000 + np.arange(len(user)) * 3600 // len(user)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "fixes.parquet")
        pl.DataFrame({"user": user, "time": time_s, "lat": lat, "lon": lon}).write_parquet(source)
        yield from _measure(source, f"{users:,} users", Path(scratch), tail=False)


def _measure(source: Path, whose: str, scratch: Path, tail: bool) -> Iterator[Row]:
    """A crowd's stays are not read back: compaction removes some, which the console consumer would wait for."""
    with LocalKafka(light=False) as cluster:
        settings, broker = Settings.of(kafka={"broker": cluster.address}), ["--broker", cluster.address]
        count, sample = _count_and_sample(source, settings)
        plain_rate = _plain_rate(Deployment(KafkaSettings(cluster.address, "plain"), scratch), sample)
        sample.write_parquet(warm := scratch / "warm.parquet")
        measure_command([*GEOKIN, "replay", warm, *broker, "--prefix", "warm"])  # compiles, and warms the broker up

        seconds, peak_mb = measure_command([*GEOKIN, "replay", source, *broker])
        with Deployment(settings.kafka, scratch) as deployment:
            publishing_s = _publishing_s(deployment)
            worker = deployment.worker()
            consuming_s = asyncio.run(_consuming_s(settings))
            worker.stop()
            stays = len(deployment.messages("stays"))
        label, rate = f"{count:,} fixes of {whose}", count / seconds
        yield Row("Replay", "CLI", label, rate, "fixes/s", peak_mb, "librdkafka, a fix per record", rate / plain_rate)
        yield Row("Replay", "CLI", label, rate, "fixes/s", peak_mb, "one worker consuming it", consuming_s / seconds)
        rate, ratio = count / publishing_s, consuming_s / publishing_s
        yield Row("Replay, once sorted", "CLI", label, rate, "fixes/s", peak_mb, "one worker consuming it", ratio)
        if not tail:
            return

        seconds, peak_mb = measure_command([*GEOKIN, "tail", "stays", *broker])
        options = ["--bootstrap-server", cluster.address, "--topic", "geokin.stays", "--from-beginning"]
        options += ["--isolation-level", "read_committed", "--max-messages", str(stays)]
        console_s = harness.best_s(lambda: run_java("org.apache.kafka.tools.consumer.ConsoleConsumer", *options), 1)
        label, against = f"{stays:,} records", "kafka-console-consumer"
        yield Row("Tail", "CLI", label, stays / seconds, "records/s", peak_mb, against, console_s / seconds)


def _count_and_sample(source: Path, settings: Settings) -> tuple[int, pl.DataFrame]:
    tally = Tally()
    first = next(read_fixes([source], settings.input, tally, order="time"))  # by then all has been read
    return tally.accepted, frame_of(first).head(PLAIN_FIXES)


def _plain_rate(deployment: Deployment, fixes: pl.DataFrame) -> float:
    """The script that one would write instead, given its fixes already read and sorted."""
    deployment.create("fixes", 12)
    producer = Producer(deployment.client_config | {"enable.idempotence": True, "queue.buffering.max.messages": 0})
    topic, started = deployment.name("fixes"), time.perf_counter()
    for fix in fixes.iter_rows(named=True):
        producer.produce(topic, orjson.dumps(fix), fix["user"])
    producer.flush()
    return len(fixes) / (time.perf_counter() - started)


def _publishing_s(deployment: Deployment) -> float:
    """From the first record to the closing flush. Before that, the command starts, and reads and sorts its input."""
    partitions = [TopicPartition(deployment.name("fixes"), number) for number in range(DEFAULT_PARTITIONS)]
    times_ms = []
    for which in OffsetSpec.for_timestamp(0), OffsetSpec.max_timestamp():
        futures = deployment.admin.list_offsets(dict.fromkeys(partitions, which)).values()
        times_ms += [future.result().timestamp for future in futures if future.result().timestamp > 0]
    return (max(times_ms) - min(times_ms)) / 1000


async def _consuming_s(settings: Settings) -> float:
    """From now until no input is left. Ranking goes on for longer, and is not waited for."""
    started, ranking = time.perf_counter(), asyncio.Event()
    waiting = asyncio.create_task(caught_up(settings, lambda what: ranking.set() if what == "the lists" else None))
    await asyncio.wait([waiting, asyncio.create_task(ranking.wait())], return_when=asyncio.FIRST_COMPLETED)
    if waiting.done():
        waiting.result()
    return time.perf_counter() - started


if __name__ == "__main__":
    harness.main(history, crowd)
