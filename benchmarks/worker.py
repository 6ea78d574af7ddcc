"""`geokin worker`, with a model and default settings, beside the jobs in peers/ on the same topic.

The peers only find bare stay points. `usual` has 10,000 users and takes every measurement, `small` takes them on
1,000, and `large` takes the rates on 400,000. WORKER_BENCH=rates,latency,failover picks among the parts.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks import harness
from benchmarks.harness import Row
from benchmarks.worker_rig import (
    PARTITIONS,
    PEERS,
    create_topic,
    fixes_of,
    new_topics,
    publish,
    records_of,
    running,
    save_model,
)
from deploy.kafka.local import LocalKafka
from geokin.kafka.partitioning import partition_of
from geokin.kafka.progress import caught_up
from geokin.kafka.publisher import Keyed, Publisher
from geokin.kafka.reader import read_table
from geokin.kafka.settings import KafkaSettings
from geokin.settings import Settings
from geokin_models.simulation.world import simulate
from geokin_schemas.outputs import Topic

STREAMS = "Kafka Streams"
PEER_LIMIT_S = {"streams": 120, "quix_stays": 10}  # a slow peer's rate is that of its first seconds
RANKING_LIMIT_S = 600
LOAD_PER_S, TICKS_PER_S, WARM_UP_S, MEASURED_S, DRAIN_S = 50_000, 100, 5, 15, 1
GARBAGE = [b"not json", b'{"user": "cut short', None, b'{"user":"u","time":1709481600,"lat":"north","lon":1}', b"{}"]


def await_lists(kafka: KafkaSettings) -> float:
    """Seconds until the lists are up to date; infinite if that takes too long."""
    started, settings = time.perf_counter(), Settings.of(kafka={"broker": kafka.broker, "prefix": kafka.prefix})
    with suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(caught_up(settings), RANKING_LIMIT_S))
        return time.perf_counter() - started
    return float("inf")


def rates(broker: str, folder: Path, fixes: pl.DataFrame, variants: bool) -> Iterator[Row]:
    about = f"{len(fixes):,} fixes of {fixes['user'].n_unique():,} users"
    kafka, peers = new_topics(broker, records_of(fixes)), {}
    for name, limit_s in PEER_LIMIT_S.items():
        with running(name, kafka, folder) as peer:
            peers[name] = peer.rate(limit_s), peer.peak_mb()
    with running("geokin", kafka, folder) as worker:
        rate, input_mb = worker.rate(), worker.peak_mb()
        ranking_s, peak_mb = await_lists(kafka), worker.peak_mb()
    (streams, streams_mb), (quix, quix_mb) = peers.values()
    yield Row(f"{STREAMS}, one fix per record", "Kafka", about, streams, "fixes/s", streams_mb)
    yield Row("Quix Streams, one fix per record", "Kafka", about, quix, "fixes/s", quix_mb)
    yield Row("Worker, one fix per record", "Kafka", about, rate, "fixes/s", input_mb, STREAMS, rate / streams)
    yield Row("Worker, lists catch up after that", "Kafka", about, ranking_s, "s", peak_mb)
    yield Row("Worker, peak memory with lists", "Kafka", about, peak_mb, "MB", peak_mb, STREAMS, streams_mb / peak_mb)
    if not variants:
        return
    clean, single = ("its clean rate", rate), (f"{STREAMS}, one per record", streams)
    for feature, records, per_record, (against, base) in [
        ("100 fixes per record", *hundreds(fixes), single),
        ("half of the records garbage", map(with_garbage, records_of(fixes.head(len(fixes) // 5))), 1, clean),
    ]:
        with running("geokin", new_topics(broker, records), folder) as worker:
            rate, unit = worker.rate() * per_record, "fixes/s" if per_record > 1 else "records/s"
            yield Row(f"Worker, {feature}", "Kafka", about, rate, unit, worker.peak_mb(), against, rate / base)
    for feature, mapped in ("partitioned by librdkafka", False), ("from a foreign topic, mapped", True):
        rate, peak_mb = forwarded(broker, folder, fixes, mapped)
        yield Row(f"Worker, {feature}", "Kafka", about, rate, "fixes/s", peak_mb, STREAMS, rate / streams)


def forwarded(broker: str, folder: Path, fixes: pl.DataFrame, mapped: bool) -> tuple[float, float]:
    """Fixes a second, from the worker's assignment until it has read what it forwarded, and its peak memory."""
    kafka, producer = new_topics(broker), Producer({"bootstrap.servers": broker, "linger.ms": 50})
    topic, options = f"{kafka.prefix}.fixes", []
    if mapped:
        create_topic(broker, topic := f"{kafka.prefix}-theirs")
        fixes = fixes.select("user", ts=pl.col("time") * 1000, at=pl.struct("lat", "lon"), accuracy="accuracy")
        fields = 'fixes_fields={time = "ts", lat = "at.lat", lon = "at.lon"}'
        options = [f"--set=worker.{option}" for option in (f"fixes_source={topic}", "source_time_unit=ms", fields)]
    for part in records_of(fixes, 90_000):
        for user, value in part:
            producer.produce(topic, value, user)
        producer.flush()
    with running("geokin", kafka, folder, *options) as worker:
        started = worker.logged("assigned")
        for read in topic, f"{kafka.prefix}.fixes":
            worker.watch(read)
            worker.catch_up()
        return len(fixes) / (time.time() - started), worker.peak_mb()


def hundreds(fixes: pl.DataFrame) -> tuple[Iterator[list[Keyed]], float]:
    """The fixes for three days running, so that the run is long enough to time, and the mean fixes in a record."""
    span_s = fixes["time"].max() - fixes["time"].min() + 60  # type: ignore[operator]
    batch = (pl.int_range(pl.len()).over("user") // 100).alias("batch")
    days = [fixes.with_columns(batch, time=pl.col("time") + day * span_s) for day in range(3)]
    batches = pl.concat(day.group_by("user", "batch", maintain_order=True).all().drop("batch") for day in days)
    return records_of(batches, 5000), 3 * len(fixes) / len(batches)


def with_garbage(records: list[Keyed]) -> list[Keyed]:
    return [each for i, record in enumerate(records) for each in (record, (record[0], GARBAGE[i % len(GARBAGE)]))]


def latency(broker: str, folder: Path, fixes: pl.DataFrame) -> Iterator[Row]:
    """Ten times a second, a new user and a companion send a whole stay and a departure among the others' fixes."""
    per_tick, ticks = LOAD_PER_S // TICKS_PER_S, (WARM_UP_S + MEASURED_S + DRAIN_S) * TICKS_PER_S
    load = [record for part in records_of(fixes.head(per_tick * ticks)) for record in part]
    schedule = [load[tick * per_tick : (tick + 1) * per_tick] for tick in range(ticks)]
    probes = {tick: f"probe{tick}" for tick in range(WARM_UP_S * TICKS_PER_S, ticks - DRAIN_S * TICKS_PER_S, 10)}
    for tick, user in probes.items():
        fix = json.loads(load[tick][1] or b"")
        moves = [{"time": fix["time"] + 600 * i, "lat": fix["lat"] + 0.02 * max(0, i - 5)} for i in range(16)]
        for name in f"companion{tick}", user:
            schedule[tick] += [(name, json.dumps(fix | move | {"user": name}).encode()) for move in moves]

    delays_ms = {}
    for name, topics in ("loop", [Topic.STAYS]), ("geokin", [Topic.STAYS, Topic.SIMILAR_USERS]):
        kafka = new_topics(broker, records_of(fixes.head(1000).with_columns(user=pl.col("user") + "-first")))
        with running(name, kafka, folder) as contender:
            contender.catch_up()
            sent_at, seen_at = drive(kafka, schedule, [f"{contender.group}.{topic}" for topic in topics])
        for topic in topics:
            seen = [seen_at.get((f"{contender.group}.{topic}", user), np.inf) for user in probes.values()]
            delays_ms[name, topic] = 1000 * (np.array(seen) - sent_at[list(probes)])
    for percent in 50, 99:
        loop, stay, lists = (float(np.percentile(ms, percent, method="nearest")) for ms in delays_ms.values())
        about = f"{len(load) * TICKS_PER_S // ticks:,} fixes/s, percentile {percent} of {len(probes)} probes"
        yield Row("loop.py, fix to stay", "Kafka", about, loop, "ms")
        yield Row("Worker, fix to stay", "Kafka", about, stay, "ms", None, "loop.py", loop / stay)
        yield Row("Worker, fix to list", "Kafka", about, lists, "ms")


def drive(
    kafka: KafkaSettings, schedule: list[list[Keyed]], topics: list[str]
) -> tuple[np.ndarray, dict[tuple[str, str], float]]:
    """When each tick was due, and when each probe first showed in each topic, committed."""
    consumer = Consumer({"bootstrap.servers": kafka.broker, "group.id": "watcher", "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, number, OFFSET_END) for topic in topics for number in PARTITIONS])
    seen_at: dict[tuple[str, str], float] = {}
    done = threading.Event()

    def watch() -> None:
        while not done.is_set():
            for message in consumer.consume(1000, 0.002):
                if (message.key() or b"").startswith(b"probe"):
                    seen_at.setdefault((message.topic(), message.key().decode().split("@")[0]), time.perf_counter())

    async def send() -> np.ndarray:
        due_at = time.perf_counter() + np.arange(len(schedule)) / TICKS_PER_S
        async with Publisher(kafka, len(PARTITIONS)) as publisher, asyncio.TaskGroup() as group:
            for at, records in zip(due_at, schedule, strict=True):
                await asyncio.sleep(at - time.perf_counter())
                group.create_task(publisher.send(Topic.FIXES, records))
        return due_at

    (watcher := threading.Thread(target=watch)).start()
    try:
        due_at = asyncio.run(send())
        if len(topics) > 1:
            await_lists(kafka)
        time.sleep(0.5)
        return due_at, seen_at
    finally:
        done.set()
        watcher.join()
        consumer.close()


def failover(broker: str, folder: Path, fixes: pl.DataFrame) -> Iterator[Row]:
    users, kafka = fixes["user"].n_unique(), new_topics(broker, records_of(fixes))
    with running("geokin", kafka, folder) as worker:
        worker.catch_up()
        worker.process.terminate()
        worker.process.wait()
    with running("geokin", kafka, folder) as survivor:
        restore_s = survivor.logged("ready") - survivor.logged("assigned")
        with running("geokin", kafka, folder) as victim:
            victim.logged("ready")
            victim.process.kill()
            killed_at = time.perf_counter()
        everywhere = {partition_of(f"late{i}", len(PARTITIONS)): f"late{i}" for i in range(200)}.values()
        publish(kafka, records_of(fixes.head(len(PARTITIONS)).with_columns(user=pl.Series(list(everywhere)))))
        survivor.catch_up()
        failover_s = time.perf_counter() - killed_at
    yield Row("Worker, from kill -9 until all partitions flow", "Kafka", f"{users:,} users", failover_s, "s")
    keys, faust_s = faust_recovery(kafka)
    about = f"{users:,} users, {keys:,} keys"
    yield Row("Faust's own recovery", "Kafka", about, users / faust_s, "users/s")
    yield Row("Worker, restore", "Kafka", about, users / restore_s, "users/s", None, "Faust's own", faust_s / restore_s)


def faust_recovery(kafka: KafkaSettings) -> tuple[int, float]:
    """Faust gets the same state in its easiest form: one plain changelog, with one record for each key."""

    async def state(table: str) -> dict[bytes, bytes]:
        return {key: value async for key, value in read_table(kafka, table)}

    group, producer = f"{kafka.prefix}-faust", Producer({"bootstrap.servers": kafka.broker})
    create_topic(kafka.broker, f"{group}-state-changelog", **{"cleanup.policy": "compact"})
    for table in "detectors", "histories":
        for number, (key, value) in enumerate(asyncio.run(state(table)).items()):
            producer.produce(f"{group}-state-changelog", value, table.encode() + key)
            if number % 10_000 == 0:
                producer.flush()
    producer.flush()
    environment = os.environ | {"BROKER": kafka.broker, "PREFIX": group, "SOURCE": f"{kafka.prefix}.posts"}
    command = [sys.executable, PEERS / "faust_recovery.py", "worker", "--without-web"]
    said = subprocess.run(command, env=environment, capture_output=True, text=True, check=True, timeout=600).stdout
    [(keys, seconds)] = re.findall(r"restored (\d+) keys in (\S+) s", said)
    return int(keys), float(seconds)


def run(size: str, data: Path | None) -> Iterator[Row]:
    """Always on simulated phones that report once a minute. Many users are made of the hours of fewer people."""
    parts = os.environ.get("WORKER_BENCH", "rates" if size == "large" else "rates,latency,failover").split(",")
    people = 1000 if size == "small" else 10_000
    world = simulate(people, 3 if size == "large" else 1, seed=7)
    with tempfile.TemporaryDirectory() as name, LocalKafka(light=False) as cluster:
        save_model(world, folder := Path(name))
        fixes = fixes_of(world, 400_000 if size == "large" else None)
        sample = fixes.filter(pl.col("user").is_in(fixes["user"].head(100).to_list()))
        with running("geokin", kafka := new_topics(cluster.address, records_of(sample)), folder):
            await_lists(kafka)  # so that compiling does not count
        if "rates" in parts:
            yield from rates(cluster.address, folder, fixes, variants=size != "large")
        if "latency" in parts:
            yield from latency(cluster.address, folder, fixes)
        if "failover" in parts:
            yield from failover(cluster.address, folder, fixes_of(world, 10 * people))


if __name__ == "__main__":
    harness.main(run)
