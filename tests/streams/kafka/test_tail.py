import json

import pytest
from confluent_kafka import Producer
from msgspec.structs import replace

from geokin.kafka.connection import BrokerUnavailable
from geokin.kafka.partitioning import partition_of
from geokin.kafka.reader import read_table
from geokin.kafka.tail import Tail, all_partitions


@pytest.fixture
def stays(deployment):
    """A transactional producer. It has committed a replaced and a deleted stay, and aborted another."""
    deployment.create("stays", 3, cleanup_policy="compact")
    producer = Producer(deployment.client_config | {"transactional.id": deployment.kafka.prefix})
    producer.init_transactions()

    def write(*records, end=producer.commit_transaction):
        producer.begin_transaction()
        for user, key, revision in records:
            value = json.dumps({"user": user, "revision": revision}) if revision else None
            producer.produce(deployment.name("stays"), value, key, partition=partition_of(user, 3))
        producer.flush()
        end()

    write(("ann", "a", 1), ("ann", "b", 1), ("bob", "c", 1))
    write(("ann", "a", 2), ("ann", "b", None))
    write(("ann", "a", 99), ("bob", "d", 99), end=producer.abort_transaction)
    return write


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


async def test_reading_to_the_end_passes_markers_and_resumes(kafka, stays):
    partitions = await all_partitions(kafka, f"{kafka.prefix}.stays")
    assert {key async for key, _ in read_table(kafka, "stays")} == {b"a", b"c"}
    async with Tail(kafka, partitions) as tail:

        async def keys():
            return [r.key async for fetched in tail.to_end() for records in fetched.values() for r in records]

        assert sorted(await keys()) == [b"a", b"a", b"b", b"b", b"c"]
        assert await keys() == []
        stays(("eve", "e", 1))
        assert await keys() == [b"e"]


async def test_an_open_transaction_is_named_and_not_taken_for_the_end(kafka, stays):
    stays(("ann", "a", 3), end=lambda: None)
    kafka = replace(kafka, timeout_s=2)
    async with Tail(kafka, await all_partitions(kafka, f"{kafka.prefix}.stays")) as tail:
        for reading in tail.to_end(), read_table(kafka, "stays"):
            with pytest.raises(BrokerUnavailable, match="transaction open"):
                [_ async for _ in reading]


def test_the_command_prints_committed_records(deployment, stays):
    ann = [{"user": "ann", "revision": revision} for revision in (1, 1, 2)]
    assert lines(deployment.run("tail", "stays", "--user", "ann").stdout) == [*ann, {"key": "b", "deleted": True}]
    latest = lines(deployment.run("tail", deployment.name("stays"), "--latest").stdout)
    assert sorted(latest, key=str) == [ann[-1], {"user": "bob", "revision": 1}]


def test_the_command_stops_at_a_dead_writers_transaction_and_says_so(deployment, stays):
    stays(("ann", "a", 3), end=lambda: None)
    result = deployment.run("tail", "stays", "--latest", "--user", "ann")
    assert lines(result.stdout) == [{"user": "ann", "revision": 2}]
    assert "still open" in result.stderr


def test_the_command_follows(deployment, stays):
    following = deployment.start("tail", "stays", "-f").wait_for("bob")
    stays(("eve", "e", 1))
    assert "99" not in following.wait_for("eve").output


def test_any_bytes_on_an_input_topic_come_out_as_one_line_of_json(deployment):
    deployment.create("fixes", 1)
    deployment.produce("fixes", [(None, b'{"a":\n1}'), (None, b"\x1b[2J\xff"), (None, None)])
    assert lines(deployment.run("tail", "fixes").stdout) == [{"a": 1}, "\x1b[2J\ufffd", {"key": None, "deleted": True}]


def test_a_missing_or_unknown_topic_is_named(deployment):
    assert f"there is no topic {deployment.name('stays')}" in deployment.run("tail", "stays", check=False).stderr
    assert "is not one of" in deployment.run("tail", "tokens", check=False).stderr
