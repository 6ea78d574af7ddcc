"""Judges the presets, baselines, ablations and sweeps against one truth."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event, Lock
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from geokin.evaluation.population import Histories, Population, under
from geokin.fitting import to_standard_error
from geokin_models.evaluation.claims import WHOLE, Verdict, verdicts
from geokin_models.evaluation.metrics import Quality
from geokin_models.evaluation.truth import Half, Truth, choose, declared, halves_match, split
from geokin_models.similarity.baselines.catalogue import BASELINES, ablations, preset_rows, rows_of
from geokin_models.similarity.baselines.sequences import Indices, Rows
from geokin_schemas.columns import Floats
from geokin_schemas.errors import GeokinError
from geokin_schemas.settings import Preset

REGIONS_M = (50, 100, 200, 400, 800)
RHOS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8)
PAPERS_RELEVANT_GRADE = 3.0
_MOST_THREADS = 8  # each holds an index of everybody


class Method(NamedTuple):
    preset: Preset
    group: str  # presets, baselines, ablations or sweeps
    name: str


@dataclass
class Task:
    """`users` names the rows and columns of `truth`, and `histories` gives theirs under a preset."""

    users: list[str]
    truth: Truth
    histories: Callable[[Preset], Histories]
    main_figure: str  # a field of `Quality`
    description: str


@dataclass
class Findings:
    task: Task
    k: int
    figures: dict[Method, Floats]  # [figure, query]

    def main(self, method: Method) -> Floats:
        return self.figures[method][Quality._fields.index(self.task.main_figure)]

    def verdicts(self) -> Iterator[tuple[Preset, Verdict]]:
        for preset in dict.fromkeys(method.preset for method in self.figures):
            own = {method.name: self.main(method) for method in self.figures if method.preset == preset}
            yield from ((preset, verdict) for verdict in verdicts(own))


def find_friends(
    population: Population, grades: Mapping[tuple[str, str], float], relevant_grade: float | None, min_stays: int
) -> Task:
    """Each user with a graded pair ranks all the others."""
    users = population.users(min_stays)
    truth = declared(users, grades, relevant_grade or min(PAPERS_RELEVANT_GRADE, max(grades.values())))
    if not len(truth.queries):
        raise GeokinError(
            f"none of the {len(grades):,} pairs joins two of the {len(users):,} users with at least {min_stays} stays "
            f"at a grade above 0. Pairs have ids like {next(iter(grades))[0]!r}, and histories like {users[0]!r}"
        )
    description = f"{len(users):,} users have at least {min_stays} stays, and {len(truth.queries):,} a tie among them"
    return Task(users, truth, lambda preset: population.histories(preset, users), "ndcg", description)


def find_second_halves(population: Population, min_stays: int) -> Task:
    """The earlier half of each user's stays ranks everybody's later half."""
    users = population.users(max(min_stays, 2), labelled=True)
    arrivals = [
        population.arrivals_s(history, labelled=True) for history in population.histories("ties", users).values()
    ]
    cuts_s = [times[len(times) // 2] for times in arrivals]

    def histories(preset: Preset) -> Histories:
        first, second = split(list(population.histories(preset, users).values()), cuts_s)
        return {str(number): half for number, half in enumerate(first + second)}

    kind = "stays with a POI in reach" if population.pois else "stays"
    description = f"Split-half: {len(users):,} users have at least {min_stays} {kind}"
    return Task(users * 2, halves_match(len(users)), histories, "rr", description)


def evaluate(
    population: Population,
    task: Task,
    presets: Sequence[Preset],
    groups: Collection[str],
    k: int,
    half: Half,
    most: int,
) -> Findings:
    """Runs the methods in `groups` for at most `most` users of a half. A preset itself is always run.

    The paper's ablations and sweeps are many, so they are run for the last of `presets` only.
    """
    queries = task.truth.queries = choose(task.users, task.truth.queries, half, most)
    if not len(queries):
        raise GeokinError(f"the {half} half has no user to judge")
    task.description += f"; {len(queries):,} are judged" + ("" if half == "all" else f", from the {half} half")
    plan = {
        method: scorer
        for preset in presets
        for method, scorer in _methods(population, preset, task.histories(preset), in_full=preset == presets[-1])
        if method.group in ("presets", *groups)
    }
    figures = _judge_all({method: scorer for method, scorer in plan.items() if scorer}, task.truth, k)
    return Findings(task, k, {m: figures[m if plan[m] else Method(m.preset, "presets", WHOLE)] for m in plan})


def _judge_all(scorers: Mapping[Method, Callable[[], Rows]], truth: Truth, k: int) -> dict[Method, Floats]:
    preparing, stopped, figures = Lock(), Event(), {}

    def judge(scorer: Callable[[], Rows]) -> Floats:
        with preparing:  # models are shared, and fitting one changes the process's thread limits
            rows = scorer()

        def until_stopped(users: Indices) -> Floats:
            if stopped.is_set():
                raise CancelledError
            return rows(users)

        return truth.judge(until_stopped, k)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        try:
            for method, found in zip(scorers, pool.map(judge, scorers.values()), strict=True):
                figures[method] = found
                to_standard_error(f"{len(figures)} of {len(scorers)}: {method.preset}, {method.name}")
        finally:  # so that Ctrl-C need not wait for the methods under way
            stopped.set()
            pool.shutdown(cancel_futures=True)
    return figures


def _methods(
    population: Population, preset: Preset, histories: Histories, in_full: bool
) -> Iterator[tuple[Method, Callable[[], Rows] | None]]:
    """Each with what makes its scorer, or with None if it is the preset over again."""
    settings, model = under(preset, population.settings).similarity, population.model(preset)

    def scorer(region_m: float | None = None, **changes: Any) -> Callable[[], Rows]:
        return lambda: preset_rows(histories, replace(settings, **changes), population.model(preset, region_m))

    yield Method(preset, "presets", WHOLE), scorer()
    if settings.score == "tempered" and model:
        yield Method(preset, "ablations", "no-sequences"), scorer(sequence_weight=0.0)
    if settings.places:
        apart = tuple(replace(layer, meeting=0.0) for layer in settings.places)
        yield Method(preset, "ablations", "no-meetings"), scorer(places=apart)
        if model:
            yield Method(preset, "ablations", "places-only"), scorer(semantic_weight=0.0)
    elif model:  # the paper's comparisons are between semantic scores
        if settings.time_of_day:
            yield Method(preset, "ablations", "no-time-of-day"), scorer(time_of_day=0.0)
        for group, names in (("ablations", ablations(model) if in_full else ()), ("baselines", BASELINES)):
            for name in names:
                yield Method(preset, group, name), partial(rows_of, name, histories, settings, model)
        for region_m in REGIONS_M if in_full else ():
            same = np.isclose(region_m, model.settings.region_m)
            yield Method(preset, "sweeps", f"region-{region_m}"), None if same else scorer(region_m)
        for rho in RHOS if in_full else ():
            yield Method(preset, "sweeps", f"rho-{rho}"), None if rho == settings.rho else scorer(rho=rho)
