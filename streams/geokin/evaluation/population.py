"""The users of an evaluation, with their histories and the model under each preset."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from geokin.embedded import find_histories
from geokin.fitting import fit, to_standard_error
from geokin.readers.history import read_fixes, read_visits
from geokin.readers.pois import read_pois
from geokin.readers.tally import Tally
from geokin.settings import SECTIONS, Settings
from geokin_models.semantic.model import Model, fit_model
from geokin_models.semantic.settings import ModelSettings
from geokin_models.similarity.baselines.sequences import columns_of
from geokin_schemas.columns import Floats
from geokin_schemas.errors import GeokinError
from geokin_schemas.history import STAY, History
from geokin_schemas.settings import Preset

Histories = dict[str, History]


def under(preset: Preset, settings: Settings) -> Settings:
    """Another preset, with whatever the user changed in theirs."""
    sections: dict[str, Any] = {}
    for table, section in SECTIONS.items():
        usual = asdict(section.of(settings.preset))
        changes = {name: value for name, value in asdict(getattr(settings, table)).items() if value != usual[name]}
        sections[table] = replace(section.of(preset), **changes)
    return Settings(preset, **sections)


class Population:
    """Reads the files once for each way of finding stays, and fits each model once."""

    def __init__(
        self,
        settings: Settings,
        fixes: Sequence[Path],
        visits: Sequence[Path],
        pois: Sequence[Path],
        model: Model | None,
    ) -> None:
        self.settings = settings
        self._fixes, self._visits, self.given = fixes, visits, model
        self.pois = model.pois if model else read_pois(pois, settings) if pois else None
        self._found: dict[tuple[Any, ...], Histories] = {}
        self._fitted: dict[tuple[Any, ...], Model] = {}

    def histories(self, preset: Preset, users: Sequence[str] | None = None) -> Histories:
        """Everybody's, or exactly these users'."""
        settings = under(preset, self.settings)
        if (key := (settings.stays, settings.history)) not in self._found:
            tally = Tally(progress=sys.stderr.isatty())
            fixes = read_fixes(self._fixes, settings.input, tally) if self._fixes else ()
            visits = read_visits(self._visits, settings.input, tally, inputs=self._fixes)
            self._found[key] = find_histories(fixes, visits, settings, tally)
            if len(self._found) == 1:
                to_standard_error(tally.summary())
        found = self._found[key]
        return found if users is None else {user: found.get(user, History(np.zeros(0, STAY))) for user in users}

    def users(self, min_stays: int, labelled: bool = False) -> list[str]:
        """Those with enough stays under the default preset, so that every method is judged on the same users."""
        histories = self.histories("ties")
        users = [user for user, history in histories.items() if len(self.arrivals_s(history, labelled)) >= min_stays]
        if len(users) < 3:
            kind = "stays with a POI in reach" if labelled and self.pois else "stays"
            raise GeokinError(
                f"{len(users)} of {len(histories):,} users have at least {min_stays} {kind}, and an evaluation needs "
                "three; lower --min-stays, or give check-ins as --visits"
            )
        return users

    def arrivals_s(self, history: History, labelled: bool) -> Floats:
        """The arrivals of a history's stays; with `labelled` and POIs, of those that have a semantic label."""
        stays = history.stays
        if labelled and (model := self.model("ties")):
            stays = stays[model.labels(stays["lat"], stays["lon"])[0] >= 0]
        return stays["arrived_s"]

    def model(self, preset: Preset, region_m: float | None = None) -> Model | None:
        """The given model, or one fitted to everybody's stays; with `region_m`, the like of it for that size."""
        if self.pois is None:
            return None
        settings = under(preset, self.settings)
        wanted = self.given.settings if self.given else settings.model
        wanted = replace(wanted, region_m=region_m or wanted.region_m)
        if self.given and wanted == self.given.settings:
            return self.given
        if (key := (settings.stays, settings.history, wanted)) not in self._fitted:
            self._fitted[key] = self.fit(self.histories(preset), wanted)
        return self._fitted[key]

    def fit(self, histories: Mapping[str, History], wanted: ModelSettings) -> Model:
        """The first fit reports how well the POIs cover the stays."""
        assert self.pois is not None
        lengths, _, _, lat, lon = columns_of([history.stays for history in histories.values()])
        users = np.arange(len(lengths)).repeat(lengths)
        if self._fitted or self.given:
            return fit_model(self.pois, lat, lon, wanted, users)
        return fit(self.pois, lat, lon, replace(self.settings, model=wanted), users)
