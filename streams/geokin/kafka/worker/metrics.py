"""A worker's Prometheus metrics. Counters move when a transaction commits, so work done twice counts once."""

from collections.abc import Iterable

from aiokafka import TopicPartition
from prometheus_client import Counter, Gauge, Histogram

from geokin.kafka.worker.outbox import Outbox
from geokin_schemas.outputs import Reason

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

READ = Counter("geokin_records_read", "Input records processed", ["topic"])
WRITTEN = Counter("geokin_records_written", "Records committed, state and forwarded input included", ["topic"])
FIXES = Counter("geokin_fixes", "Fixes by what became of them", ["outcome"])
REJECTED = Counter("geokin_rejected", "Inputs sent to the rejected topic", ["reason"])
LOST = Counter("geokin_offsets_lost", "Input offsets that Kafka deleted before they were read", ["topic"])
FAILURES = Counter("geokin_partition_failures", "Times that a partition started again from its last commit")
LAG = Gauge("geokin_lag_records", "Input offsets still to be read", ["topic", "partition"])
HELD_UP = Gauge("geokin_logs_held_up", "Partitions that have waited for minutes behind an open transaction")
RANKING_LAG = Gauge("geokin_ranking_lag_seconds", "How long a change of history has waited for the lists to settle")
PARTITIONS = Gauge("geokin_partitions", "Partitions that this worker has been assigned, and has open", ["state"])
READY = Gauge("geokin_ready", "1 when /ready succeeds")
LIVE = Gauge("geokin_live", "1 when /live succeeds")
STAGE_SECONDS = Histogram("geokin_stage_seconds", "Time for one batch in a stage", ["stage"], buckets=_BUCKETS_S)

for _reason in Reason:
    REJECTED.labels(_reason)  # a rate needs the zero before the first reject


def count(committed: Outbox, written: Iterable[tuple[TopicPartition, int]]) -> None:
    for metric, counts in (READ, committed.read), (FIXES, committed.fixes), (REJECTED, committed.rejected):
        for label, number in counts.items():
            metric.labels(label).inc(number)
    for target, records in written:
        WRITTEN.labels(target.topic).inc(records)
