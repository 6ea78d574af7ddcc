import json

import numpy as np
import pytest
from aiokafka import TopicPartition

from geokin.kafka.batches import Chunk
from geokin.kafka.partitioning import partition_of
from geokin.kafka.worker.intake import Intake
from geokin.kafka.worker.outbox import Outbox
from geokin.settings import Settings
from geokin.stages.decode import Spans, decode_fixes
from geokin.stages.partition import Stages


def forwarded(values):
    """The records that a chunk of somebody else's topic becomes, by partition of the fixes topic."""
    settings = Settings.of()
    outbox, chunk = Outbox(settings.kafka, 0), Chunk(np.arange(len(values)), Spans.of(values), Spans.of(values), 0)
    Intake(Stages(settings, None), outbox, TopicPartition("theirs", 0), chunk, 3, foreign=True).fixes()
    return {log.partition: pairs for log, pairs in outbox.writes().items() if log.topic == "geokin.fixes"}


def tracks(values):
    fixes = decode_fixes(Spans.of(values)).fixes
    numbers = np.column_stack([fixes.time_s, fixes.lat, fixes.lon, fixes.accuracy_m])
    rows = zip(fixes.user, fixes.device, numbers, strict=True)
    return sorted(((fixes.users[u], fixes.devices[d], row.tobytes()) for u, d, row in rows), key=lambda row: row[0])


@pytest.mark.parametrize(("users", "joined"), [(5, True), (300, False)])
def test_forwarded_fixes_keep_their_order_and_every_bit(users, joined):
    rng, values = np.random.default_rng(users), []
    for _ in range(400):
        fix = {"user": f'安"{rng.integers(users)}', "time": rng.uniform(1.7e9, 1.8e9), "lon": rng.uniform(-200, 200)}
        fix |= {"lat": rng.normal() * 10.0 ** rng.integers(-30, 30), "accuracy": [None, 4.5][rng.integers(2)]}
        values.append(json.dumps(fix | {"device": [None, "watch"][rng.random() < 0.1]}).encode())
    sent = forwarded(values)
    assert all(partition_of(key.decode(), 3) == home for home, pairs in sent.items() for key, _ in pairs)
    records = [value for pairs in sent.values() for _, value in pairs]
    assert tracks(records) == tracks(values)
    assert (len(records) < len(values) / 2) == joined


def test_a_batch_with_a_bad_fix_is_forwarded_whole():
    values = [b'{"user": "ann", "time": 1700000000, "lat": 1, "lon": 1}'] * 9
    values.append(b'{"user": "ann", "time": [1700000060, "soon"], "lat": [1, 1], "lon": [1, 1]}')
    assert forwarded(values) == {partition_of("ann", 3): [(b"ann", value) for value in values]}
