"""The one producer that may write for a partition."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from aiokafka import AIOKafkaProducer, TopicPartition, errors

from geokin.kafka.connection import MissingRight, abandon, client_options
from geokin.kafka.publisher import BATCH_BYTES, Pair, batches_of
from geokin.kafka.settings import KafkaSettings

STEP_TIMEOUT_S = 15.0
CLOSE_TIMEOUT_S = 2.0
TRANSACTION_TIMEOUT_MS = 60_000

Writes = Mapping[TopicPartition, Iterable[Pair]]


class Writer:
    """After any error it is of no more use: close it, and learn from the log what was committed."""

    def __init__(self, kafka: KafkaSettings, name: str) -> None:
        self._kafka, self._id = kafka, f"{kafka.prefix}-{name}"
        self._producer = AIOKafkaProducer(
            **client_options(kafka) | {"request_timeout_ms": 10_000},
            transactional_id=self._id,
            transaction_timeout_ms=TRANSACTION_TIMEOUT_MS,
            max_batch_size=BATCH_BYTES,
            retry_backoff_ms=20,
        )

    async def start(self) -> None:
        """Fences every earlier writer of the same name, and settles its last transaction."""
        with self._explained():
            async with asyncio.timeout(STEP_TIMEOUT_S):
                await self._producer.start()

    async def commit(self, writes: Writes, offsets: Mapping[TopicPartition, int] | None = None) -> list[int]:
        """Commits all of it or none, and counts the records of each write. `offsets` only show the group's lag."""
        with self._explained():
            await self._producer.begin_transaction()
            # 1. Await every delivery: the commit itself would overlook a refused write.
            sends = [asyncio.create_task(self._send(target, pairs)) for target, pairs in writes.items()]
            try:
                counts = await asyncio.gather(*sends)
            finally:
                for send in sends:
                    send.cancel()
            async with asyncio.timeout(STEP_TIMEOUT_S):
                # 2. Offsets go after the deliveries; beside them, the broker has the producer back off.
                if offsets:
                    await self._producer.send_offsets_to_transaction(dict(offsets), self._kafka.prefix)
                # 3. Commit.
                await self._producer.commit_transaction()
        return counts

    async def touch(self, logs: Iterable[TopicPartition]) -> None:
        """A write that nobody sees. Kafka compacts only closed segments, and closes one only on a write."""
        with self._explained():
            await self._producer.begin_transaction()
            for target in logs:
                await self._send(target, [(b"\0", None)])
            async with asyncio.timeout(STEP_TIMEOUT_S):
                await self._producer.abort_transaction()

    async def close(self) -> None:
        await asyncio.wait([asyncio.create_task(abandon(self._producer))], timeout=CLOSE_TIMEOUT_S)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except errors.TransactionalIdAuthorizationFailed:
            raise MissingRight("Write", f"transactional id {self._id}") from None
        except errors.GroupAuthorizationFailedError:
            raise MissingRight("Read", f"group {self._kafka.prefix}") from None
        except AssertionError:  # aiokafka counts on a broker, but none is listed while the only one is fenced
            raise errors.KafkaConnectionError("the cluster lists no broker") from None

    async def _send(self, target: TopicPartition, pairs: Iterable[Pair]) -> int:
        try:
            deliveries, count = [], 0
            for batch in batches_of(self._producer, pairs):
                count += batch.record_count()
                async with asyncio.timeout(STEP_TIMEOUT_S):  # it returns once the batch before has left
                    deliveries.append(await self._producer.send_batch(batch, target.topic, partition=target.partition))
            async with asyncio.timeout(STEP_TIMEOUT_S):
                await asyncio.gather(*deliveries)
        except errors.TopicAuthorizationFailedError:
            raise MissingRight("Write", f"topic {target.topic}") from None
        return count
