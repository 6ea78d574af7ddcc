"""Follows the committed records of many partitions at once with aiokafka's consumer, outside any group.

`Reader` is quicker, but takes a connection and a request for each partition.
"""

import logging
import math
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from geokin.kafka.connection import BrokerUnavailable, client_options, explained
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import count_partitions

log = logging.getLogger(__name__)

Fetched = dict[TopicPartition, list[ConsumerRecord]]

# A fetch that holds only transaction markers moves the position and wakes nobody, so reads poll this often.
POLL_MS = 20


class Tail:
    """Reads from the beginning. Use it in `async with`."""

    def __init__(self, kafka: KafkaSettings, partitions: Iterable[TopicPartition]) -> None:
        self.partitions = list(partitions)
        self._kafka, self._exits = kafka, AsyncExitStack()
        self._topics = ", ".join(sorted({partition.topic for partition in self.partitions}))

    async def __aenter__(self) -> Self:
        options = client_options(self._kafka) | {"enable_auto_commit": False}
        async with AsyncExitStack() as exits:
            self._consumer = AIOKafkaConsumer(**options, isolation_level="read_committed", auto_offset_reset="earliest")
            exits.push_async_callback(self._consumer.stop)
            self._uncommitted = AIOKafkaConsumer(**options)
            exits.push_async_callback(self._uncommitted.stop)
            with explained(self._kafka, "Read", self._topics):
                await self._uncommitted.start()
                await self._consumer.start()
            self._consumer.assign(self.partitions)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def ends(self) -> dict[TopicPartition, int]:
        """The high-water marks. A transaction that has just committed can lie beyond the last stable offset."""
        with explained(self._kafka, "Read", self._topics):
            return await self._uncommitted.end_offsets(self.partitions)

    async def positions(self) -> dict[TopicPartition, int]:
        """The offsets that reading has reached."""
        with explained(self._kafka, "Read", self._topics):
            return {partition: await self._consumer.position(partition) for partition in self.partitions}

    async def poll(self, timeout_ms: int = 500) -> Fetched:
        """What has come in, as soon as anything has."""
        with explained(self._kafka, "Read", self._topics):
            return await self._consumer.getmany(timeout_ms=timeout_ms)

    async def to_end(self, open_wait_s: float = math.inf) -> AsyncIterator[Fetched]:
        """Everything that was committed before this call, and perhaps a little more. Call it again to catch up.

        Nothing can be read past an open transaction. One that is still open after `open_wait_s` counts as the end.
        """
        ends, reached, moved_at = await self.ends(), None, time.monotonic()
        while True:
            if fetched := await self.poll(POLL_MS if reached else 0):
                yield fetched
            positions = await self.positions()
            if not (short := [partition for partition, end in ends.items() if positions[partition] < end]):
                return
            if positions != reached:
                reached, moved_at = positions, time.monotonic()
            still_s = time.monotonic() - moved_at
            if still_s > open_wait_s and all(positions[p] == self._consumer.last_stable_offset(p) for p in short):
                log.warning("A transaction on %s is still open; what follows it cannot be read yet.", self._topics)
                return
            if still_s > self._kafka.timeout_s:
                raise BrokerUnavailable(
                    f"reading {self._topics} has stood still for {self._kafka.timeout_s:g} s: "
                    "a broker is down, or a writer has left a transaction open"
                )


async def all_partitions(kafka: KafkaSettings, name: str) -> list[TopicPartition]:
    """All partitions of a topic, by its full name."""
    return [TopicPartition(name, number) for number in range(await count_partitions(kafka, name))]
