"""The Faust app: an agent for each input topic, and a table for each kind of state."""

import asyncio
from collections.abc import AsyncIterable

from geokin.kafka.topics import INPUTS, topic_name
from geokin.kafka.worker.driver import FAUST_LOG, Driver
from geokin.kafka.worker.health import Health
from geokin.kafka.worker.partition import Delivery
from geokin.settings import Settings
from geokin.stages.settings import TABLES
from geokin_schemas.outputs import Topic

STUCK_S = 120.0


async def find_stays(deliveries: AsyncIterable[Delivery]) -> None:
    async for delivery in deliveries:
        with delivery.intake() as intake:
            intake.fixes()


async def record_visits(deliveries: AsyncIterable[Delivery]) -> None:
    async for delivery in deliveries:
        with delivery.intake() as intake:
            intake.visits()


async def tag_posts(deliveries: AsyncIterable[Delivery]) -> None:
    async for delivery in deliveries:
        with delivery.intake() as intake:
            intake.posts()


AGENTS = {Topic.FIXES: find_stays, Topic.VISITS: record_visits, Topic.POSTS: tag_posts}


class App(Driver):
    logger = FAUST_LOG

    def __init__(self, settings: Settings, health: Health) -> None:
        super().__init__(settings)
        self._health, self._turn = health, asyncio.Lock()
        self._topics = {kind: self.topic(topic_name(settings.kafka, kind), acks=False) for kind in INPUTS}
        for kind, function in AGENTS.items():
            self.agent(self._topics[kind])(function)
        for name in TABLES:
            self.Table(name, changelog_topic=self.topic(topic_name(settings.kafka, name)))

    async def deliver(self, delivery: Delivery) -> None:
        """Returns once the agent has handled it. With one at a time, commits get their turns between chunks."""
        kind = delivery.source.kind
        async with self._turn:
            await delivery.partition.let_commits_pass()
            with self._health.watch(f"the agent of {kind}", STUCK_S):
                await self.put(self._topics[kind], delivery)
                await delivery.handled
