"""Keeps the assigned partitions open, each in a task of its own, so that none holds up another."""

import asyncio
import logging
import time
from collections.abc import Set
from typing import TYPE_CHECKING

from aiokafka.errors import KafkaError

from geokin.kafka.connection import BrokerUnavailable
from geokin.kafka.topics import check_rights
from geokin.kafka.worker import metrics
from geokin.kafka.worker.lists import Lists
from geokin.kafka.worker.partition import Partition
from geokin.kafka.worker.state import Setup, State
from geokin.kafka.worker.suspects import StageFailed, Suspects

if TYPE_CHECKING:
    from geokin.kafka.worker.app import App

log = logging.getLogger(__name__)

MIN_BACKOFF_S, MAX_BACKOFF_S = 0.1, 4.0
STOP_TIMEOUT_S = 8.0  # within the ten seconds that container engines allow
PASSING = (KafkaError, BrokerUnavailable, OSError)


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


class Partitions:
    """An error that cannot pass by itself is put in `failed`."""

    def __init__(self, setup: Setup, app: "App", lists: Lists) -> None:
        self.failed: asyncio.Future[None] = asyncio.Future()
        self._setup, self._app, self._lists = setup, app, lists
        self._assigned: Set[int] | None = None
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._open: dict[int, Partition] = {}
        self._stopping = False
        metrics.PARTITIONS.labels("assigned").set_function(lambda: len(self._assigned or ()))
        metrics.PARTITIONS.labels("open").set_function(lambda: len(self._open))
        metrics.HELD_UP.set_function(lambda: setup.reader.held_up)

    def why_unready(self) -> str:
        if self._stopping:
            return "stopping"
        if self._setup.reader.waiting:
            return "waiting for Kafka"
        if self._assigned is None:
            return "joining the group"
        closed = sorted(self._assigned - self._open.copy().keys())
        return f"opening partitions {closed}" if closed else ""

    def assign(self, numbers: Set[int], unbroken: bool) -> None:
        """Partitions that stay go on through a rebalance, if this worker has been a member throughout."""
        if self._stopping:
            return
        kept = numbers & (self._assigned or set()) if unbroken else set()
        for number in (self._assigned or set()) - kept:
            self._tasks[number].cancel()
            self._open.pop(number, None)
        for number in numbers - kept:
            self._tasks[number] = asyncio.create_task(self._keep_open(number, self._tasks.get(number)))
        self._assigned = numbers
        log.info("assigned", extra={"partitions": sorted(numbers)})
        self._announce()

    async def stop(self) -> None:
        self._stopping = True
        for number, task in self._tasks.items():
            if number in self._open:
                self._open[number].stop()
            else:
                task.cancel()
        for timeout_s in (STOP_TIMEOUT_S, 0.5) if self._tasks else ():
            for task in (await asyncio.wait(self._tasks.values(), timeout=timeout_s))[1]:
                task.cancel()

    async def _keep_open(self, number: int, former: asyncio.Task[None] | None) -> None:
        if former:
            await asyncio.wait([former])
        suspects, backoff_s = Suspects(), MIN_BACKOFF_S
        while not self._stopping:
            started = time.monotonic()
            try:
                if backoff_s > MIN_BACKOFF_S:  # a right that was taken away shows as some other error
                    await check_rights(self._setup.reader.kafka)
                await self._open_and_run(number, suspects)
            except Exception as group:
                error = first_cause(group)
                if not isinstance(error, (StageFailed, *PASSING)):
                    if not self.failed.done():
                        self.failed.set_exception(error)
                    return
                if self._stopping:
                    return
                metrics.FAILURES.inc()
                if isinstance(error, StageFailed):
                    log.error("a stage failed", extra={"partition": number}, exc_info=error.__cause__)
                    continue
                about = {"partition": number, "error": str(error) or type(error).__name__}
                log.warning("a partition starts again from its last commit", extra=about)
                backoff_s = min(2 * (MIN_BACKOFF_S if time.monotonic() - started > 60 else backoff_s), MAX_BACKOFF_S)
                await asyncio.sleep(backoff_s)
                await self._app.confirm_membership()  # or a worker that was frozen would fence its successor

    async def _open_and_run(self, number: int, suspects: Suspects) -> None:
        state = State(self._setup, number, self._app.tables)
        partition = Partition(self._setup, number, state, suspects, self._app.deliver)
        try:
            await partition.open(self._app.group_offset)
            self._open[number] = partition
            self._lists.attach(partition)
            self._announce()
            await partition.run()
        finally:
            self._open.pop(number, None)
            self._lists.detach(partition)
            await partition.close()

    def _announce(self) -> None:
        if self._assigned == self._open.keys() and not self._stopping:
            log.info("ready", extra={"partitions": sorted(self._open)})
