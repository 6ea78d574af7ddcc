"""What the worker's benchmark runs on: topics of simulated fixes, and the contenders as processes."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.harness import GEOKIN
from deploy.kafka.jars import class_path
from geokin.kafka.publisher import Keyed, Publisher
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import DEFAULT_PARTITIONS, ensure_topics
from geokin.settings import Settings
from geokin_models.pois.index import Pois
from geokin_models.semantic.model import fit_model
from geokin_models.simulation.world import World
from geokin_schemas.outputs import Topic

PEERS = Path(__file__).with_name("peers")
PARTITIONS = range(DEFAULT_PARTITIONS)


def fixes_of(world: World, users: int | None = None) -> pl.DataFrame:
    """In time order, with positions as precise as phones give them.

    With `users`, that many hours of the world's people each become a user, and all run side by side.
    """
    fixes = world.fixes.with_columns(pl.col("time").cast(pl.Int64), pl.col("lat", "lon").round(7))
    if users:
        hour = (pl.col("time") - pl.col("time").min()) // 3600
        fixes = fixes.with_columns(user=pl.format("{}-{}", "user", hour), time=pl.col("time") - 3600 * hour)
        fixes = fixes.filter(pl.col("user").rle_id() < users)
    return fixes.sort("time", maintain_order=True)


def save_model(world: World, folder: Path) -> None:
    stays = world.stays
    model = fit_model(Pois.from_frame(world.pois), stays["lat"], stays["lon"], Settings.of().model, stays["user"])
    model.save(folder / "model")


def records_of(fixes: pl.DataFrame, rows: int = 200_000) -> Iterator[list[Keyed]]:
    """One JSON record per row."""
    for part in fixes.iter_slices(rows):
        values = part.select(pl.struct(pl.all()).struct.json_encode().cast(pl.Binary)).to_series()
        yield list(zip(part["user"].to_list(), values.to_list(), strict=True))


def new_topics(broker: str, records: Iterable[list[Keyed]] = ()) -> KafkaSettings:
    """A deployment's topics under a new prefix, with these records on its fixes topic."""
    kafka = KafkaSettings(broker=broker, prefix=f"b{uuid.uuid4().hex[:8]}")
    asyncio.run(ensure_topics(kafka))
    publish(kafka, records)
    return kafka


def publish(kafka: KafkaSettings, records: Iterable[list[Keyed]]) -> None:
    async def send() -> None:
        async with Publisher(kafka, len(PARTITIONS)) as publisher:
            for part in records:
                await publisher.send(Topic.FIXES, part)

    asyncio.run(send())


def create_topic(broker: str, name: str, **config: str) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    admin.create_topics([NewTopic(name, len(PARTITIONS), config=config)])[name].result()


class Contender:
    """A process that reads the fixes topic of `kafka` as `group`."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path, kafka: KafkaSettings, group: str) -> None:
        self.process, self.log, self.group = process, log, group
        self._consumer = Consumer(
            {"bootstrap.servers": kafka.broker, "group.id": group, "isolation.level": "read_uncommitted"}
        )
        self.watch(f"{kafka.prefix}.fixes")

    def close(self) -> None:
        self._consumer.close()

    def watch(self, topic: str) -> None:
        self._logs = [TopicPartition(topic, number) for number in PARTITIONS]

    def _require_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args!r} ended:\n{self.log.read_text()[-3000:]}")

    def committed(self) -> int:
        self._require_alive()
        return sum(max(0, log.offset) for log in self._consumer.committed(self._logs, 60))

    def total(self) -> int:
        return sum(self._consumer.get_watermark_offsets(log, 60)[1] for log in self._logs)

    def rate(self, limit_s: float = 600) -> float:
        """Records per second through a backlog: the slope of the group's offsets, without start-up and warm-up."""
        total, samples = self.total(), [(time.perf_counter(), 0)]
        while samples[-1][1] < total and (len(samples) < 2 or samples[-1][0] - samples[1][0] < limit_s):
            time.sleep(0.1)
            if (done := self.committed()) > samples[-1][1]:
                samples.append((time.perf_counter(), done))
        at_s, done = np.array(samples[1:]).T
        steady = (done >= 0.15 * done[-1]) & (done < done[-1])
        if steady.sum() < 2 or np.ptp(at_s[steady]) < 1:  # too short a run to tell warm-up from work
            return float(done[-1] / (at_s[-1] - at_s[0] + 1))  # everybody commits once a second
        return float(np.polyfit(at_s[steady] - at_s[0], done[steady], 1)[0])

    def catch_up(self) -> None:
        total = self.total()
        while self.committed() < total:
            time.sleep(0.1)

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status")
        if status.exists():
            return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
        return float(psutil.Process(self.process.pid).memory_info().rss / 2**20)

    def logged(self, event: str, times: int = 1) -> float:
        """When a geokin worker logged the event for that time. Waits for it."""
        while len(lines := [line for line in self.log.read_text().split("\n") if f'"{event}"' in line]) < times:
            self._require_alive()
            time.sleep(0.1)
        return datetime.fromisoformat(json.loads(lines[times - 1])["time"]).timestamp()


@contextmanager
def running(name: str, kafka: KafkaSettings, folder: Path, *options: str) -> Iterator[Contender]:
    """`geokin` takes the model in `folder`, and default settings. A peer writes under a prefix of its own."""
    group = kafka.prefix if name == "geokin" else f"{kafka.prefix}-{name}"
    command: list[str | Path] = [sys.executable, PEERS / f"{name}.py", "worker", "--without-web"]
    if name == "geokin":
        command = [*GEOKIN, "worker", "--broker", kafka.broker, "--prefix", group, "--model", folder / "model"]
        command += options
    else:
        create_topic(kafka.broker, f"{group}.stays")
    if name == "streams":
        command = ["java", "-Xmx6g", "-cp", class_path(PEERS / "pom.xml"), PEERS / "Stays.java"]
    if name == "loop":
        create_topic(kafka.broker, f"{group}-detectors-changelog", **{"cleanup.policy": "compact"})
    environment = os.environ | {"BROKER": kafka.broker, "PREFIX": group, "SOURCE": f"{kafka.prefix}.fixes"}
    log = folder / f"{name}-{uuid.uuid4().hex[:8]}.log"
    with log.open("wb") as file, subprocess.Popen(command, env=environment, stdout=file, stderr=file) as process:
        try:
            with closing(Contender(process, log, kafka, group)) as contender:
                yield contender
        finally:
            process.kill()
