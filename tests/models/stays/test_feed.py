import numpy as np
import pytest

from geokin_models.stays import feed
from geokin_schemas.errors import GeokinError
from tests.models.stays.days import START_S, Day, assert_spans, commute, wander
from tests.streams.stages.driver import Driver, final_stays

both_presets = pytest.mark.parametrize("preset", ["ties", "paper"])
seeds = pytest.mark.parametrize("seed", range(6))
COMMUTE = [(0, 480), (500, 980), (1000, 1439)]


def delayed(rows, seed, up_to_s):
    return rows[np.argsort(rows[:, 0] + np.random.default_rng(seed).uniform(0, up_to_s, len(rows)))]


def stored(driver):
    return dict(driver.stages.tables["detectors"].take_changes())


@both_presets
@seeds
def test_batches_change_neither_the_stays_nor_the_stored_state(preset, seed):
    rows = delayed(wander(seed, 40), seed, 20_000)
    users = np.random.default_rng(seed).choice(["a", "b", "c"], len(rows), p=[0.8, 0.1, 0.1])
    results = []
    for batch in (None, 3, 100):
        driver = Driver(preset)
        driver.send(rows, users, batch=batch)
        results.append((driver.final(), stored(driver), driver.stages.counts))
    assert results[0] == results[1] == results[2]
    assert results[0][2].total() == len(rows)


@both_presets
@seeds
def test_flushes_and_restarts_change_nothing(preset, seed):
    rows, driver = delayed(wander(seed), seed, 7200), Driver(preset)
    tables = {name: {} for name in driver.stages.tables}
    for number, part in enumerate(np.array_split(rows, 30)):
        driver.send(part, device="phone")
        if number % 2:
            driver.flush()
        restarted = Driver(preset).stages
        for name, table in tables.items():
            table.update(driver.stages.tables[name].take_changes())
            restarted.tables[name].restore(table)
        driver.stages = restarted
    assert driver.final() == final_stays(rows, preset, device="phone")


@both_presets
@seeds
def test_fixes_late_within_the_horizon_give_exactly_the_ordered_stays(preset, seed):
    rows = wander(seed)
    assert final_stays(delayed(rows, seed, 3600), preset, batch=11) == final_stays(rows, preset)


@both_presets
@seeds
def test_the_same_data_again_changes_nothing(preset, seed):
    rows, driver, rng = wander(seed, 400), Driver(preset, history={"max_stays": 3}), np.random.default_rng(seed)
    driver.send(rows)
    driver.flush()
    stored(driver)
    for again in (rows, rows[len(rows) // 2 :], rng.permutation(rows)[::50]):
        assert driver.send(again) + driver.flush() == []
    assert stored(driver) == {}


@pytest.mark.parametrize("batch", [None, 7])
@pytest.mark.parametrize("missing", [(400, 1100), (200, 380), (470, 650), (490, 990), (0, 700), (960, 1020)])
def test_a_backlog_merges_with_the_stays_around_it(missing, batch):
    rows = commute()
    late = slice(*missing)
    stays = final_stays(np.concatenate([np.delete(rows, late, axis=0), rows[late]]), batch=batch)
    assert_spans(stays, COMMUTE, within=1)
    assert [stay[6:] for stay in stays] == [stay[6:] for stay in final_stays(rows)]


def test_a_backlog_splits_an_inferred_stay_in_one_batch():
    rows, driver = commute(), Driver()
    driver.send(np.delete(rows, slice(400, 1100), axis=0))
    assert_spans(driver.final(), [(0, 1439)])
    driver.send(rows[400:1100])
    assert_spans(driver.final(), COMMUTE)


def test_a_backlog_that_joins_two_stays_tombstones_the_second():
    rows, driver = Day().stay(3000).rows, Driver()
    driver.send(np.delete(rows, slice(100, 2000), axis=0))
    driver.flush()
    first, second = (stay.id for stay in driver.stays)
    outputs = driver.send(rows[100:2000])
    assert [(output.key, output.value is None) for output in outputs] == [(second, True), (first, False)]


def test_a_backlog_completes_a_halt_that_was_too_short():
    rows = Day().go(60, 20_000).stay(40).go(400, 200_000).rows
    assert_spans(final_stays(np.concatenate([rows[:80], rows[200:], rows[80:200]]), batch=10), [(60, 100)])


def test_old_history_replayed_for_a_live_user_yields_its_stays():
    old, live, driver = commute(20, start_s=START_S - 1e8), commute(), Driver(history={"max_stays": 5})
    driver.send(live[:600])
    for old_part, live_part in zip(np.array_split(old, 100), np.array_split(live[600:], 100), strict=True):
        driver.send(np.concatenate([old_part, live_part]))
    np.testing.assert_allclose(
        [stay[1:5] for stay in driver.final()],
        [stay[1:5] for stay in final_stays(np.concatenate([old, live]))],
        rtol=0,
        atol=3e-5,
    )


@pytest.mark.parametrize("order", [np.flipud, np.random.default_rng(0).permutation])
def test_a_day_in_any_order_gives_its_stays(order):
    assert_spans(final_stays(order(commute()), batch=20), COMMUTE, within=10)


def test_fixes_dealt_out_to_partitions_and_read_in_turn_still_give_their_stays():
    rows = commute()
    order = np.argsort(np.random.default_rng(0).integers(0, 12, len(rows)), kind="stable")
    assert_spans(final_stays(rows[order], batch=50), COMMUTE, within=2)


def test_state_stays_small_at_one_fix_a_second_for_a_month():
    driver, sizes = Driver(), []
    day = commute(interval_s=1)
    for _ in range(30):
        driver.send(day)
        day[:, 0] += 86_400
        sizes += map(len, stored(driver).values())
    assert len(driver.final()) == 61
    assert max(sizes) < 8000


@both_presets
def test_state_is_bounded_under_random_clocks(preset):
    rng, driver = np.random.default_rng(0), Driver(preset)
    rows = commute(5)
    rows[:, 0] = rng.uniform(7e8, 3e9, len(rows))
    driver.send(rows)
    assert len(stored(driver)[b"u"]) < 20_000


def test_a_stay_is_emitted_on_qualifying_every_two_hours_and_on_closing():
    rows, driver = Day().stay(300).go(5, 5000).rows, Driver()
    emitted = [(minute, out.value.status) for minute, row in enumerate(rows) for out in driver.send([row])]
    assert emitted == [(30, "ongoing"), (120, "ongoing"), (240, "ongoing"), (301, "closed")]
    assert len(driver.stays) == 1


def test_a_flush_brings_the_last_stay_up_to_date_once():
    driver = Driver()
    driver.send(Day().stay(50).rows, batch=1)
    assert (driver.stages.quiet(), driver.stages.quiet(), driver.stages.unflushed()) == ([], ["u"], ["u"])
    (output,) = driver.flush()
    assert (output.value.left_at.timestamp(), output.value.status) == (START_S + 49 * 60, "ongoing")
    assert driver.control("flush", ["u", "nobody"]) == driver.stages.unflushed() == []


def test_users_do_not_disturb_each_other_as_the_arena_grows():
    tracks = {f"u{seed:02}": wander(seed, 15) for seed in range(40)}
    rows, users = np.concatenate(list(tracks.values())), np.repeat(list(tracks), list(map(len, tracks.values())))
    order = np.argsort(rows[:, 0], kind="stable")
    alone = [stay for user, track in tracks.items() for stay in final_stays(track, user=user)]
    assert final_stays(rows[order], user=users[order], batch=500) == alone


@pytest.mark.parametrize("fixes", [7, 8, 9, 20])
def test_new_users_who_fill_their_first_block_at_once_stay_within_the_arena(monkeypatch, fixes):
    kernel, spare = feed.feed, 100

    def guarded(tracks, runs, arena, *rest):
        """The kernel checks no bounds, so it gets an arena with a margin that must stay untouched."""
        padded = np.concatenate([arena, np.zeros(spare, arena.dtype)])
        room = kernel(tracks, runs, padded[: len(arena)], *rest)
        assert not padded[len(arena) :]["time_s"].any()
        arena[:] = padded[: len(arena)]
        return room

    monkeypatch.setattr(feed, "feed", guarded)
    rows, driver = Day().stay(fixes).rows, Driver()
    driver.send(np.tile(rows, (300, 1)), np.repeat([f"u{number}" for number in range(300)], len(rows)))
    assert driver.stages.counts["used"] == 300 * len(rows)


@pytest.mark.parametrize(("damage", "message"), [(lambda v: b"\2" + v[1:], "version 1"), (lambda v: v[:-3], "damaged")])
def test_unknown_or_damaged_state_is_refused(damage, message):
    driver = Driver()
    driver.send(commute())
    for table in driver.stages.tables.values():
        with pytest.raises(GeokinError, match=message):
            table.restore({key: damage(value) for key, value in table.take_changes()})
