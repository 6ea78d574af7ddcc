"""All the state of one partition, and what each kind of input does to it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from math import inf, isnan, nan
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from geokin.settings import Settings
from geokin.stages import checks
from geokin.stages.describe import describe
from geokin.stages.detectors import Detectors
from geokin.stages.histories import Histories
from geokin.stages.settings import TABLES
from geokin_models.stays.merge import EDIT
from geokin_schemas.columns import Fixes, Points, Visits
from geokin_schemas.history import VISITS, History
from geokin_schemas.inputs import Control, Post, epoch_s
from geokin_schemas.outputs import LocationWords, Output, Stay, Topic

if TYPE_CHECKING:
    from geokin_models.semantic.model import Model
    from geokin_models.tagger.tagger import Tagger


class Table(Protocol):
    """State that is stored as keys and values."""

    def take_changes(self) -> Iterable[tuple[bytes, bytes | None]]:
        """The keys that changed since the last call. None deletes one."""

    def restore(self, stored: Mapping[bytes, bytes]) -> None:
        """Gives a new table the last value of each key."""


def _forgotten(points: Points, forgotten_s: Mapping[str, float]) -> NDArray[np.bool_] | None:
    """The rows at or before their user's cut-off, if any user here has one."""
    if not forgotten_s or forgotten_s.keys().isdisjoint(points.users):
        return None
    cut_offs_s = np.array([forgotten_s.get(user, nan) for user in points.users])[points.user]
    return ~np.isnan(cut_offs_s) & ~(points.time_s > cut_offs_s)


class Stages:
    """Turns batches of input into output records. Results depend on event time and the order of input alone.

    `counts` says what became of each fix: it was `used`, `thinned` (a repeat, or a second fix in one step), `late`
    (beyond the horizon, at a time already accounted for), `rejected` or `forgotten`.

    With `keep_all`, stays past the history's bounds remain in memory, so that visits and posts of any age are
    still matched with them. That suits a run over files, not a service.
    """

    def __init__(
        self, settings: Settings, model: "Model | None", tagger: "Tagger | None" = None, *, keep_all: bool = False
    ) -> None:
        self._settings, self._model, self._tagger = settings, model, tagger
        self._checks = checks.Checks(settings.stays)
        self._detectors = Detectors(settings.stays)
        self._detector = self._detectors.detector
        self._histories = Histories(settings.history, settings.stays.radius_m, keep_all)
        tables: tuple[Table, Table] = self._detectors, self._histories.ledgers
        self.tables = dict(zip(TABLES, tables, strict=True))
        self.counts: Counter[str] = Counter()

    def fixes(self, batch: Fixes, muted: bool = False) -> list[Output]:
        """Muted input was processed before, and only brings the detectors up to the other tables."""
        counts: Counter[str] = Counter() if muted else self.counts
        faults = self._checks.faults(batch.time_s, batch.lat, batch.lon)
        usable = faults == checks.SOUND
        if (forgotten := _forgotten(batch, self._detectors.forgotten_s)) is not None:
            faults[forgotten], usable[forgotten] = checks.SOUND, False
            counts["forgotten"] += int(forgotten.sum())
        followed = usable.copy()
        changes = self._detector.feed(batch, followed, counts)
        if muted:
            return []
        faults[usable != followed] = checks.TOO_MANY_DEVICES
        rejects = self._checks.rejects(batch, faults) if faults.any() else []
        counts["rejected"] += len(rejects)
        return rejects + self._described(self._histories.detected(changes))

    def visits(self, batch: Visits) -> list[Output]:
        faults = self._checks.faults(batch.time_s, batch.lat, batch.lon)
        departs = (batch.time_s <= batch.left_s) & (batch.left_s <= batch.time_s + checks.MAX_VISIT_DAYS * 86_400)
        faults[(faults == checks.SOUND) & ~departs] = checks.BAD_DEPARTURE
        usable = faults == checks.SOUND
        if (forgotten := _forgotten(batch, self._histories.ledgers.forgotten_s)) is not None:
            faults[forgotten], usable[forgotten] = checks.SOUND, False
            self.counts["forgotten visits"] += int(forgotten.sum())
        outputs = self._checks.rejects(batch, faults)
        if usable.any():
            edits = np.zeros(usable.sum(), EDIT)
            edits["arrived_s"], edits["left_s"] = np.floor(batch.time_s[usable]), np.floor(batch.left_s[usable])
            edits["lat"], edits["lon"] = batch.lat[usable], batch.lon[usable]
            edits["source"], edits["closed"] = VISITS, True
            users = [batch.users[index] for index in batch.user[usable].tolist()]
            outputs += self._described(self._histories.revise(users, edits))
        return outputs

    def posts(self, posts: list[Post], source: Callable[[int], str]) -> list[Output]:
        """A post with no coordinates is tagged as if written where its author was then, if that is known."""
        time_s = np.array([epoch_s(post.time) for post in posts], np.float64)
        lat, lon, refused = self._checks.posts(posts, time_s, self._settings.tagger)
        outputs, rows = [], []
        for row, (post, at_s) in enumerate(zip(posts, time_s.tolist(), strict=True)):
            if at_s <= self._histories.ledgers.forgotten_s.get(post.user, -inf):
                self.counts["forgotten posts"] += 1
            elif row in refused:
                values = {"id": post.id, "time": at_s, "lat": post.lat, "lon": post.lon, "text": post.text}
                outputs.append(checks.reject(post.user, *refused[row], source(row), values))
            else:
                rows.append(row)
                if isnan(lat[row]):
                    position = self._histories.position(post.user, at_s) or self._detector.position(post.user, at_s)
                    lat[row], lon[row] = position or (nan, nan)
        if not rows:
            return outputs

        tagged = self._loaded_tagger().tag([posts[row].text for row in rows], lat[rows], lon[rows], time_s[rows])
        for row, at_s, words in zip(rows, time_s[rows].tolist(), tagged, strict=True):
            post, time = posts[row], datetime.fromtimestamp(at_s, UTC)
            revision = self._histories.next_post_revision(post.user)
            record = LocationWords(
                revision=revision, id=post.id, user=post.user, time=time, text=post.text, words=words
            )
            outputs.append(Output(Topic.LOCATION_WORDS, post.user, post.id, record))
        return outputs

    def control(self, control: Control, muted: bool = False) -> list[Output]:
        """`forget` tombstones the stays still held. Older ones, and location words, are the caller's to sweep."""
        if control.control == "flush":
            changes = self._detector.flush(control.users)
            return [] if muted else self._described(self._histories.detected(changes))
        outputs = []
        for user in control.users:
            if control.control == "forget":
                self._detectors.forget(user, control.time)
                outputs += [] if muted else self._described(self._histories.forget(user, control.time))
            elif not muted:
                self._histories.hide(user, control.control == "hide")
        return outputs

    def unflushed(self) -> list[str]:
        """The users whom a `flush` would bring up to date."""
        return self._detector.unflushed()

    def quiet(self) -> list[str]:
        """The unflushed users who sent no fix since the last call."""
        return self._detector.quiet()

    def take_histories(self) -> dict[str, History | None]:
        """The histories that changed since the last call. None is a user who no longer has one."""
        return self._histories.take_histories()

    def _described(self, outputs: list[Output]) -> list[Output]:
        if self._model is not None:
            describe([output.value for output in outputs if isinstance(output.value, Stay)], self._model)
        return outputs

    def _loaded_tagger(self) -> "Tagger":
        if self._tagger is None:
            from geokin_models.tagger.tagger import Tagger

            self._tagger = Tagger.load(self._settings.tagger, self._model.pois if self._model else None)
        return self._tagger
