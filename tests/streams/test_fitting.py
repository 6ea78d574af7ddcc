import json
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from geokin.cli.main import main
from geokin.fitting import fit
from geokin.settings import Settings
from geokin_models.pois.datum import to_wgs84
from geokin_models.semantic.model import Model
from geokin_schemas.errors import GeokinError
from tests.models.semantic.town import stays, town, town_frame

SETTINGS = Settings.of(model={"layers": [4]})


def report(pois, lat, lon, settings=SETTINGS):
    said = []
    fit(pois, lat, lon, settings, np.zeros(len(lat)), said.append)
    return said


def test_coverage_is_reported_by_region():
    lat, lon, _ = stays(300, 1, districts=15)
    assert report(town(), np.append(lat, [40.7] * 100), np.append(lon, [-74.0] * 100)) == [
        "300 of 400 stays (75%) have a POI in reach",
        "  100% of 300 near 40N 116E (Asia/Shanghai)",
        "    0% of 100 near 41N 74W (America/New_York)",
    ]


@pytest.mark.parametrize(
    ("pois_at", "stays_at", "cause"),
    [
        ((24.9, 60.2), (60.2, 24.9), "swapped"),
        ((40.7, 74.0), (40.7, -74.0), "longitudes have the wrong sign"),
        ((33.9, 151.2), (-33.9, 151.2), "latitudes have the wrong sign"),
        ((31.2, 121.4), (39.9, 116.3), r"another city: the typical stay is 1,0\d\d km"),
        ((60.2, 24.9), (60.25, 24.9), r"another district: the typical stay is 5\.\d km"),
    ],
)
def test_pois_that_miss_the_data_are_refused_with_the_cause(pois_at, stays_at, cause):
    pois = town(districts=3, lat=pois_at[0], lon=pois_at[1])
    with pytest.raises(GeokinError, match=cause) as refusal:
        report(pois, [stays_at[0]] * 10, [stays_at[1]] * 10)
    assert not re.search(rf"{abs(stays_at[0]):.0f}\.\d", str(refusal.value))
    assert report(pois, [stays_at[0]], [stays_at[1]], Settings.of(model={"min_coverage": 0}))[0].startswith("0 of 1")


@pytest.mark.parametrize("datum", ["gcj02", "bd09"])
def test_an_undeclared_datum_is_named(datum):
    pois = town()
    lat, lon = to_wgs84(pois.lat, pois.lon, datum)
    for rows in (slice(None), slice(5)):
        with pytest.raises(GeokinError, match=f"--pois {datum}:FILE"):
            report(pois, lat[rows], lon[rows])
    with pytest.raises(GeokinError, match=f"--datum {datum}"):
        report(pois, 2 * pois.lat - lat, 2 * pois.lon - lon)


def geokin(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_command_fits_from_pois_alone_and_from_ten_stays_of_three_users(tmp_path):
    town_frame().write_csv(tmp_path / "pois.csv")
    visits = {"user": list("abcabcabca"), "time": 1.7e9 + 9000 * np.arange(10), "lat": 39.9}
    pl.DataFrame(visits | {"lon": 116.3 + np.arange(10) // 3 / 100}).write_csv(tmp_path / "visits.csv")
    history = ["--visits", tmp_path / "visits.csv"]
    said = {}
    for name, arguments in {"alone": [], "first": history, "second": history}.items():
        result = geokin("fit", *arguments, "--pois", tmp_path / "pois.csv", "-o", tmp_path / name)
        assert (result.exit_code, result.stdout) == (0, ""), result.output
        said[name] = result.stderr
    assert "POIs alone" in said["alone"]
    assert "10 of 10 stays" in said["first"]
    alone, first, second = (Model.load(tmp_path / name).id for name in said)
    assert alone != first == second


def test_the_command_wants_pois_and_one_source_of_stays(tmp_path):
    assert "--pois" in geokin("fit", "-o", tmp_path).stderr
    assert "not both" in geokin("fit", tmp_path, "--broker", "127.0.0.1:1", "--pois", tmp_path, "-o", tmp_path).stderr


def test_the_command_learns_from_the_visits_in_a_google_timeline(tmp_path):
    town_frame().write_csv(tmp_path / "pois.csv")
    span = {"startTime": "2024-03-14T16:30:00+08:00", "endTime": "2024-03-14T17:30:00+08:00"}
    visit = span | {"visit": {"topCandidate": {"placeLocation": "geo:39.9,116.3"}}}
    (tmp_path / "ann.json").write_text(json.dumps([visit]))
    said = geokin("fit", tmp_path / "ann.json", "--pois", tmp_path / "pois.csv", "-o", tmp_path / "model").stderr
    assert "1 of 1 stays" in said
