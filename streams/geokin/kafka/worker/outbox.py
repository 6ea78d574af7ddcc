"""What a partition has made since its last commit."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
from aiokafka import TopicPartition

from geokin.kafka.publisher import Pair, control_records
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import Internal, topic_name
from geokin.kafka.writer import Writes
from geokin.stages.decode_record import MAX_RECORD_BYTES, Fault
from geokin_schemas.inputs import Control
from geokin_schemas.outputs import Output, Reason, Rejected, Topic

RECORD_OVERHEAD_BYTES = 150  # of the objects that hold one

_encode = msgspec.json.Encoder().encode


class Outbox:
    """Encoded records by topic and partition. Its counts reach the metrics once they are committed."""

    def __init__(self, kafka: KafkaSettings, partition: int) -> None:
        self._kafka, self._partition = kafka, partition
        self._pairs: defaultdict[tuple[str, int], list[Pair]] = defaultdict(list)
        self.histories: Iterable[Pair] = ()  # they take no room until they are sent
        self.size = 0
        self.read: Counter[str] = Counter()  # records, by topic
        self.rejected: Counter[str] = Counter()  # by reason
        self.fixes: Counter[str] = Counter()  # by what became of them

    def add(self, outputs: Iterable[Output]) -> None:
        pairs, partition = self._pairs, self._partition
        for topic, user, key, record in outputs:
            value = b"" if record is None else _encode(record)
            if len(value) > MAX_RECORD_BYTES:
                fault = Fault(Reason.TOO_LARGE, f"its record in {topic} would be too long for Kafka", user)
                self.reject([fault.rejected(None, f"{topic_name(self._kafka, topic)} key {key}")])
                continue
            if topic is Topic.REJECTED and isinstance(record, Rejected):
                self.rejected[record.reason] += 1
            pairs[topic, partition].append((None if key is None else key.encode(), value or None))
            self.size += len(value) + RECORD_OVERHEAD_BYTES

    def reject(self, rejects: list[Rejected]) -> None:
        self.rejected.update([reject.reason for reject in rejects])
        self.put(
            Topic.REJECTED, [(reject.user.encode() if reject.user else None, _encode(reject)) for reject in rejects]
        )

    def order(self, control: Control, partition: int | None = None) -> None:
        self.put(Topic.FIXES, [(user.encode(), value) for user, value in control_records(control)], partition)

    def put(self, topic: str, pairs: list[Pair], partition: int | None = None) -> None:
        if pairs:
            self._pairs[topic, self._partition if partition is None else partition] += pairs
            self.size += sum([len(value) for _, value in pairs if value]) + RECORD_OVERHEAD_BYTES * len(pairs)

    def absorb(self, other: "Outbox") -> None:
        for target, pairs in other._pairs.items():
            self._pairs[target] += pairs
        self.size += other.size
        self.rejected += other.rejected

    def writes(self) -> Writes:
        targets = {**self._pairs, (Internal.HISTORIES, self._partition): self.histories}
        return {TopicPartition(topic_name(self._kafka, topic), n): pairs for (topic, n), pairs in targets.items()}
