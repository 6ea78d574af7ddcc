"""A worker's life: wait for Kafka, check it, join the group, and stop cleanly."""

import asyncio
import ctypes
import gc
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from geokin.kafka.deployment import Agreement, Superseded
from geokin.kafka.logs import configure_logs
from geokin.kafka.reader import Reader, TopicReplaced
from geokin.kafka.topics import count_partitions, ensure_topics, topic_name
from geokin.kafka.worker.app import STUCK_S, App
from geokin.kafka.worker.health import Health, serving
from geokin.kafka.worker.lists import Lists
from geokin.kafka.worker.partitions import PASSING, Partitions, first_cause
from geokin.kafka.worker.sources import sources_of
from geokin.kafka.worker.state import Setup
from geokin.kafka.worker.warm_up import warm_up
from geokin.settings import Settings
from geokin_models.semantic.model import Model
from geokin_models.tagger.tagger import Tagger
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Topic

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_S = 1.0
LEAVE_TIMEOUT_S = 1.0
TRIM_S = 3.0


def run_worker(settings: Settings, model: Model | None) -> None:
    """Runs until SIGTERM or SIGINT, and then ends the process."""
    configure_logs(settings.worker.log_level)
    sys.setswitchinterval(0.0002)  # the ranker's thread must not keep the event loop waiting
    health, status = Health(), 1
    try:
        with serving(health, settings.worker):
            asyncio.new_event_loop().run_until_complete(_until_signal(settings, model, health))
        status = 0
    except Exception as group:
        error = first_cause(group)
        if isinstance(error, GeokinError | TopicReplaced):
            log.error("cannot go on", extra={"error": str(error)})
        else:
            log.error("crashed", exc_info=error)
    log.info("stopped")
    os._exit(status)  # neither a slice of ranking nor a client that waits for a dead broker may hold it up


async def _until_signal(settings: Settings, model: Model | None, health: Health) -> None:
    working = asyncio.create_task(_work(settings, model, health))
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, working.cancel)
    while not working.done():
        with health.watch("the event loop", STUCK_S):
            await asyncio.wait([working], timeout=1)
    with suppress(asyncio.CancelledError):
        await working


async def _work(settings: Settings, model: Model | None, health: Health) -> None:
    if model is None:
        log.info("no model: stays get no category or POI, and the semantic layers and recommendations are off")
    async with Reader(settings.kafka) as reader:
        agreement = Agreement(settings, model.id if model else None, reader)
        health.why_unready = lambda: "waiting for Kafka"
        count = await _patiently(lambda: _check_cluster(settings, agreement))
        health.why_unready = lambda: "loading"
        tagger = await asyncio.to_thread(Tagger.load, settings.tagger, model.pois if model else None)
        setup = Setup(settings, model, tagger, count, sources_of(settings), reader)
        await asyncio.to_thread(warm_up, setup)
        gc.freeze()

        app, lists = App(settings, health), Lists(setup, health)
        partitions, fixes = Partitions(setup, app, lists), topic_name(settings.kafka, Topic.FIXES)
        app.on_assigned = lambda logs, unbroken: partitions.assign({n for t, n in logs if t == fixes}, unbroken)
        health.why_unready = partitions.why_unready
        try:
            await app.start()
            jobs = [lists.run(), agreement.watch(), app.watch_membership(), _return_free_memory()]
            await asyncio.gather(partitions.failed, *jobs)
        except Superseded as error:
            log.info("superseded", extra={"why": str(error)})
        finally:
            log.info("stopping")
            await partitions.stop()
            await asyncio.wait([asyncio.create_task(app.leave())], timeout=LEAVE_TIMEOUT_S)


async def _check_cluster(settings: Settings, agreement: Agreement) -> int:
    sources = sources_of(settings)
    count = await ensure_topics(settings.kafka)
    for source in sources:
        if source.foreign:
            await count_partitions(settings.kafka, source.topic)
    await agreement.join()
    return count


async def _return_free_memory() -> None:
    """glibc keeps the room of freed fetches for good where stored state lies between them: a tenth of all memory."""
    while trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        await asyncio.sleep(TRIM_S)
        trim(0)


async def _patiently(step: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await step()
        except PASSING as error:
            log.warning("waiting for Kafka", extra={"error": str(error) or type(error).__name__})
            await asyncio.sleep(RETRY_S)
