"""Somebody else's cluster: TLS, SASL, ACLs, and no right to create topics."""

import argparse
import json
import re
import shlex
import uuid
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from confluent_kafka.admin import AclBinding, AclBindingFilter, NewTopic
from msgspec.structs import replace

from deploy.kafka.local import PASSWORDS, LocalKafka
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import ensure_topics
from geokin_schemas.errors import GeokinError
from tests.streams.kafka.deployment import DEADLINE_S, Deployment, until
from tests.streams.kafka.oracle import write_lines

pytestmark = pytest.mark.xdist_group("secure")

FIXES = [{"user": "ann", "time": 1_700_000_000 + 60 * minute, "lat": 40.0, "lon": 116.0} for minute in range(50)]


@pytest.fixture(scope="module")
def cluster(java):
    with LocalKafka(secure=True) as running:
        yield running


@pytest.fixture
def kafka(cluster):
    login = {"ca_file": str(cluster.certificate), "username": "geokin", "password": PASSWORDS["geokin"]}
    return KafkaSettings(cluster.address, f"t{uuid.uuid4().hex[:8]}", 120, partitions=2, replicas=1, **login)


@pytest.fixture
def deployment(cluster, kafka, tmp_path):
    with Deployment(kafka, tmp_path, cluster.admin_address) as running:
        yield running
        running.print_logs()
        assert not any(kafka.password in process.output for process in running.processes)


def provision(deployment, *options, withhold=None, topics=True):
    """Does what `geokin topics` asks of the cluster's owner, but for one (operation, resource)."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in "topic", "group", "transactional-id", "operation", "config":
        parser.add_argument(f"--{flag}", action="append", default=[])
    for flag in "partitions", "replication-factor", "allow-principal", "resource-pattern-type":
        parser.add_argument(f"--{flag}", default="literal")
    new_topics, acls = [], []
    for line in deployment.run("topics", *options).stdout.splitlines():
        given, _ = parser.parse_known_args(shlex.split(line, comments=True))
        if line.startswith("kafka-topics.sh") and topics:
            config = dict(pair.split("=") for pair in given.config)
            new_topics.append(
                NewTopic(*given.topic, int(given.partitions), int(given.replication_factor), config=config)
            )
        for kind in "topic", "group", "transactional_id":
            acls += [
                (kind, name, given.resource_pattern_type, given.allow_principal, "*", _snake(operation), "allow")
                for name in getattr(given, kind)
                for operation in given.operation
                if (operation, name) != withhold
            ]
    admin = deployment.admin
    futures = admin.create_acls([AclBinding(*acl) for acl in set(acls)])
    for future in [*futures.values(), *(admin.create_topics(new_topics).values() if topics else [])]:
        future.result()
    for acl in set(acls):
        until(lambda acl=acl: admin.describe_acls(AclBindingFilter(*acl)).result(), "the broker to learn of an ACL")
    until(lambda: {topic.topic for topic in new_topics} <= admin.list_topics(timeout=DEADLINE_S).topics.keys())


def _snake(operation):
    return re.sub(r"(?<=.)([A-Z])", r"_\1", operation)


def test_every_command_works_with_the_rights_that_topics_prints(deployment, tmp_path):
    """The worker has an account to itself, so that its rights do not make up for another role's."""
    deployment.settings |= {
        "kafka.username": "other",
        "kafka.password": PASSWORDS["other"],
        "worker.log_level": "debug",
    }
    provision(deployment, "--role", "worker")
    worker = deployment.worker()
    assert "ranking.length is 5 here" in deployment.run("rollout", "--set", "ranking.length=5").stderr
    deployment.settings |= {"kafka.username": "geokin", "kafka.password": PASSWORDS["geokin"]}
    deployment.settings |= {"kafka.sasl_mechanism": "SCRAM-SHA-512"}

    provision(deployment, "--role", "replay", topics=False)
    posts = write_lines(tmp_path / "posts.jsonl", [FIXES[0] | {"id": "p", "text": "在北京"}])
    deployment.run(
        "replay", write_lines(tmp_path / "fixes.jsonl", [*FIXES, {"user": "bob"}]), "--posts", posts, "--wait"
    )
    provision(deployment, "--role", "tail", topics=False)
    assert json.loads(deployment.run("tail", "stays", "--latest").stdout)["fixes"] == 50

    provision(deployment, "--role", "fit", topics=False)
    pois = write_lines(tmp_path / "pois.jsonl", [{"category": kind, "lat": 40, "lon": 116} for kind in ("cafe", "gym")])
    fit = deployment.run("fit", "--broker", deployment.kafka.broker, "--pois", pois, "-o", tmp_path / "model")
    assert "1 stays in the live histories" in fit.stderr

    provision(deployment, "--role", "serve", topics=False)
    token = deployment.run("token", "create", "--reader").stdout.strip()
    server = deployment.start("serve", "--port", 0).wait_for("serving on")
    address = re.search(r"serving on (http://[\d.:]+)", server.output)[1]

    def stays():
        request = Request(f"{address}/users/ann/stays", headers={"Authorization": f"Bearer {token}"})
        try:
            return build_opener(ProxyHandler({})).open(request, timeout=DEADLINE_S).read()
        except OSError:
            return None  # it is still reading the topics

    assert b"2023-11-14T22:13:20Z" in until(stays)
    deployment.run("hide", "ann")
    deployment.run("forget", "ann", "--wait")
    assert deployment.latest("stays") == deployment.latest("location-words") == {}
    assert worker.stop() == 0
    assert PASSWORDS["other"] not in worker.output


@pytest.mark.parametrize(
    ("operation", "resource", "kind", "command"),
    [
        ("Write", "{}.stays", "topic", ["worker"]),
        ("Read", "{}", "group", ["worker"]),
        ("Write", "{}-", "transactional id", ["worker"]),
        ("Read", "{}.theirs", "topic", ["worker"]),
        ("Read", "{}.stays", "topic", ["tail", "stays"]),
        ("Read", "{}.progress", "topic", ["replay", "--wait"]),
        ("Write", "{}.fixes", "topic", ["serve"]),
    ],
)
def test_a_missing_right_is_named(deployment, operation, resource, kind, command):
    resource = resource.format(deployment.kafka.prefix)
    deployment.create("theirs", 1)
    deployment.settings["worker.fixes_source"] = deployment.name("theirs")
    provision(deployment, "--role", command[0], withhold=(operation, resource))
    process = deployment.start(*command)
    assert process.wait() == 1
    assert f"denies {operation} on {kind} {resource}" in process.output
    assert "Traceback" not in process.output


def test_a_right_that_is_taken_away_stops_the_worker_by_name(deployment):
    provision(deployment, "--role", "worker")
    worker = deployment.worker()
    revoked = AclBindingFilter("topic", deployment.name("stays"), "literal", None, None, "write", "any")
    assert deployment.admin.delete_acls([revoked])[revoked].result()
    until(lambda: not deployment.admin.describe_acls(revoked).result())
    deployment.produce("fixes", [("ann", fix) for fix in FIXES])
    assert worker.wait() == 1
    assert f"denies Write on topic {deployment.name('stays')}" in worker.output


async def test_missing_topics_that_may_not_be_created_are_named(deployment, kafka):
    provision(deployment, topics=False)
    with pytest.raises(GeokinError, match=r"does not exist and Kafka denies Create on it; `geokin topics`"):
        await ensure_topics(kafka)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"password": "mistyped"}, "refused to log 'geokin' in by PLAIN"),
        ({"password": "mistyped", "sasl_mechanism": "SCRAM-SHA-512"}, "refused to log 'geokin' in by SCRAM"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "UnsupportedSaslMechanism"),
        ({"ca_file": ""}, "is not trusted"),
        ({"tls": False}, "kafka.tls"),
        ({"username": ""}, "kafka.username"),
    ],
)
async def test_a_wrong_login_is_explained_without_the_password(kafka, changes, message):
    with pytest.raises(GeokinError, match=message) as raised:
        await ensure_topics(replace(kafka, **changes))
    assert changes.get("password", kafka.password) not in str(raised.value)
