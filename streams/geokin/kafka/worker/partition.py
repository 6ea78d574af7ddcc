"""One partition, from when it is opened until it is given up or anything fails."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from geokin.kafka.batches import Chunk
from geokin.kafka.reader import METADATA_AGE_S
from geokin.kafka.topics import Internal
from geokin.kafka.worker import metrics
from geokin.kafka.worker.erasure import SWEPT, keys_to_erase
from geokin.kafka.worker.intake import Intake
from geokin.kafka.worker.outbox import Outbox
from geokin.kafka.worker.sources import Source
from geokin.kafka.worker.state import Setup, State
from geokin.kafka.worker.suspects import Suspects
from geokin.kafka.writer import Writer
from geokin.stages.settings import TABLES
from geokin_schemas.inputs import Control
from geokin_schemas.outputs import Topic

log = logging.getLogger(__name__)

OUTBOX_BYTES = 4 << 20  # past this, input waits
COMMITTING_BYTES = 16 << 20  # past this in all partitions, commits get the event loop to themselves
COMMITS_FIRST_S = 1.0  # but no longer than this, in case one is stuck
PROMPT_COMMIT_S = 0.05  # between commits that hold outputs
LAZY_COMMIT_S = 0.5  # between those that only move positions
BACKLOG_COMMIT_S = 1.0
FIRST_ROLL_S, ROLL_S = 60.0, 3600.0  # when the compacted topics are touched
COMPACTED = (*SWEPT, Topic.SIMILAR_USERS, Topic.RECOMMENDATIONS, *TABLES, Internal.PROGRESS)


@dataclass
class Delivery:
    """A chunk on its way through an agent."""

    partition: "Partition"
    source: Source
    log: TopicPartition
    chunk: Chunk
    handled: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @contextmanager
    def intake(self) -> Iterator[Intake]:
        """An error in the block fails the partition, and spares the agent."""
        try:
            with self.partition.handling(self.source, self.log, self.chunk) as intake:
                yield intake
        except Exception as error:
            if not self.handled.done():
                self.handled.set_exception(error)
        else:
            if not self.handled.done():
                self.handled.set_result(None)


class Partition:
    """Input is handled while the last transaction commits, and the next one takes all that has gathered."""

    def __init__(
        self,
        setup: Setup,
        number: int,
        state: State,
        suspects: Suspects,
        deliver: Callable[[Delivery], Awaitable[None]],
    ) -> None:
        self.number, self.state = number, state
        self._setup, self._suspects, self._deliver = setup, suspects, deliver
        self._writer = Writer(setup.reader.kafka, str(number))
        self._behind: dict[TopicPartition, int] = {}
        self._offsets: dict[TopicPartition, int] = {}  # as the group has them
        self._changed, self._room, self._committed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._forgot = asyncio.Event()
        self._dirty = self._stopping = self._broken = self._closed = False
        self._committed_at = self._offsets_at = 0.0

    @property
    def backlog(self) -> bool:
        return any(self._behind.values())

    async def open(self, group_offset: Callable[[TopicPartition], Awaitable[int | None]]) -> None:
        with metrics.STAGE_SECONDS.labels("restore").time():
            await self._writer.start()  # first, so that nobody writes behind what is read back
            await self.state.restore(group_offset)
            await self._commit()

    async def run(self) -> None:
        """Returns after `stop`, and raises on any failure."""
        async with asyncio.TaskGroup() as group:
            jobs = [self._flush_quiet_users(), self._sweep(), *map(self._read_topic, self._setup.sources)]
            tasks = [group.create_task(job) for job in jobs]
            await self._commit_until_stopped()
            for task in tasks:
                task.cancel()

    def stop(self) -> None:
        """Asks for a last commit, with the detectors in it."""
        self._stopping = True
        self._changed.set()

    async def close(self) -> None:
        self._closed = True
        self._room.set()
        self.state.drop()
        for source in self._behind:
            metrics.LAG.remove(*map(str, source))
        await self._writer.close()

    async def room(self) -> None:
        while self.state.outbox.size > OUTBOX_BYTES and not self._closed:
            self._room.clear()
            await self._room.wait()

    async def let_commits_pass(self) -> None:
        """A commit takes many turns of the event loop, and would wait for a chunk of input at each."""
        until = time.monotonic() + COMMITS_FIRST_S
        while self._setup.committing_bytes > COMMITTING_BYTES and time.monotonic() < until:
            await asyncio.sleep(0.002)

    def add_lists(self, lists: Outbox | None, ranked: list[int] | None) -> None:
        """`ranked` is how far into the histories they reach, once they have settled."""
        if lists:
            self.state.outbox.absorb(lists)
            self._touch()
        if ranked and ranked != self.state.progress.ranked:
            self.state.progress.ranked = ranked
            self._touch()

    @contextmanager
    def handling(self, source: Source, log: TopicPartition, chunk: Chunk) -> Iterator[Intake]:
        """The block runs with no `await`, so a commit never sees half a chunk."""
        state, started, was_broken = self.state, time.monotonic(), self._broken
        self._broken = True
        intake = Intake(state.stages, state.outbox, log, chunk, self._setup.partitions, source.foreign)
        with self._suspects.blaming(log, chunk):
            yield intake
        if intake.forgot:
            state.progress.erasing = True
            state.store_detectors_next()
            self._forgot.set()
        state.progress.advance(log, chunk.next_offset)
        state.outbox.read[log.topic] += len(chunk)
        if source.kind == Topic.FIXES and not source.foreign:
            state.unstored_bytes += chunk.size
        metrics.STAGE_SECONDS.labels("forward" if source.foreign else source.kind).observe(time.monotonic() - started)
        self._broken = was_broken
        self._touch()

    async def _read_topic(self, source: Source) -> None:
        """Our partition N reads partitions N, N + count, ... of a topic, also those that are added later."""
        number = self.number
        async with asyncio.TaskGroup() as group:
            while True:
                count = await self._setup.reader.count(source.topic)
                while number < count:
                    group.create_task(self._read(source, TopicPartition(source.topic, number)))
                    number += self._setup.partitions
                if not source.foreign:
                    return
                await asyncio.sleep(METADATA_AGE_S)

    async def _read(self, source: Source, log: TopicPartition) -> None:
        lag, progress = metrics.LAG.labels(*log), self.state.progress
        self._behind[log] = 0
        async for fetched in self._setup.reader.follow(log, progress.position(log), id=progress.topic_ids[log.topic]):
            self._behind[log] = fetched.behind
            lag.set(fetched.behind)
            if fetched.jump:
                self._report_jump(log, fetched.jump)
            for chunk, fault in self._suspects.isolate(log, source.translate(fetched)):
                await self.room()
                if fault:
                    with self.handling(source, log, chunk) as intake:
                        intake.refuse(fault)
                    self.state.store_detectors_next()
                else:
                    await self._deliver(Delivery(self, source, log, chunk))

    def _report_jump(self, source: TopicPartition, jump: int) -> None:
        about = {"topic": source.topic, "partition": source.partition, "offsets": abs(jump)}
        if jump > 0:
            metrics.LOST.labels(source.topic).inc(jump)
            log.error("Kafka deleted input before it was read; going on from the oldest that is left", extra=about)
        else:
            log.error("an input log is shorter than what was read of it; reading it from its start", extra=about)
        self.state.store_detectors_next()

    async def _flush_quiet_users(self) -> None:
        """The clock's verdict goes through the log, so that a re-read finds it in the same place."""
        self.state.stages.quiet()
        while True:
            await asyncio.sleep(self._setup.settings.worker.quiet_s)
            if not self.backlog and (users := self.state.stages.quiet()):
                self.state.outbox.order(Control(control="flush", users=users, time=round(time.time())))
                self._touch()

    async def _sweep(self) -> None:
        """An erasure stays in the progress record until its tombstones commit, so a crash only delays it."""
        if self.state.progress.erasing:
            self._forgot.set()
        while True:
            await self._forgot.wait()
            self._forgot.clear()
            cut_offs_s, committed = self.state.cut_offs_s(), self._committed
            self._touch()
            await committed.wait()  # so that the sweep sees all that was made before the order
            for topic in SWEPT:
                keys = await keys_to_erase(self._setup.reader, self.state.log_of(topic), cut_offs_s)
                self.state.outbox.put(topic, [(key, None) for key in keys])
            self.state.progress.erasing = self._forgot.is_set()
            self._touch()

    def _touch(self) -> None:
        self._dirty = True
        self._changed.set()

    async def _commit_until_stopped(self) -> None:
        roll_at = time.monotonic() + FIRST_ROLL_S
        while not self._stopping:
            self._changed.clear()
            if time.monotonic() >= roll_at:  # or an erased user's bytes would stay for ever in a quiet topic
                await self._writer.touch(map(self.state.log_of, COMPACTED))
                roll_at = time.monotonic() + ROLL_S
            elif (wait_s := self._commit_in_s()) <= 0:
                await self._commit()
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(wait_s, roll_at - time.monotonic())):
                        await self._changed.wait()
        self.state.store_detectors_next()
        await self._commit()

    def _commit_in_s(self) -> float:
        size = self.state.outbox.size
        if size > OUTBOX_BYTES:
            return 0
        if not self._dirty:
            return self.state.checkpoint_in_s()
        interval_s = BACKLOG_COMMIT_S if self.backlog else PROMPT_COMMIT_S if size else LAZY_COMMIT_S
        return self._committed_at + interval_s - time.monotonic()

    async def _commit(self) -> None:
        if self._broken:
            await asyncio.Future()  # the task that broke it is about to fail the partition
        self._committed_at, self._dirty = time.monotonic(), False
        committed, self._committed = self._committed, asyncio.Event()
        outbox, offsets = self.state.take(), self._due_offsets()
        self._room.set()
        writes = outbox.writes()
        self._setup.committing_bytes += outbox.size
        try:
            with metrics.STAGE_SECONDS.labels("commit").time():
                counts = await self._writer.commit(writes, offsets)
        finally:
            self._setup.committing_bytes -= outbox.size
        self.state.committed()
        committed.set()
        metrics.count(outbox, zip(writes, counts, strict=True))

    def _due_offsets(self) -> dict[TopicPartition, int]:
        """The group's offsets cost two more round trips, so prompt commits mostly leave them for a later one."""
        topics, positions = self.state.progress.sources, self.state.progress.positions
        offsets = {TopicPartition(t, n): offset for t in topics for n, offset in positions.get(t, {}).items()}
        if offsets == self._offsets:
            return {}
        if self._committed_at < self._offsets_at + LAZY_COMMIT_S and not self._stopping:
            self._dirty = True
            return {}
        self._offsets, self._offsets_at = offsets, self._committed_at
        return offsets
