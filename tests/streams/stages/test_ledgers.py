import tracemalloc

import numpy as np
import pytest

from geokin.stages.ledgers import Ledgers
from geokin_schemas.history import CANDIDATE, Ledger


@pytest.mark.parametrize("decimals", [7, 12])
@pytest.mark.parametrize("stays", [0, 1, 7, 8, 9, 500])
def test_any_ledger_is_the_same_after_storing_and_after_restoring(stays, decimals):
    rng = np.random.default_rng(stays)
    rows = np.frombuffer(bytearray(rng.bytes(stays * CANDIDATE.itemsize)), CANDIDATE)
    rows["lat"], rows["lon"] = rng.uniform(-180, 180, (2, stays)).round(decimals)
    ledger = Ledger(True, 7, 3, 1.5e9, rows.tobytes())
    written, restored = Ledgers(), Ledgers()
    written.write("安", ledger)
    restored.restore({"安".encode(): Ledger(stay_revision=1).encode()})
    restored.restore(dict(written.take_changes()))
    assert written.read("安") == restored.read("安") == ledger
    assert written.forgotten_s == restored.forgotten_s == {"安": 1.5e9}
    assert [*written.take_changes(), *restored.take_changes()] == []


def test_changes_are_as_they_were_when_taken():
    ledgers = Ledgers()
    ledgers.write("ann", Ledger(stay_revision=1))
    changes = ledgers.take_changes()
    ledgers.write("ann", Ledger(stay_revision=2))
    ledgers.pack()
    assert [Ledger.decode(value).stay_revision for _, value in [*changes, *ledgers.take_changes()]] == [1, 2]


def test_stored_ledgers_take_about_a_third_of_their_size():
    rng, rows, ledgers = np.random.default_rng(0), np.zeros(200, CANDIDATE), Ledgers()
    rows["arrived_s"] = 1.7e9 + rng.integers(30_000, size=200).cumsum()
    rows["left_s"], rows["fixes"] = rows["arrived_s"] + rng.integers(9000, size=200), rng.integers(200, size=200)
    rows["lat"], rows["lon"] = rng.normal([[31.2], [121.4]], 0.03, (2, 200)).round(7)
    tracemalloc.start()
    ledgers.restore({str(user).encode(): Ledger(candidates=rows.tobytes()).encode() for user in range(100)})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100 * rows.nbytes * 0.37
