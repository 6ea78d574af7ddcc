import numpy as np
import polars as pl
import pytest

from geokin.settings import Settings
from geokin_models.pois.index import Pois
from geokin_models.semantic.model import fit_model
from geokin_schemas.history import decode_history
from geokin_schemas.inputs import Control, Post
from geokin_schemas.outputs import Topic
from tests.models.stays.days import START_S, Day, assert_spans, commute
from tests.streams.stages.driver import Driver, fixes_of


class Spy:
    """A tagger that notes where each post was said to be."""

    def __init__(self):
        self.positions = []

    def tag(self, texts, lat, lon, time_s):
        self.positions += zip(lat, lon, strict=True)
        return [[] for _ in texts]


def post(driver, minute=0, **fields):
    record = Post(**{"id": "p", "user": "u", "time": START_S + minute * 60, "text": "在同济大学"} | fields)
    return driver.take(driver.stages.posts([record], lambda row: f"posts:{row}"))


def restarted(driver, **options):
    stages = Driver(**options).stages
    for name, table in driver.stages.tables.items():
        stages.tables[name].restore({key: value for key, value in table.take_changes() if value})
    driver.stages = stages


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [(0, value, "bad_time") for value in (np.nan, np.inf, -1, 0, START_S * 1000)]
    + [(1, value, "bad_position") for value in (np.nan, 400, -90.1)]
    + [(2, -np.inf, "bad_position"), (slice(1, 3), 0, "bad_position"), (slice(1, 3), 1e-4, "bad_position")],
)
def test_a_bad_fix_is_rejected_and_spoils_nothing(column, value, reason):
    rows, driver = Day().stay(60).rows, Driver()
    rows[30, column] = value
    batch = fixes_of(rows)
    batch.source = lambda row: f"day.csv:{row}"
    driver.take(driver.stages.fixes(batch))
    assert [(r.user, r.reason, r.source) for r in driver.rejects] == [("u", reason, "day.csv:30")]
    assert_spans(driver.final(), [(0, 59)], within=0)
    assert +driver.stages.counts == {"used": 59, "rejected": 1}


@pytest.mark.parametrize("accuracy", [np.nan, -1, 0, np.inf])
def test_an_unknown_accuracy_loses_no_stay(accuracy):
    driver = Driver()
    driver.send(Day().stay(60, accuracy=accuracy).go(10, 9000, accuracy=accuracy).stay(60, accuracy=accuracy).rows)
    assert_spans(driver.final(), [(0, 60), (70, 129)])


def test_empty_batches_give_nothing():
    driver = Driver()
    assert driver.stages.fixes(fixes_of([])) == driver.visit([]) == driver.stages.posts([], str) == []
    assert [list(table.take_changes()) for table in driver.stages.tables.values()] == [[], []]


@pytest.mark.parametrize("left_s", [START_S - 1, np.nan, 1e13])
def test_a_visit_with_a_bad_departure_is_rejected(left_s):
    driver = Driver()
    driver.visit([(START_S, 39.9, 116.4, left_s)])
    assert ([reject.reason for reject in driver.rejects], driver.stays) == (["bad_time"], [])


def test_stays_get_their_category_and_poi():
    frame = pl.DataFrame({"id": ["1"], "name": ["Luckin"], "category": ["cafe"], "lat": [39.9], "lon": [116.4]})
    driver = Driver(model=fit_model(Pois.from_frame(frame), [], [], Settings.of().model))
    driver.send(commute()[:990])
    home, work = driver.stays
    assert (home.category, home.poi.name, work.category, work.poi) == ("cafe", "Luckin", None, None)


def test_the_stored_history_is_the_one_taken():
    driver = Driver()
    driver.send(commute())
    driver.control("hide")
    taken = driver.stages.take_histories()["u"]
    ((key, value),) = driver.stages.tables["histories"].take_changes()
    assert (key, len(taken.stays), taken.hidden, decode_history(value).hidden) == (b"u", 3, True, True)
    assert (decode_history(value).stays == taken.stays).all()
    assert driver.stages.take_histories() == {}
    driver.control("show")
    assert not driver.stages.take_histories()["u"].hidden


def test_a_post_borrows_its_authors_position_when_it_is_known():
    rows, driver = Day().stay(300).go(60, 30_000).rows, Driver(tagger=(spy := Spy()))
    driver.send(rows)
    for minute in (100, 340, 500):
        post(driver, minute)
    post(driver, 100, user="stranger", id="q")
    post(driver, 100, lat=1.0, lon=2.0)
    expected = [(39.9, 116.4), rows[340, 1:3], (np.nan, np.nan), (np.nan, np.nan), (1, 2)]
    np.testing.assert_allclose(spy.positions, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"text": "长" * 1_000_000}, "too_large"),
        ({"time": 1e300}, "bad_time"),
        ({"lat": 91.0, "lon": 0.0}, "bad_position"),
        ({"lat": 39.9}, "bad_position"),
    ],
)
def test_a_bad_post_is_rejected(fields, reason):
    (output,) = post(Driver(tagger=Spy()), **fields)
    assert (output.topic, output.value.reason, output.value.source) == (Topic.REJECTED, reason, "posts:0")
    assert len(output.value.input) <= 1000


def test_an_edited_post_has_a_higher_revision_even_after_a_restart():
    driver = Driver(tagger=Spy())
    (first,) = post(driver)
    restarted(driver, tagger=Spy())
    (second,) = post(driver, text="在外滩")
    assert (second.key, second.value.text) == (first.key, "在外滩")
    assert second.value.revision > first.value.revision


def test_nothing_from_before_a_forget_comes_back_and_later_data_starts_afresh():
    rows, driver = commute(2), Driver(tagger=Spy())
    driver.send(rows[:1500], device="phone")
    driver.send(rows[:1500], "other")
    driver.control("forget", time=rows[1500, 0])
    assert {stay.user for stay in driver.stays} == {"other"}
    assert driver.stages.take_histories()["u"] is None
    restarted(driver, tagger=Spy())
    rows[7, 1] = 400
    assert driver.send(rows[:1501]) == driver.visit([(*rows[0, :3], rows[9, 0])]) == post(driver) == []
    assert driver.stages.counts["forgotten"] == 1501
    driver.send(rows[1400:2000], device="phone")
    assert driver.control("forget", time=rows[1500, 0]) == []
    assert_spans([stay for stay in driver.final() if stay[0] == "u"], [(1501, 1920), (1940, 1999)], within=1)


def test_a_forget_leaves_only_cut_offs_in_the_tables():
    driver, tables = Driver(), {"detectors": {}, "histories": {}}
    for act in (lambda: driver.send(commute(), device="phone"), lambda: driver.control("forget", time=2e9)):
        act()
        for name, table in tables.items():
            table.update(driver.stages.tables[name].take_changes())
    assert [len(value) for table in tables.values() for value in table.values() if value] == [9, 32]
    assert decode_history(tables["histories"][b"u"]) is None


def test_a_visit_after_the_cut_off_survives_a_forget_that_is_read_later():
    driver = Driver()
    driver.visit([(START_S + at_s, 39.9, 116.4, START_S + at_s) for at_s in (0, 600)])
    driver.control("forget", time=START_S + 300)
    assert_spans(driver.final(), [(10, 10)], within=0)


def test_muted_input_brings_the_detectors_up_to_the_histories():
    rows, live, reread = commute(2), Driver(), Driver()
    log = [
        fixes_of(rows[:700]),
        Control(control="forget", users=["u"], time=rows[750, 0]),
        fixes_of(rows[700:1700]),
        Control(control="flush", users=["u"], time=0),
    ]
    for item in log:
        kind = "control" if isinstance(item, Control) else "fixes"
        getattr(live.stages, kind)(item)
        assert getattr(reread.stages, kind)(item, muted=True) == []
    assert (list(reread.stages.tables["histories"].take_changes()), reread.stages.counts) == ([], {})
    assert reread.stages.tables["detectors"].take_changes() == live.stages.tables["detectors"].take_changes()
    reread.stages.tables["histories"].restore(dict(live.stages.tables["histories"].take_changes()))
    assert reread.send(rows[1700:]) == live.send(rows[1700:]) != []
