"""Reads the committed records of single partitions, in chunks, from offsets that the caller keeps."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Any, Self

import msgspec
from aiokafka import TopicPartition, errors
from aiokafka.conn import AIOKafkaConnection, create_conn
from aiokafka.protocol.api import Request
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from geokin.kafka.admin import TopicInfo, describe_topics
from geokin.kafka.batches import Chunk, unpack
from geokin.kafka.connection import BrokerUnavailable, MissingRight, connect, connection_options
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import count_partitions, topic_name

log = logging.getLogger(__name__)

LATEST, EARLIEST = -1, -2
FETCH_BYTES = 2 << 20
FETCH_WAIT_MS = 2000
MIN_FETCH_INTERVAL_S = 0.02  # once caught up, so that a steady trickle still comes in batches
METADATA_AGE_S = 30.0
REQUEST_TIMEOUT_S = 10.0
MAX_BACKOFF_S = 2.0
HELD_UP_S = 120.0  # twice the time after which clients' transactions are aborted by default


class TopicReplaced(errors.KafkaError):
    """A topic was deleted and created again while it was being read."""


class Reader:
    """Use it in `async with`. Calls may overlap. Each waits out an outage, unless the reader is not `patient`."""

    def __init__(self, kafka: KafkaSettings, patient: bool = True) -> None:
        self.kafka = kafka  # with the leaders found since among its brokers, in case the given ones go down
        self._given, self._patience_s = kafka.broker, float("inf") if patient else kafka.timeout_s
        self._topics: dict[str, TopicInfo] = {}
        self._described_at = self._failed_at = float("-inf")
        self._describing = asyncio.Lock()
        self._held_up_at: dict[TopicPartition, float] = {}
        self._idle: defaultdict[tuple[str, int], list[AIOKafkaConnection]] = defaultdict(list)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for connections in self._idle.values():
            for connection in connections:
                connection.close()

    @property
    def waiting(self) -> bool:
        """Whether some call has been failing for seconds."""
        return time.monotonic() < self._failed_at + 1.5 * MAX_BACKOFF_S

    @property
    def held_up(self) -> int:
        """How many logs have been waiting for minutes behind somebody's open transaction."""
        return sum(time.monotonic() < at + REQUEST_TIMEOUT_S for at in self._held_up_at.copy().values())

    async def describe(self, names: Iterable[str], max_age_s: float = METADATA_AGE_S) -> dict[str, TopicInfo]:
        names, oldest = list(names), time.monotonic() - max_age_s
        if self._described_at < oldest or not all(name in self._topics for name in names):
            async with self._describing:
                if self._described_at < oldest or not all(name in self._topics for name in names):
                    async with connect(self.kafka) as connection, asyncio.timeout(REQUEST_TIMEOUT_S):
                        self._topics = await describe_topics(connection, {*names, *self._topics})
                    self._described_at = time.monotonic()
                    leaders = {leader for topic in self._topics.values() for leader in topic.leaders if leader}
                    found = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in sorted(leaders)]
                    brokers = dict.fromkeys([*self._given.split(","), *found])
                    self.kafka = msgspec.structs.replace(self.kafka, broker=",".join(brokers))
        return {name: self._topics[name] for name in names}

    async def offset(self, source: TopicPartition, time_ms: int = LATEST, committed: bool = False) -> int:
        """The first offset at or after a time. `LATEST` is the high-water mark, or the last stable offset."""
        request = OffsetRequest(-1, int(committed), [(source.topic, [(source.partition, time_ms)])])
        offset: int = (await self._ask(source, request))[3]
        return offset if offset >= 0 else await self.offset(source)

    async def count(self, topic: str) -> int:
        """The partitions of a topic, as of the last half minute."""
        await self.offset(TopicPartition(topic, 0))
        return self._topics[topic].partitions

    async def follow(
        self, source: TopicPartition, offset: int, end: int | None = None, id: str | None = None
    ) -> AsyncIterator[Chunk]:
        """Chunks from `offset` on, with no gap between them, up to `end` or for ever. `id` is the topic's."""
        free_at = time.monotonic()
        while end is None or offset < end:
            asked_at = time.monotonic()
            wanted = [(source.topic, [(source.partition, offset, FETCH_BYTES)])]
            _, code, high_water, stable, *_, fetched = answer = await self._ask(
                source, FetchRequest(FETCH_WAIT_MS, 1, FETCH_BYTES, 1, wanted)
            )
            id = id or self._topics[source.topic].id
            if self._topics[source.topic].id != id:
                raise TopicReplaced(f"topic {source.topic} was deleted and created again")
            if code:
                earliest = await self.offset(source, EARLIEST)
                yield Chunk.empty(earliest, jump=earliest - offset)
                offset = earliest
                continue
            if not stable <= offset < high_water:
                free_at = asked_at
            elif asked_at > free_at + self._patience_s:
                raise BrokerUnavailable(f"could not read {source.topic}: a writer has left a transaction open")
            elif asked_at > free_at + HELD_UP_S:
                self._held_up_at[source] = asked_at
                log.warning("an open transaction holds reading up", extra=source._asdict() | {"offset": stable})
            for chunk in unpack(fetched, answer[5] or (), offset):
                offset, chunk.behind = chunk.next_offset, max(0, stable - chunk.next_offset)
                yield chunk if end is None else chunk.before(end)
                if end is not None and offset >= end:
                    return
                del chunk
            del answer, fetched  # or every idle partition would keep its last megabytes
            if offset >= stable:
                await asyncio.sleep(asked_at + MIN_FETCH_INTERVAL_S - time.monotonic())

    async def read(self, source: TopicPartition) -> AsyncIterator[Chunk]:
        """All that was committed before the call. A transaction that is still open is waited for."""
        async for chunk in self.follow(source, 0, await self.offset(source)):
            yield chunk

    async def latest(self, source: TopicPartition) -> dict[bytes, bytes]:
        """The last value of each key that has not been deleted."""
        values: dict[Any, bytes | None] = {}
        async for chunk in self.read(source):
            values.update(zip(chunk.keys, chunk.values, strict=True))
        return {key: value for key, value in values.items() if value is not None}

    async def last(self, source: TopicPartition, committed: bool = False) -> bytes | None:
        """The value of the last record. With `committed`, a transaction that is still open is not waited for."""
        end, value, back = await self.offset(source, committed=committed), None, 8
        while True:
            async for chunk in self.follow(source, max(0, end - back), end):
                value = next(iter(chunk.values[-1:]), value)
            if value is not None or back >= end:
                return value
            back *= 16

    async def _ask(self, source: TopicPartition, request: Request[Any]) -> tuple[Any, ...]:
        """The leader's answer for one partition. The only error that it may hold is an offset out of range."""
        started, backoff_s, max_age_s = time.monotonic(), 0.05, METADATA_AGE_S
        while True:
            try:
                topic = (await self.describe([source.topic], max_age_s))[source.topic]
                if not topic.rights:
                    raise MissingRight("Read", f"topic {source.topic}")
                if source.partition >= topic.partitions:
                    raise errors.UnknownTopicOrPartitionError(source.topic)
                answer: tuple[Any, ...] = await self._send(topic.leaders[source.partition], request)
                error = errors.for_code(answer[1])
                if error is errors.TopicAuthorizationFailedError:
                    raise MissingRight("Read", f"topic {source.topic}")
                if error is errors.OffsetOutOfRangeError:
                    await self.describe([source.topic], 0)
                elif error is not errors.NoError:
                    raise error(source.topic)
                return answer
            except (errors.KafkaError, OSError, BrokerUnavailable) as error:
                if time.monotonic() - started > self._patience_s:
                    raise BrokerUnavailable(f"could not read {source.topic}: {error}") from None
                if backoff_s == MAX_BACKOFF_S:
                    log.warning("waiting for Kafka", extra={"error": str(error) or type(error).__name__})
                    self._failed_at = time.monotonic()
            await asyncio.sleep(backoff_s)
            backoff_s, max_age_s = min(2 * backoff_s, MAX_BACKOFF_S), backoff_s

    async def _send(self, leader: tuple[str, int] | None, request: Request[Any]) -> Any:
        """On a connection that nobody else is using, since a fetch holds its connection until records come."""
        if not leader:
            raise errors.LeaderNotAvailableError
        idle = self._idle[leader]
        idle[:] = [connection for connection in idle if connection.connected()]
        options = connection_options(self.kafka) | {"request_timeout_ms": REQUEST_TIMEOUT_S * 1000}
        async with asyncio.timeout(REQUEST_TIMEOUT_S):
            connection = idle.pop() if idle else await create_conn(*leader, **options)
        try:
            reply = await connection.send(request)
        except BaseException:
            connection.close()
            raise
        idle.append(connection)
        return reply.topics[0][1][0]


async def read_table(kafka: KafkaSettings, topic: str) -> AsyncIterator[tuple[bytes, bytes]]:
    """For a command: the last value of each key of a compacted topic, by its name without the prefix."""
    name = topic_name(kafka, topic)
    async with Reader(kafka, patient=False) as reader:
        for number in range(await count_partitions(kafka, name)):
            for pair in (await reader.latest(TopicPartition(name, number))).items():
                yield pair
