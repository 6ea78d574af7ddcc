"""Takes a partition's input records to its stages, or on to the partition of their user."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import compress
from typing import TypeVar

import msgspec
import numpy as np
from aiokafka import TopicPartition
from numpy.typing import NDArray

from geokin.kafka.batches import MAX_BATCH_BYTES, MAX_BATCH_RECORDS, Chunk
from geokin.kafka.partitioning import partitions_of
from geokin.kafka.publisher import Pair
from geokin.kafka.worker.outbox import Outbox
from geokin.stages.decode import Decoded, decode_fixes, visits_of
from geokin.stages.decode_record import Fault, decode_record
from geokin.stages.partition import Stages
from geokin_schemas.columns import Fixes
from geokin_schemas.inputs import Control, Post, Visit
from geokin_schemas.outputs import Reason, Topic

Single = TypeVar("Single", Visit, Post)

NOBODY = -1
JOINED_FROM = 3  # records per user in a chunk, from which it is quicker to forward them as batches


class Intake:
    """Handles one chunk. What it reads from somebody else's topic it only forwards, so that all of it is in our log."""

    def __init__(
        self, stages: Stages, outbox: Outbox, source: TopicPartition, chunk: Chunk, partitions: int, foreign: bool
    ) -> None:
        self.forgot = False
        self._stages, self._outbox, self._chunk, self._partitions = stages, outbox, chunk, partitions
        self._here = NOBODY if foreign else source.partition
        self._source = f"{source.topic}:{source.partition}:"
        if chunk.unreadable:
            detail = (
                f"a batch of {chunk.unreadable} records exceeds {MAX_BATCH_BYTES} bytes or {MAX_BATCH_RECORDS} records"
            )
            outbox.reject([Fault(Reason.TOO_LARGE, detail).rejected(None, f"{self._source}{chunk.next_offset - 1}")])

    def fixes(self, muted: bool = False) -> None:
        """With `muted`, the chunk has been committed before, and only the detectors need it."""
        decoded = decode_fixes(self._chunk.values)
        self._reject(self._keep_own(decoded, muted))
        fixes, first = decoded.fixes, 0
        for record, control in [*decoded.controls, (len(self._chunk), None)]:
            stop = int(np.searchsorted(decoded.record, record))
            if stop > first:
                part = fixes if stop - first == len(fixes) else fixes.select(slice(first, stop))
                part.source = self._sources(decoded.record[first:stop])
                self._outbox.add(self._stages.fixes(part, muted=muted))
            if control:
                self._control(control, muted)
            first = stop

    def visits(self) -> None:
        visits, source = self._singles(Topic.VISITS, Visit)
        if visits:
            self._outbox.add(self._stages.visits(visits_of(visits, source)))

    def posts(self) -> None:
        posts, source = self._singles(Topic.POSTS, Post)
        if posts:
            self._outbox.add(self._stages.posts(posts, source))

    def refuse(self, fault: Fault) -> None:
        self._reject((record, value, fault) for record, value in enumerate(self._chunk.values))

    def _keep_own(self, decoded: Decoded, muted: bool) -> list[tuple[int, bytes | None, Fault]]:
        """Forwards the records of other partitions' users. Returns the faults of the records that stay."""
        fixes = decoded.fixes
        homes = partitions_of(fixes.users, self._partitions)
        if (homes == self._here).all():
            return decoded.faults
        away = homes[fixes.user] != self._here
        firsts = away & (np.diff(decoded.record, prepend=-1) > 0)
        records, users = decoded.record[firsts], fixes.user[firsts]
        leaves = np.bincount(records, minlength=len(self._chunk)).astype(bool)
        faults = [fault for fault in decoded.faults if not leaves[fault[0]]]
        decoded.fixes, decoded.record = fixes.select(~away), decoded.record[~away]
        if muted:
            return faults
        if len(records) >= JOINED_FROM * len(fixes.users) and len(faults) == len(decoded.faults):
            self._forward_joined(fixes.select(away))
        else:  # whole, so that a batch's bad fixes are rejected where its good ones go
            keys = np.array([user.encode() for user in fixes.users], object)[users].tolist()
            self._forward(Topic.FIXES, zip(keys, self._chunk.values[records], strict=True), homes[users])
        return faults

    def _forward_joined(self, fixes: Fixes) -> None:
        from geokin.kafka.input_records import fix_records  # it loads Polars, which other workers can do without

        records = fix_records(fixes)
        homes = partitions_of([user for user, _ in records], self._partitions)
        self._forward(Topic.FIXES, [(user.encode(), value) for user, value in records], homes)

    def _forward(self, topic: Topic, pairs: Iterable[Pair], homes: NDArray[np.int32]) -> None:
        groups: defaultdict[int, list[Pair]] = defaultdict(list)
        for pair, home in zip(pairs, homes.tolist(), strict=True):
            groups[home].append(pair)
        for home, group in groups.items():
            self._outbox.put(topic, group, home)

    def _control(self, control: Control, muted: bool) -> None:
        groups = defaultdict(list)
        for user, home in zip(control.users, partitions_of(control.users, self._partitions).tolist(), strict=True):
            groups[home].append(user)
        for home, users in groups.items():
            order = msgspec.structs.replace(control, users=users)
            if home != self._here:
                self._outbox.order(order, home)
                continue
            self._outbox.add(self._stages.control(order, muted=muted))
            self.forgot |= order.control == "forget"

    def _singles(self, topic: Topic, kind: type[Single]) -> tuple[list[Single], Callable[[int], str]]:
        values = list(self._chunk.values)
        decoded = list(enumerate(decode_record(value, kind) for value in values))
        self._reject((record, values[record], item) for record, item in decoded if isinstance(item, Fault))
        good = [(record, item) for record, item in decoded if not isinstance(item, Fault)]
        homes = partitions_of([item.user for _, item in good], self._partitions)
        away = homes != self._here
        self._forward(
            topic, [(item.user.encode(), values[record]) for record, item in compress(good, away)], homes[away]
        )
        own = list(compress(good, ~away))
        return [item for _, item in own], self._sources(np.array([record for record, _ in own], np.int64))

    def _reject(self, faults: Iterable[tuple[int, bytes | None, Fault]]) -> None:
        if faults := list(faults):
            source, offsets = self._source, self._chunk.offsets.tolist()
            self._outbox.reject([fault.rejected(value, f"{source}{offsets[i]}") for i, value, fault in faults])

    def _sources(self, records: NDArray[np.int64]) -> Callable[[int], str]:
        return lambda row: f"{self._source}{self._chunk.offsets[records[row]]}"
