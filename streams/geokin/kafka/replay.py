"""Publishes recorded history in event-time order."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import msgspec
import numpy as np

from geokin.kafka.input_records import fix_records, visit_records
from geokin.kafka.publisher import Keyed, Publisher
from geokin.readers.history import read_fixes, read_visits
from geokin.readers.posts import Posts, read_posts
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin.stages import checks
from geokin.stages.decode_record import MAX_RECORD_BYTES
from geokin_schemas.columns import Fixes, Floats, Points, Visits
from geokin_schemas.inputs import Control, epoch_s
from geokin_schemas.outputs import MAX_INPUT_CHARS, Output, Reason, Rejected, Topic

P = TypeVar("P", bound=Points)
Timed = tuple[Floats, Callable[[slice], list[Keyed]]]  # a batch's times, and the records of any run of its rows

RECORDS_PER_STEP = 50_000  # of visits or posts, which are a record each
TICK_S = 0.05  # at a set speed, records that are due this close together leave together
LONGEST_PAUSE_S = 86_400  # of event time; recorded histories have gaps of months, which are skipped


class Step(NamedTuple):
    """The records of a stretch of event time, which ends at `time_s`."""

    time_s: float
    records: dict[Topic, list[Keyed]]


class Replay:
    """`tally` counts the rows. Those that it rejects go to the `rejected` topic, as the workers' own rejects do."""

    def __init__(self, settings: Settings, speed: float | None = None, progress: bool = False) -> None:
        self.tally = Tally(self._reject, progress)
        self._settings, self._speed = settings, speed
        self._checks = checks.Checks(settings.stays)
        self._users: set[str] = set()
        self._rejects: list[Keyed] = []

    async def publish(
        self, publisher: Publisher, fixes: Sequence[Path], visits: Sequence[Path], posts: Sequence[Path]
    ) -> None:
        """Returns when Kafka has everything, followed by an order to bring the users' last stays up to date."""
        reading = self._settings.input, self.tally
        cursors = [
            _Cursor(Topic.FIXES, self._fixes(read_fixes(fixes, *reading, order="time") if fixes else [])),
            _Cursor(Topic.VISITS, self._visits(read_visits(visits, *reading, order="time", inputs=fixes))),
            _Cursor(Topic.POSTS, self._posts(read_posts(posts, *reading) if posts else [])),
        ]
        steps, clock = self._steps(cursors), _Clock(self._speed)
        step = await asyncio.to_thread(next, steps, None)
        while step:  # the next step is read and encoded while this one is on its way
            await asyncio.sleep(clock.wait_s(step.time_s))
            sending = [publisher.send(topic, records) for topic, records in step.records.items()]
            step, *_ = await asyncio.gather(asyncio.to_thread(next, steps, None), *sending)
        await publisher.control(Control(control="flush", users=sorted(self._users), time=time.time()))

    def _fixes(self, batches: Iterable[Fixes]) -> Iterator[Timed]:
        for batch in map(self._sound, batches):
            self._users.update(batch.users)
            yield batch.time_s, partial(_encode, fix_records, batch)

    def _visits(self, batches: Iterable[Visits]) -> Iterator[Timed]:
        for batch in map(self._sound, batches):
            for start in range(0, len(batch), RECORDS_PER_STEP):
                part = batch.select(slice(start, start + RECORDS_PER_STEP))
                yield part.time_s, partial(_encode, visit_records, part)

    def _posts(self, batches: Iterable[Posts]) -> Iterator[Timed]:
        """Posts come in the order of their files, and are sorted in memory."""
        timed: list[tuple[float, Keyed]] = []
        for batch in batches:
            for row, post in enumerate(batch):
                if len(value := msgspec.json.encode(post)) <= MAX_RECORD_BYTES:
                    timed.append((epoch_s(post.time), (post.user, value)))
                else:
                    values: dict[str, object] = {"id": post.id, "text": post.text[:MAX_INPUT_CHARS]}
                    detail = f"a record holds at most {MAX_RECORD_BYTES:,} bytes"
                    self._refuse([checks.reject(post.user, Reason.TOO_LARGE, detail, batch.source(row), values)])
        timed.sort(key=itemgetter(0))
        for start in range(0, len(timed), RECORDS_PER_STEP):
            times_s, records = map(list, zip(*timed[start : start + RECORDS_PER_STEP], strict=True))
            yield np.array(times_s), records.__getitem__

    def _sound(self, points: P) -> P:
        """Judged here, a bad row is reported with its file and line. Besides, JSON cannot carry a NaN."""
        faults = self._checks.faults(points.time_s, points.lat, points.lon)
        if not faults.any():
            return points
        self._refuse(self._checks.rejects(points, faults))
        return points.select(faults == checks.SOUND)

    def _refuse(self, outputs: list[Output]) -> None:
        for output in outputs:
            self.tally.rejected_later(cast(Rejected, output.value))

    def _reject(self, rejected: Rejected) -> None:
        self._rejects.append((rejected.user or "", msgspec.json.encode(rejected)))

    def _steps(self, cursors: list["_Cursor"]) -> Iterator[Step]:
        """Merges the inputs. A step ends where the first of their current batches does, or after a tick."""
        while cursors := [cursor for cursor in cursors if cursor.refill()]:
            until_s = min(cursor.times_s[-1] for cursor in cursors)
            if self._speed:
                until_s = min(until_s, min(cursor.times_s[0] for cursor in cursors) + self._speed * TICK_S)
            yield Step(float(until_s), {cursor.topic: cursor.take(until_s) for cursor in cursors} | self._rejected())
        yield Step(-np.inf, self._rejected())

    def _rejected(self) -> dict[Topic, list[Keyed]]:
        rejects, self._rejects = self._rejects, []
        return {Topic.REJECTED: rejects}


class _Cursor:
    """A place in one input. `times_s` says when the rest of its current batch is due."""

    def __init__(self, topic: Topic, batches: Iterator[Timed]) -> None:
        self.topic, self.times_s = topic, np.empty(0)
        self._batches, self._taken = batches, 0

    def refill(self) -> bool:
        while not len(self.times_s):
            if (batch := next(self._batches, None)) is None:
                return False
            times_s, self._encode = batch
            self.times_s, self._taken = np.maximum.accumulate(np.nan_to_num(times_s)), 0
        return True

    def take(self, until_s: float) -> list[Keyed]:
        count = int(np.searchsorted(self.times_s, until_s, "right"))
        self.times_s, self._taken = self.times_s[count:], self._taken + count
        return self._encode(slice(self._taken - count, self._taken))


class _Clock:
    """Maps event time to the wall clock."""

    def __init__(self, speed: float | None) -> None:
        self._speed, self._time_s, self._due = speed, -np.inf, time.monotonic()

    def wait_s(self, time_s: float) -> float:
        pause_s, self._time_s = time_s - self._time_s, time_s
        if self._speed and 0 <= pause_s <= LONGEST_PAUSE_S + self._speed * TICK_S:
            self._due += pause_s / self._speed
        else:
            self._due = time.monotonic()
        return self._due - time.monotonic()


def _encode(records_of: Callable[[P], list[Keyed]], points: P, rows: slice) -> list[Keyed]:
    return records_of(points.select(rows))
