"""What a phone reports of one person's days: noisy, gappy and now and then wrong."""

import numpy as np
from numpy.typing import NDArray

from geokin_models.localtime import DAY_S
from geokin_models.simulation.city import scatter, to_degrees
from geokin_schemas.columns import Floats

Positions = NDArray[np.complex128]

SLEEP_ODDS = 0.3  # of a stay: the phone goes quiet soon after arriving, and wakes around the departure
OUTAGES_PER_DAY = 1.0
COARSE_SPELLS_PER_DAY = 2.0  # positions from cell towers, with an honest accuracy
SPIKE_ODDS = 0.003  # of a fix: far off, with a good accuracy
ZERO_ODDS = 0.0005
REPEAT_ODDS = 0.005
NO_ACCURACY_ODDS = 0.2  # of a phone


def record(
    rng: np.random.Generator, places: Positions, arrived_s: Floats, left_s: Floats, interval_s: float
) -> dict[str, Floats]:
    """The columns `time`, `lat`, `lon` and `accuracy` of the fixes around one person's stays."""
    time_s = np.arange(arrived_s[0], left_s[-1], interval_s)
    time_s = np.floor(time_s + rng.uniform(0, 0.3 * interval_s, len(time_s)))
    asleep = rng.random(len(places)) < SLEEP_ODDS
    dozing_s = arrived_s + interval_s + rng.uniform(60, 900, len(places))
    waking_s = left_s + rng.uniform(-300, 240, len(places))
    silent = _during(time_s, dozing_s[asleep], waking_s[asleep]) | _spells(rng, time_s, OUTAGES_PER_DAY)
    time_s = time_s[~silent]
    count = len(time_s)

    accuracy_m = np.where(_during(time_s, arrived_s, left_s), 25, 10) * rng.lognormal(0, 0.4, count)
    reports_accuracy = rng.random() >= NO_ACCURACY_ODDS
    if reports_accuracy:
        coarse = _spells(rng, time_s, COARSE_SPELLS_PER_DAY)
        accuracy_m[coarse] = rng.uniform(300, 1500, coarse.sum())
    position = _path(rng, places, arrived_s, left_s, time_s) + scatter(rng, accuracy_m / 1.5, count)
    spikes = np.flatnonzero(rng.random(count) < SPIKE_ODDS)
    position[spikes] += rng.uniform(500, 5000, len(spikes)) * np.exp(2j * np.pi * rng.random(len(spikes)))
    lat, lon = to_degrees(position)
    zeros = rng.random(count) < ZERO_ODDS
    lat[zeros] = lon[zeros] = 0

    rows = np.repeat(np.arange(count), 1 + (rng.random(count) < REPEAT_ODDS))
    reported_m = accuracy_m.round() if reports_accuracy else np.full(count, np.nan)
    return {"time": time_s[rows], "lat": lat[rows], "lon": lon[rows], "accuracy": reported_m[rows]}


def _path(rng: np.random.Generator, places: Positions, arrived_s: Floats, left_s: Floats, time_s: Floats) -> Positions:
    """Each trip bends once, and halts there for up to a third of its time."""
    trip_s, trip = np.append(arrived_s[1:] - left_s[:-1], 1), np.append(np.diff(places), 0)
    bend = places + trip * (0.5 + 1j * rng.uniform(-0.25, 0.25, len(places)))
    halt = rng.uniform(0, 1 / 6, len(places))
    times = np.column_stack([arrived_s, left_s, left_s + trip_s * (0.5 - halt), left_s + trip_s * (0.5 + halt)])
    corners: Positions = np.column_stack([places, places, bend, bend]).ravel()
    return np.interp(time_s, times.ravel(), corners)


def _spells(rng: np.random.Generator, time_s: Floats, per_day: float) -> NDArray[np.bool_]:
    """Random spells of 5 to 40 minutes."""
    if not len(time_s):
        return np.zeros(0, bool)
    count = rng.poisson(per_day * (time_s[-1] - time_s[0]) / DAY_S)
    starts_s = rng.uniform(time_s[0], time_s[-1], count)
    return _during(time_s, starts_s, starts_s + rng.uniform(300, 2400, count))


def _during(time_s: Floats, starts_s: Floats, ends_s: Floats) -> NDArray[np.bool_]:
    ends_s = np.maximum(starts_s, ends_s)
    return np.searchsorted(np.sort(starts_s), time_s, "right") > np.searchsorted(np.sort(ends_s), time_s, "right")
