import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin_models.geo import UNITS_PER_DEGREE, distance_m
from geokin_models.stays.layout import ENTRY
from geokin_models.stays.measure import apart_m
from tests.models.stays.days import START_S, Day, assert_spans, wander
from tests.models.stays.literal import cleaned_stays, paper_stays
from tests.streams.stages.driver import Driver, final_stays


@pytest.mark.parametrize(("preset", "literal"), [("paper", paper_stays), ("ties", cleaned_stays)])
@pytest.mark.parametrize("seed", range(12))
def test_the_kernels_agree_with_the_literal_definition(preset, literal, seed):
    rows = wander(seed)
    expected = literal(rows)
    assert expected
    np.testing.assert_allclose([(*s[1:5], s[6]) for s in final_stays(rows, preset)], expected, rtol=0, atol=2e-7)


@given(st.floats(-89.9, 89.9), st.floats(-180, 180), st.floats(-0.02, 0.02), st.floats(-0.02, 0.02))
def test_the_quick_distance_is_the_haversine(lat, lon, north, east):
    entry = np.zeros(1, ENTRY)[0]
    entry["lat"], entry["lon"] = (lat + north) * UNITS_PER_DEGREE, ((lon + east + 180) % 360 - 180) * UNITS_PER_DEGREE
    exact_m = distance_m(lat, lon, entry["lat"] / UNITS_PER_DEGREE, entry["lon"] / UNITS_PER_DEGREE)
    assert apart_m(entry, lat * UNITS_PER_DEGREE, lon * UNITS_PER_DEGREE) == pytest.approx(exact_m, abs=0.005)


@pytest.mark.parametrize("interval_s", [1, 60, 300, 1200])
@pytest.mark.parametrize("offset", [300, 2000, 2_000_000j])
@pytest.mark.parametrize("noise_m", [8, 40])
def test_one_spike_does_not_split_a_stay(interval_s, offset, noise_m):
    day = Day(interval_s, noise_m=noise_m).stay(60).stay(interval_s / 60, offset=offset).stay(61)
    assert_spans(final_stays(day.rows), [(0, 121 + interval_s / 60)], within=1 + interval_s / 60)


def test_spikes_every_few_minutes_do_not_hide_a_stay():
    day = Day()
    for turn in range(12):
        day.stay(3).stay(2, offset=1500 * 1j**turn)
    assert_spans(final_stays(day.stay(2).rows), [(0, 61)])


@pytest.mark.parametrize("faults", [{"offset": 5000}, {"noise_m": 200_000}])
def test_a_long_burst_of_wrong_positions_does_not_split_a_stay(faults):
    assert_spans(final_stays(Day().stay(20).stay(25, **faults).stay(20).rows), [(0, 64)])


@pytest.mark.parametrize("offset", [300, 900, 3000])
def test_a_spike_on_either_side_of_a_night_does_not_split_it(offset):
    assert_spans(final_stays(Day().stay(5).silence(480).stay(1, offset=offset).stay(5).rows), [(0, 490)])
    assert_spans(final_stays(Day().stay(5).stay(1, offset=offset).silence(480).stay(5).rows), [(0, 490)])


def test_a_receiver_that_wakes_a_little_off_does_not_split_a_night():
    assert_spans(final_stays(Day(20).stay(5).silence(480).stay(2, offset=260).stay(40).rows), [(0, 527)])


def test_an_errand_splits_a_stay():
    day = Day().stay(60).go(7, 600).stay(4).go(7, 0).stay(60)
    assert_spans(final_stays(day.rows), [(0, 62), (76, 137)])


def test_leaving_with_the_phone_off_and_coming_back_is_not_a_stay():
    day = Day(5).stay(5).go(4, 6000).silence(600, 0).stay(5)
    assert final_stays(day.rows) == []


@pytest.mark.parametrize("faults", [{"offset": 380, "accuracy": 450}, {"noise_m": 700, "accuracy": 1200}])
@pytest.mark.parametrize("fine", [(10, 10), (0, 20), (20, 0)])
def test_hours_of_coarse_fixes_neither_split_nor_move_a_stay(faults, fine):
    day = Day().stay(fine[0] or 1, **({} if fine[0] else faults)).stay(180, **faults)
    stays = final_stays(day.stay(fine[1] or 1, **({} if fine[1] else faults)).rows)
    assert_spans(stays, [(0, 200)])
    assert distance_m(*stays[0][3:5], *day.origin) < 30


@pytest.mark.parametrize("seed", range(5))
def test_coarse_fixes_count_where_there_is_nothing_better(seed):
    day = Day(seed=seed).stay(120, accuracy=600, noise_m=400)
    stays = final_stays(day.rows)
    assert_spans(stays, [(0, 119)], within=6)
    assert distance_m(*stays[0][3:5], *day.origin) < 150


def test_coarse_fixes_among_fine_ones_do_not_hide_a_move_next_door():
    day = Day().stay(60).go(4, 500)
    for _ in range(30):
        day.stay(1).stay(1, accuracy=800, noise_m=200)
    assert_spans(final_stays(day.rows), [(0, 61), (63, 123)])


@pytest.mark.parametrize("accuracy", [10, 450, 2000])
@pytest.mark.parametrize("m_per_minute", [9, 20, 80])
def test_slow_traffic_is_not_a_stay(accuracy, m_per_minute):
    assert final_stays(Day(noise_m=3).go(180, 180 * m_per_minute, accuracy=accuracy).rows) == []


def test_a_stay_that_begins_off_centre_is_not_split_later():
    day = Day().stay(1, offset=-170).stay(40).stay(40, offset=60)
    assert_spans(final_stays(day.rows), [(0, 80)])


@pytest.mark.parametrize("preset", ["ties", "paper"])
@pytest.mark.parametrize("origin", [(-16.8, 180.0), (78.2, 15.6), (89.99, -180.0), (51.5, 0.0), (0.0, 32.5)])
def test_anywhere_on_earth(preset, origin):
    stays = final_stays(Day(origin=origin, noise_m=30).stay(60).go(5, 900).rows, preset)
    assert_spans(stays, [(0, 60)])
    assert distance_m(*stays[0][3:5], *origin) < 15
    assert -180 <= stays[0][4] <= 180


def test_silence_at_one_place_is_a_stay_up_to_a_day():
    (stay,) = final_stays(Day().stay(1).silence(1439).stay(1).rows)
    assert stay[2] - stay[1] == stay[7] == 86_400
    assert final_stays(Day().stay(1).silence(1440).stay(1).rows) == []


def test_silence_that_ends_nearby_is_a_stay_until_walking_time_before():
    (stay,) = final_stays(Day(noise_m=0).stay(3).silence(177, 840).go(3, 3000).rows)
    assert stay[2] - START_S == pytest.approx(170 * 60, abs=2)
    assert stay[7] == pytest.approx(168 * 60, abs=2)
    assert final_stays(Day().stay(3).silence(177, 1100).go(3, 3000).rows) == []


def test_a_phone_that_reports_seldom_may_be_farther_after_silence():
    assert_spans(final_stays(Day(1200).stay(30).silence(300, 4000).go(60, 50_000).rows), [(0, 318)])
    assert final_stays(Day(1200).stay(30).silence(300, 8000).go(60, 50_000).rows) == []


@pytest.mark.parametrize("shift_s", [-START_S, -619_315_200, -40_000_000, 200_000, 40_000_000, 1e9, 1e12])
@pytest.mark.parametrize("wrong", [1, 5])
def test_a_wrong_clock_blocks_nothing(shift_s, wrong):
    rows = Day().stay(120).go(10, 5000).stay(60).rows
    rows[20 : 20 + wrong, 0] += shift_s
    stays = final_stays(rows, batch=1)
    assert_spans(stays, [(0, 120), (130, 189)])
    assert [stay[5] for stay in stays] == ["closed", "ongoing"]


def test_a_clock_that_is_wrong_for_hours_blocks_nothing():
    driver = Driver()
    driver.send(Day(start_s=START_S + 4e8, origin=(10, 10)).stay(300).rows, batch=7)
    driver.send(Day().stay(300).go(10, 5000).stay(300).rows, batch=7)
    assert_spans(driver.final()[:-1], [(0, 300), (310, 609)])
