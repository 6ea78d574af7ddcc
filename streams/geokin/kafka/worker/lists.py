"""Follows everybody's histories, and drives the ranker for the users of the open partitions."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import msgspec
from aiokafka import TopicPartition

from geokin.kafka.partitioning import partition_of
from geokin.kafka.topics import Internal, topic_name
from geokin.kafka.worker import metrics
from geokin.kafka.worker.health import Health
from geokin.kafka.worker.outbox import Outbox
from geokin.kafka.worker.partition import Partition
from geokin.kafka.worker.state import Setup
from geokin.ranking.ranker import Ranker
from geokin_schemas.errors import GeokinError
from geokin_schemas.history import decode_history
from geokin_schemas.outputs import Output, Recommendations, SimilarUsers, Topic

LISTS = {Topic.SIMILAR_USERS: SimilarUsers, Topic.RECOMMENDATIONS: Recommendations}

SLICE_S = 0.05
APPLY_USERS = 2000
UNAPPLIED_BYTES = 8 << 20  # past this, the ranker packs histories away even while it waits for its turn
IDLE_S = 0.02
BACKLOG_PAUSE_S = 60.0  # the longest that a backlog of input keeps the ranker waiting for a turn
BACKLOG_TURN_S = 3.0
STUCK_S = 1800.0

Changes = dict[bytes | None, bytes | None]
LastLists = dict[Topic, dict[bytes, bytes]]


class Lists:
    def __init__(self, setup: Setup, health: Health) -> None:
        self._setup, self._health = setup, health
        self._ranking = _Ranking(setup)
        self._histories = topic_name(setup.settings.kafka, Internal.HISTORIES)
        self._changes: list[Changes] = [{} for _ in range(setup.partitions)]  # by partition, not yet applied
        self._unapplied_bytes = 0
        self._applying = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "ranker")
        self._read = [0] * setup.partitions
        self._attached: dict[int, Partition] = {}
        self._adopted: dict[int, Partition] = {}
        self._wake = asyncio.Event()
        self._unsettled_since: float | None = None
        metrics.RANKING_LAG.set_function(lambda: time.monotonic() - (self._unsettled_since or time.monotonic()))

    def attach(self, partition: Partition) -> None:
        self._attached[partition.number] = partition
        self._changed()

    def detach(self, partition: Partition) -> None:
        if self._attached.get(partition.number) is partition:
            del self._attached[partition.number]
            self._changed()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for number in range(self._setup.partitions):
                group.create_task(self._follow(number))
            try:
                await self._rank()
            finally:
                self._thread.shutdown(wait=False)

    def _changed(self) -> None:
        self._unsettled_since = self._unsettled_since or time.monotonic()
        self._wake.set()

    async def _follow(self, number: int) -> None:
        async for chunk in self._setup.reader.follow(TopicPartition(self._histories, number), 0):
            self._changes[number].update(zip(chunk.keys, chunk.values, strict=True))
            self._read[number] = chunk.next_offset
            self._unapplied_bytes += chunk.size
            del chunk
            self._changed()
            async with self._applying:  # the other partitions wait too
                if self._unapplied_bytes > UNAPPLIED_BYTES:
                    await asyncio.wrap_future(self._thread.submit(self._ranking.apply, self._take_changes()))

    def _take_changes(self) -> list[Changes]:
        """Hand them to the thread with no `await` in between, so that it gets them in order."""
        changes, self._changes, self._unapplied_bytes = self._changes, [{} for _ in self._changes], 0
        return changes

    async def _rank(self) -> None:
        turn_ends = 0.0
        for number in range(self._setup.partitions):  # lists from half of the histories would be wrong
            await self._await_histories(number, committed=True)
        while True:
            await self._wake.wait()
            if time.monotonic() > turn_ends and await self._give_way():
                turn_ends = time.monotonic() + BACKLOG_TURN_S
            # 1. Take over one newly opened partition, from the lists that it last committed.
            new = next((p for p in self._attached.values() if self._adopted.get(p.number) is not p), None)
            last = new and await self._last_lists(new)
            self._wake.clear()
            self._adopted = {n: p for n, p in self._attached.items() if p is new or self._adopted.get(n) is p}
            # 2. Apply what has changed, and rank for a moment.
            changes, read = self._take_changes(), list(self._read)
            complete = len(self._adopted) == len(self._attached)
            adopting = (new.number, last) if new and last and self._adopted.get(new.number) is new else None
            with self._health.watch("the ranker", STUCK_S), metrics.STAGE_SECONDS.labels("ranking").time():
                step = self._thread.submit(self._ranking.step, changes, set(self._adopted), adopting, complete)
                made, settled = await asyncio.wrap_future(step)
            # 3. Lists go out with their partition's next transaction. If that fails, it is adopted anew.
            for number, partition in self._adopted.items():
                partition.add_lists(made.get(number), read if settled else None)
            for partition in self._adopted.values():
                await partition.room()
            if not settled:
                self._wake.set()
                await asyncio.sleep(0 if made or not complete else IDLE_S)
            elif not self._wake.is_set():
                self._unsettled_since = None

    async def _give_way(self) -> bool:
        """Lists made during a backlog are soon out of date. Returns whether one has kept us waiting too long."""
        until = time.monotonic() + BACKLOG_PAUSE_S
        while any(partition.backlog for partition in self._attached.values()):
            if time.monotonic() > until:
                return True
            await asyncio.sleep(0.1)
        return False

    async def _await_histories(self, number: int, committed: bool = False) -> None:
        end = await self._setup.reader.offset(TopicPartition(self._histories, number), committed=committed)
        while self._read[number] < end:
            await asyncio.sleep(IDLE_S)

    async def _last_lists(self, partition: Partition) -> LastLists:
        await self._await_histories(partition.number, committed=True)
        return {topic: await self._setup.reader.latest(partition.state.log_of(topic)) for topic in LISTS}


class _Ranking:
    """The ranker's side, which only its thread touches."""

    def __init__(self, setup: Setup) -> None:
        self._kafka, self._partitions = setup.settings.kafka, setup.partitions
        self._homes: dict[str, int] = {}
        self._owned: set[int] = set()
        self._ranker = Ranker(setup.settings, setup.model, lambda user: self._home(user) in self._owned)

    def step(
        self, changes: list[Changes], owned: set[int], adopting: tuple[int, LastLists] | None, drain: bool
    ) -> tuple[dict[int, Outbox], bool]:
        """The changed lists by partition, and whether they have settled."""
        new = {adopting[0]} if adopting else set()
        if released := self._owned - (owned - new):
            self._owned -= released
            self._ranker.release(self._users_of(released))
        self.apply(changes)
        if adopting:
            number, last = adopting
            self._owned.add(number)
            users = {*self._users_of(new), *(key.decode() for values in last.values() for key in values)}
            self._ranker.adopt(sorted(users), self._outputs(last))
        if not drain:
            return {}, False
        groups = defaultdict(list)
        for output in self._ranker.drain(SLICE_S):
            groups[self._home(output.user or "")].append(output)
        made = {number: Outbox(self._kafka, number) for number in groups}
        for number, outputs in groups.items():
            made[number].add(outputs)
        return made, self._ranker.settled

    def apply(self, changes: list[Changes]) -> None:
        for number, changed in enumerate(changes):
            while keys := list(islice(reversed(changed), APPLY_USERS)):
                stored = {(key or b"").decode(): changed.pop(key) for key in keys}
                self._homes.update(dict.fromkeys(stored, number))
                self._ranker.apply({user: decode_history(value) if value else None for user, value in stored.items()})

    def _home(self, user: str) -> int:
        return self._homes[user] if user in self._homes else partition_of(user, self._partitions)

    def _users_of(self, numbers: set[int]) -> list[str]:
        return [user for user, home in self._homes.items() if home in numbers]

    def _outputs(self, last: LastLists) -> Iterator[Output]:
        for topic, values in last.items():
            decode = msgspec.json.Decoder(LISTS[topic]).decode
            for key, value in values.items():
                try:
                    yield Output(topic, key.decode(), key.decode(), decode(value))
                except msgspec.DecodeError as error:
                    name = topic_name(self._kafka, topic)
                    raise GeokinError(f"topic {name} holds a list that geokin cannot read: {error}") from None
