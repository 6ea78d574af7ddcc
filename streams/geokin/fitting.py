"""Fits a model, after checking that the POIs cover the stays."""

import sys
from array import array
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from geokin.settings import Settings
from geokin_models.pois.index import Pois, positions
from geokin_models.semantic.coverage import by_region, covered, datum_mismatch, likely_cause
from geokin_models.semantic.model import Model, fit_model
from geokin_models.semantic.settings import ModelSettings
from geokin_schemas.columns import Floats
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Stay

_REGIONS_SHOWN = 6


def to_standard_error(line: str) -> None:
    print(line, file=sys.stderr)


def fit(
    pois: Pois,
    lat: ArrayLike,
    lon: ArrayLike,
    settings: Settings,
    users: ArrayLike | None = None,
    say: Callable[[str], None] = to_standard_error,
) -> Model:
    """`fit_model`, with a report of coverage through `say`. Raises `GeokinError` if the POIs miss the stays."""
    lats, lons = positions(lat, lon)
    valid = (np.abs(lats) <= 90) & (np.abs(lons) <= 180)
    if len(pois) and valid.any():
        _check_coverage(pois, lats[valid], lons[valid], settings.model, say)
    elif len(pois):
        say("There are no stays, so the model learns from the POIs alone")
    return fit_model(pois, lats, lons, settings.model, users)


def _check_coverage(pois: Pois, lat: Floats, lon: Floats, settings: ModelSettings, say: Callable[[str], None]) -> None:
    found = covered(pois, lat, lon, settings.region_m)
    summary = f"{found.sum():,} of {len(found):,} stays ({found.mean():.0%}) have a POI in reach"
    cause = datum_mismatch(pois, lat, lon) if settings.min_coverage else None
    if cause or found.mean() < settings.min_coverage:
        finding = "stays lie beside the POIs, not at them" if cause else summary
        raise GeokinError(
            f"the POIs miss the data: {finding}. Likely cause: {cause or likely_cause(pois, lat, lon)}. "
            "To use them all the same, give --set model.min_coverage=0"
        )
    say(summary)
    width = len(f"{len(found):,}")
    for region in by_region(lat, lon, found, _REGIONS_SHOWN):
        say(f"  {region.covered / region.stays:4.0%} of {region.stays:>{width},} {region.name}")


def fit_to_stays(pois: Pois, stays: Sequence[Stay], settings: Settings) -> Model:
    return fit(pois, [s.lat for s in stays], [s.lon for s in stays], settings, [s.user for s in stays])


def fit_to_live_stays(pois: Pois, settings: Settings) -> Model:
    """To the stays in the workers' committed histories. It only reads, so the workers go on undisturbed."""
    from geokin.kafka.connection import run_command
    from geokin.kafka.reader import read_table
    from geokin.kafka.topics import Internal
    from geokin_schemas.history import decode_history

    lat, lon, sizes = array("d"), array("d"), []

    async def read() -> None:
        async for _, value in read_table(settings.kafka, Internal.HISTORIES):
            if history := decode_history(value):
                lat.frombytes(history.stays["lat"].tobytes())
                lon.frombytes(history.stays["lon"].tobytes())
                sizes.append(len(history.stays))

    run_command(read())
    to_standard_error(f"{len(lat):,} stays in the live histories of {len(sizes):,} users")
    return fit(pois, lat, lon, settings, np.repeat(np.arange(len(sizes)), sizes))
