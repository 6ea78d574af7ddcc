import asyncio

from aiokafka import TopicPartition
from confluent_kafka import Producer

from geokin.kafka import reader
from tests.streams.kafka.deployment import DEADLINE_S


async def test_an_open_transaction_that_holds_reading_up_is_named(deployment, monkeypatch, caplog):
    monkeypatch.setattr(reader, "HELD_UP_S", 0.1)
    deployment.create("held", 1)
    producer = Producer(deployment.client_config | {"transactional.id": deployment.name("client")})
    producer.init_transactions(DEADLINE_S)
    producer.begin_transaction()
    producer.produce(deployment.name("held"), b"value", b"key")
    producer.flush(DEADLINE_S)
    async with reader.Reader(deployment.kafka) as source, asyncio.timeout(DEADLINE_S):
        reading = asyncio.create_task(source.latest(TopicPartition(deployment.name("held"), 0)))
        while not (warnings := [record for record in caplog.records if "open transaction" in record.msg]):
            await asyncio.sleep(0.1)
        assert (warnings[0].topic, warnings[0].offset, reading.done()) == (deployment.name("held"), 0, False)
        assert source.held_up == 1
        producer.commit_transaction(DEADLINE_S)
        assert await reading == {b"key": b"value"}
