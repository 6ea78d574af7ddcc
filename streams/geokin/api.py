"""The Python API. Data is a Polars or pandas frame, or paths; results are pandas frames if any input was one."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from geokin import embedded
from geokin.fitting import fit_to_stays, to_standard_error
from geokin.readers.frames import fixes_from_frame, posts_from_frame, visits_from_frame
from geokin.readers.history import read_fixes, read_visits
from geokin.readers.pois import pois_from_frame, read_pois
from geokin.readers.posts import Posts, read_posts
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin.study import Frame, Study, converted, words_frame
from geokin.writers import stays_frame
from geokin_models.pois.index import Pois
from geokin_models.semantic.model import Model
from geokin_models.simulation.world import simulate
from geokin_models.tagger.tagger import Tagger
from geokin_schemas.columns import Fixes, Visits
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Rejected
from geokin_schemas.settings import Preset

__all__ = ["GeokinError", "Model", "Settings", "Study", "fit", "run", "simulate", "stays", "tag"]

Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Frame | Path | Sequence[Path] | None"


def stays(
    fixes: Data = None, *, visits: Data = None, model: Model | None = None, settings: Settings | Preset = "ties"
) -> Frame:
    """One row for each stay. A warning counts any rows that were rejected."""
    settings, tally = _settings(settings), Tally()
    found = stays_frame(embedded.find_stays(*_history(fixes, visits, settings, tally), settings, model, tally))
    _warn_of_rejects(tally)
    return converted(found, _any_pandas(fixes, visits))


def fit(pois: Data, fixes: Data = None, *, visits: Data = None, settings: Settings | Preset = "ties") -> Model:
    """The semantic model of these POIs, shaped by the stays in `fixes` and `visits` if there are any."""
    settings, tally = _settings(settings), Tally()
    found = list(embedded.find_stays(*_history(fixes, visits, settings, tally), settings, None, tally))
    _warn_of_rejects(tally)
    return fit_to_stays(_pois(pois, settings), found, settings)


def run(
    fixes: Data = None,
    *,
    visits: Data = None,
    posts: Data = None,
    pois: Data = None,
    model: Model | None = None,
    settings: Settings | Preset = "ties",
) -> Study:
    """The whole pipeline. Give `pois` to fit a model or `model` to use one; with neither, semantic layers are off."""
    if pois is not None and model is not None:
        raise GeokinError("give pois to fit a model, or a model to use, but not both")
    rejected: list[Rejected] = []
    settings, tally = _settings(settings), Tally(rejected.append)
    results = embedded.run(
        settings,
        *_history(fixes, visits, settings, tally),
        None if posts is None else _posts(posts, settings, tally),
        model=model,
        pois=None if pois is None else _pois(pois, settings),
        tally=tally,
    )
    return Study(results, rejected, settings, _any_pandas(fixes, visits, posts, pois))


def tag(
    texts: str | Sequence[str],
    lat: Any = None,
    lon: Any = None,
    *,
    model: Model | None = None,
    settings: Settings | Preset = "ties",
) -> Frame:
    """One row for each location word; `post` is its text's place in `texts`. `lat` and `lon` are the authors'."""
    tagger = Tagger.load(_settings(settings).tagger, model.pois if model else None)
    tagged = tagger.tag([texts] if isinstance(texts, str) else list(texts), lat, lon)
    return converted(words_frame(enumerate(tagged), int), _any_pandas(texts))


def _settings(settings: Settings | Preset) -> Settings:
    return settings if isinstance(settings, Settings) else Settings.of(settings)


def _paths(data: Data) -> list[Path] | None:
    """None if `data` is a frame."""
    if isinstance(data, str | os.PathLike):
        return [data]
    return [] if data is None else list(data) if isinstance(data, list | tuple) else None


def _history(fixes: Data, visits: Data, settings: Settings, tally: Tally) -> tuple[Iterator[Fixes], Iterator[Visits]]:
    inputs, visit_paths, reading = _paths(fixes), _paths(visits), settings.input
    return (
        fixes_from_frame(fixes, reading, tally) if inputs is None else read_fixes(inputs, reading, tally),
        visits_from_frame(visits, reading, tally)
        if visit_paths is None
        else read_visits(visit_paths, reading, tally, inputs=inputs or ()),
    )


def _posts(posts: Data, settings: Settings, tally: Tally) -> Iterator[Posts]:
    paths = _paths(posts)
    return posts_from_frame(posts, settings.input, tally) if paths is None else read_posts(paths, settings.input, tally)


def _pois(pois: Data, settings: Settings) -> Pois:
    if isinstance(pois, Pois):
        return pois
    paths = _paths(pois)
    return pois_from_frame(pois, settings) if paths is None else read_pois(paths, settings, to_standard_error)


def _any_pandas(*data: object) -> bool:
    return any(hasattr(item, "iloc") for item in data)


def _warn_of_rejects(tally: Tally) -> None:
    if tally.rejected:
        warnings.warn(tally.summary(), stacklevel=3)
