import numpy as np
import pytest

from geokin_schemas.errors import GeokinError
from geokin_schemas.history import CANDIDATE, Ledger, decode_history

STAYS = np.zeros(3, CANDIDATE)
STAYS["lat"], STAYS["ranked"] = [39.9, 1, -16.8], [True, False, True]
STORED = Ledger(hidden=True, candidates=STAYS.tobytes()).encode()


def test_a_stored_history_is_the_ranked_candidates():
    history = decode_history(STORED)
    assert history.hidden
    assert history.stays["lat"].tolist() == [39.9, -16.8]


@pytest.mark.parametrize("stored", [b"", b"\2" + STORED[1:]])
def test_an_unknown_version_is_refused(stored):
    with pytest.raises(GeokinError, match="version 1"):
        decode_history(stored)
