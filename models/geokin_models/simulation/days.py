"""What people do, day by day: the true stays."""

from dataclasses import dataclass

import numpy as np

from geokin_models.localtime import DAY_S
from geokin_models.simulation.city import UTC_OFFSET_S, City
from geokin_models.simulation.people import PARTS_OF_DAY, Indices, People
from geokin_schemas.columns import Floats

START_S = 1_709_510_400 - UTC_OFFSET_S  # local midnight, Monday 4 March 2024
SETTING_OUT_H = (8.0, 11.6, 13.6, 18.0, 21.3)  # for each part of the day, and then for home
OUTING_ODDS = {"workday": (0.0, 0.25, 0.0, 0.45), "free": (0.4, 0.55, 0.65, 0.5)}
TOGETHER_ODDS = {"workday": (0.0, 0.0, 0.0, 0.15), "free": (0.1, 0.2, 0.25, 0.3)}
SHORTEST_STAY_S = 40 * 60
SHORTEST_TRIP_M = 600  # two stays any closer could fairly be called one


@dataclass
class Itineraries:
    """One row per stay, by person and then by time."""

    person: Indices
    poi: Indices
    arrived_s: Floats
    left_s: Floats


def live(rng: np.random.Generator, city: City, people: People, days: int) -> Itineraries:
    count = len(people.home)
    here, since_s = people.home.copy(), np.full(count, float(START_S))
    ended = []
    for day in range(days):
        for part, hour in enumerate(SETTING_OUT_H):
            there = _destinations(rng, city, people, day, part) if part < PARTS_OF_DAY else people.home
            trip_m = np.abs(city.position[there] - city.position[here])
            go = np.flatnonzero(trip_m >= SHORTEST_TRIP_M)
            planned_s = START_S + day * DAY_S + hour * 3600 + people.lateness_s[go] + rng.normal(0, 900, len(go))
            left_s = np.maximum(planned_s, since_s[go] + SHORTEST_STAY_S).round()
            ended.append((go, here[go], since_s[go], left_s))
            travel_s = np.minimum(trip_m[go] / 1.3, 600 + trip_m[go] / 7) * rng.uniform(0.9, 1.2, len(go))
            here[go], since_s[go] = there[go], left_s + travel_s.round()
    ended.append((np.arange(count), here, since_s, np.maximum(START_S + days * DAY_S, since_s + SHORTEST_STAY_S)))
    columns = [np.concatenate(column) for column in zip(*ended, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return Itineraries(*(column[order] for column in columns))


def _destinations(rng: np.random.Generator, city: City, people: People, day: int, part: int) -> Indices:
    count = len(people.home)
    kind = "workday" if day % 7 < 5 else "free"
    working = (people.work != people.home) & (kind == "workday")
    outing = people.choose_outings(rng, city, part)
    goes_out = rng.random(count) < np.where(working, OUTING_ODDS["workday"][part], OUTING_ODDS["free"][part])
    alone = np.where(goes_out, outing, np.where(working & (part < PARTS_OF_DAY - 1), people.work, people.home))
    joins = (rng.random(count) < TOGETHER_ODDS[kind][part])[people.circle] & (rng.random(count) < 0.7)
    return np.where(joins, outing[people.circle], alone)
