"""The pipeline in one process, with no broker: the worker's stages and ranker, over all users at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin.stages.describe import describe
from geokin.stages.partition import Stages
from geokin_schemas.columns import Fixes, Visits
from geokin_schemas.history import History
from geokin_schemas.inputs import Control
from geokin_schemas.outputs import LocationWords, Output, Recommendations, Rejected, SimilarUsers, Stay, Topic

if TYPE_CHECKING:
    from geokin.readers.posts import Posts
    from geokin_models.pois.index import Pois
    from geokin_models.semantic.model import Model
    from geokin_models.tagger.tagger import Tagger


@dataclass
class Results:
    """The latest record per key of each output topic, by user and then by time."""

    stays: list[Stay]
    similar_users: list[SimilarUsers]
    recommendations: list[Recommendations]
    location_words: list[LocationWords]
    histories: dict[str, History]
    unlisted: dict[str, str]  # why each user with no similar users has none
    model: "Model | None"

    def write_report(self, path: Path) -> None:
        from geokin.report.page import write_report

        write_report(path, [*self.stays, *self.similar_users, *self.recommendations, *self.location_words], self.model)


class _Run:
    """Feeds the stages, and keeps their outputs as a consumer would: it upserts by key and deletes on a tombstone."""

    def __init__(self, settings: Settings, tally: Tally | None, tagger: "Tagger | None" = None) -> None:
        self.stages = Stages(settings, None, tagger, keep_all=True)
        self.users: set[str] = set()
        self._tally = tally or Tally()
        self._latest: dict[Topic, dict[str | None, Any]] = {topic: {} for topic in Topic}

    def detect(self, fixes: Iterable[Fixes], visits: Iterable[Visits]) -> list[Stay]:
        for batch in fixes:
            self.users.update(batch.users)
            self.keep(self.stages.fixes(batch))
        self.keep(self.stages.control(Control("flush", self.stages.unflushed(), 0)))
        self._tally.thinned, self._tally.late = self.stages.counts["thinned"], self.stages.counts["late"]
        for visited in visits:
            self.users.update(visited.users)
            self.keep(self.stages.visits(visited))
        return self.latest(Topic.STAYS, "arrived_at")

    def keep(self, outputs: Iterable[Output]) -> None:
        for topic, _, key, value in outputs:
            if isinstance(value, Rejected):
                self._tally.rejected_later(value)
            elif value is None:
                self._latest[topic].pop(key, None)
            else:
                self._latest[topic][key] = value

    def histories(self) -> dict[str, History]:
        return {user: history for user, history in sorted(self.stages.take_histories().items()) if history}

    def latest(self, topic: Topic, *order: str) -> list[Any]:
        return sorted(self._latest[topic].values(), key=attrgetter("user", *order))


def find_stays(
    fixes: Iterable[Fixes],
    visits: Iterable[Visits],
    settings: Settings,
    model: "Model | None" = None,
    tally: Tally | None = None,
) -> Iterator[Stay]:
    """Every stay, by user and then by time."""
    stays = _Run(settings, tally).detect(fixes, visits)
    describe(stays, model)
    yield from stays


def find_histories(
    fixes: Iterable[Fixes], visits: Iterable[Visits], settings: Settings, tally: Tally | None = None
) -> dict[str, History]:
    """What the ranker is given: each user's stays within the history's bounds."""
    state = _Run(settings, tally)
    state.detect(fixes, visits)
    return state.histories()


def run(
    settings: Settings,
    fixes: Iterable[Fixes] = (),
    visits: Iterable[Visits] = (),
    posts: "Iterable[Posts] | None" = None,
    *,
    model: "Model | None" = None,
    pois: "Pois | None" = None,
    tally: Tally | None = None,
) -> Results:
    """The whole pipeline. Given `pois` in place of a model, it fits one to the stays that it finds."""
    from geokin.fitting import fit_to_stays
    from geokin.ranking.ranker import Ranker
    from geokin_models.tagger.tagger import Tagger

    tagger = None if posts is None else Tagger.load(settings.tagger, model.pois if model else pois)
    state = _Run(settings, tally, tagger)
    stays = state.detect(fixes, visits)
    if pois is not None:
        model = fit_to_stays(pois, stays, settings)
    describe(stays, model)
    for batch in posts or ():
        state.keep(state.stages.posts(batch, batch.source))
    ranker = Ranker(settings, model)
    histories = state.histories()
    ranker.apply(histories)
    state.keep(ranker.drain(None))
    similar_users = state.latest(Topic.SIMILAR_USERS)
    unlisted = sorted(state.users - {record.user for record in similar_users if record.similar})
    return Results(
        stays,
        similar_users,
        state.latest(Topic.RECOMMENDATIONS),
        state.latest(Topic.LOCATION_WORDS, "time", "id"),
        histories,
        {user: ranker.why_no_list(user) for user in unlisted},
        model,
    )
