"""A partition's memory: how it is read back from Kafka, and what of it each transaction stores."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError

from geokin.kafka.progress import Progress, read_last
from geokin.kafka.reader import Reader
from geokin.kafka.topics import Internal, topic_name
from geokin.kafka.worker.erasure import standing_orders
from geokin.kafka.worker.intake import Intake
from geokin.kafka.worker.outbox import Outbox
from geokin.kafka.worker.sources import Source
from geokin.settings import Settings
from geokin.stages.partition import Stages
from geokin_models.semantic.model import Model
from geokin_models.tagger.tagger import Tagger
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Topic

log = logging.getLogger(__name__)

# Storing the detectors is worth it once a new owner would have to re-read this much, and this many times their size.
MIN_REREAD_BYTES = 16 << 20
REREAD_PER_STORED_BYTE = 3
TURN_S = 0.1


@dataclass
class Setup:
    """What the partitions of a worker share."""

    settings: Settings
    model: Model | None
    tagger: Tagger
    partitions: int
    sources: list[Source]
    reader: Reader
    storing: set[int] = field(default_factory=set)  # partitions whose detectors are on their way to Kafka
    committing_bytes: int = 0


class State:
    """Each Faust table holds one entry per open partition: that partition's part of the table."""

    def __init__(self, setup: Setup, number: int, tables: Mapping[str, Any]) -> None:
        self.stages = Stages(setup.settings, setup.model, setup.tagger)
        self.progress, self.outbox = Progress(), Outbox(setup.settings.kafka, number)
        self.unstored_bytes = 0  # of fixes read since the detectors were stored
        self._setup, self._number, self._tables = setup, number, tables
        self._fixes = self.log_of(Topic.FIXES)
        self._stored_at, self._stored_bytes, self._must_store = time.monotonic(), 0, False

    def log_of(self, topic: str) -> TopicPartition:
        return TopicPartition(topic_name(self._setup.settings.kafka, topic), self._number)

    async def restore(self, group_offset: Callable[[TopicPartition], Awaitable[int | None]]) -> None:
        """Call it once the former owner is fenced."""
        reader = self._setup.reader
        if stored := await read_last(reader, self.log_of(Internal.PROGRESS), Progress):
            self.progress = msgspec.structs.replace(stored, ranked=[])
        elif await group_offset(self._fixes) is not None:
            raise self._lost(Internal.PROGRESS)
        self.progress.sources = [source.topic for source in self._setup.sources]
        started = self.progress.topic_ids.keys() >= set(self.progress.sources)
        await self._check_topics()
        tables = self.stages.tables
        tables[Internal.DETECTORS].restore(await reader.latest(self.log_of(Internal.DETECTORS)))
        async for chunk in reader.read(self.log_of(Internal.HISTORIES)):  # whole, it would be twice their size
            tables[Internal.HISTORIES].restore({k: v for k, v in zip(chunk.keys, chunk.values, strict=True) if k and v})
        for name, table in tables.items():
            self._tables[name].data[self._number] = table
        await self._reread()
        if not started and self._setup.settings.worker.rebuild_from:
            await self._inherit_erasures()

    def cut_offs_s(self) -> dict[str, float]:
        """Of all the partition's forgotten users."""
        return dict(self._tables[Internal.HISTORIES].data[self._number].forgotten_s)

    def drop(self) -> None:
        self._setup.storing.discard(self._number)
        for table in self._tables.values():
            table.data.pop(self._number, None)

    def store_detectors_next(self) -> None:
        """For when a re-read of the log would not bring them to where they are, or they hold what must go."""
        self._must_store = True

    def checkpoint_in_s(self) -> float:
        """When the detectors should be stored."""
        if self._must_store:
            return 0
        if self.progress.checkpoint == self.progress.position(self._fixes):
            return math.inf
        if self._setup.storing:  # one at a time, or a copy of all of them would be in memory at once
            return TURN_S
        if self.unstored_bytes > max(MIN_REREAD_BYTES, REREAD_PER_STORED_BYTE * self._stored_bytes):
            return 0
        return max(0, self._stored_at + self._setup.settings.worker.checkpoint_s - time.monotonic())

    def take(self) -> Outbox:
        """All that the next transaction holds: outputs, changed state and the positions that led to them."""
        outbox, self.outbox = self.outbox, Outbox(self._setup.settings.kafka, self._number)
        if self.checkpoint_in_s() == 0:
            self._setup.storing.add(self._number)
            size = outbox.size
            outbox.put(Internal.DETECTORS, self._tables[Internal.DETECTORS].data[self._number].take_changes())
            self.progress.checkpoint, self._must_store = self.progress.position(self._fixes), False
            self._stored_at, self._stored_bytes, self.unstored_bytes = time.monotonic(), outbox.size - size, 0
        outbox.histories = self._tables[Internal.HISTORIES].data[self._number].take_changes()
        outbox.put(Internal.PROGRESS, [(b"progress", msgspec.json.encode(self.progress))])
        outbox.fixes = +self.stages.counts
        self.stages.counts.clear()
        return outbox

    def committed(self) -> None:
        self._setup.storing.discard(self._number)

    async def _check_topics(self) -> None:
        """Offsets and state mean nothing in a topic that has only the same name."""
        tables = {self.log_of(name).topic: name for name in self._tables}
        sources = {source.topic: source for source in self._setup.sources}
        for name, topic in (await self._setup.reader.describe([*tables, *sources], max_age_s=0)).items():
            if not topic.partitions:
                raise UnknownTopicOrPartitionError(f"topic {name} has been deleted")
            known = self.progress.topic_ids.get(name)
            if known is None and name in sources:
                for number in range(self._number, topic.partitions, self._setup.partitions):
                    source = TopicPartition(name, number)
                    self.progress.advance(source, await self._setup.reader.offset(source, sources[name].start_ms))
            elif known not in (None, topic.id):
                if name in tables:
                    raise self._lost(tables[name])
                log.error("an input topic was recreated; reading it from its start", extra=self._about(name))
                self.progress.positions.pop(name, None)
                if name == self._fixes.topic:
                    self._restart_checkpoint()
            self.progress.topic_ids[name] = topic.id
            if known is None and name == self._fixes.topic:
                self._restart_checkpoint()

    def _restart_checkpoint(self) -> None:
        self.progress.checkpoint = self.progress.position(self._fixes)

    async def _reread(self) -> None:
        """Brings the detectors from their checkpoint up to the committed position. Its outputs are out already."""
        end = self.progress.position(self._fixes)
        async for chunk in self._setup.reader.follow(self._fixes, self.progress.checkpoint, end):
            if chunk.jump:
                log.error("fixes that open stays rest on have been deleted", extra=self._about(self._fixes.topic))
                self.store_detectors_next()
            if chunk.jump < 0:
                break
            unsent = Outbox(self._setup.settings.kafka, self._number)
            Intake(self.stages, unsent, self._fixes, chunk, self._setup.partitions, foreign=False).fixes(muted=True)
            self.unstored_bytes += chunk.size
            await asyncio.sleep(0)

    async def _inherit_erasures(self) -> None:
        """Before any input, so that a rebuild never shows what the old deployment has erased or hidden."""
        setup = self._setup
        old = msgspec.structs.replace(setup.settings.kafka, prefix=setup.settings.worker.rebuild_from)
        histories = topic_name(old, Internal.HISTORIES)
        for order in await standing_orders(setup.reader, histories, self._number, setup.partitions):
            self.outbox.add(self.stages.control(order))
            self.progress.erasing |= order.control == "forget"
        self.store_detectors_next()

    def _about(self, topic: str) -> dict[str, object]:
        return {"topic": topic, "partition": self._number}

    def _lost(self, topic: str) -> GeokinError:
        return GeokinError(
            f"topic {self.log_of(topic).topic} has lost the state that it held, so going on would repeat or "
            "contradict earlier output. Rebuild with a new --prefix and "
            f"--set worker.rebuild_from={self._setup.settings.kafka.prefix}"
        )
