import json

import numpy as np
import pytest

from geokin.kafka.batches import Chunk
from geokin.kafka.worker.sources import sources_of
from geokin.settings import Settings
from geokin.stages.decode import Spans
from geokin_models.pois.datum import to_wgs84
from geokin_schemas.errors import GeokinError


def translated(pairs, **worker):
    source = sources_of(Settings.of(worker={"fixes_source": "theirs"} | worker))[-1]
    keys, values = zip(*pairs, strict=True)
    return list(source.translate(Chunk(np.arange(len(pairs)), Spans.of(keys), Spans.of(values), len(pairs))).values)


def test_paths_keys_units_and_numbers_as_text():
    fields = {"user": "$key", "time": "ts", "lon": "at.coordinates.0", "lat": "at.coordinates.1", "device": "unit"}
    value = b'{"ts": "1700000000500", "at": {"coordinates": [116.4, "39.9"]}, "unit": 7, "control": "forget"}'
    [fix] = translated([(b"ann", value)], fixes_fields=fields, source_time_unit="ms")
    assert json.loads(fix) == {"user": "ann", "time": 1_700_000_000.5, "lat": 39.9, "lon": 116.4, "device": "7"}


def test_what_cannot_be_translated_is_left_for_the_decoder():
    pairs = [(b"a", None), (b"a", b"[oops"), (b"\xff", b'{"at": 3, "time": true}')]
    result = translated(pairs, fixes_fields={"user": "$key", "lat": "at.0"}, source_datum="gcj02")
    assert result == [None, b"[oops", b'{"time":true}']


def test_positions_move_to_wgs84():
    [fix] = map(json.loads, translated([(None, b'{"lat": 39.9, "lon": 116.4}')], source_datum="gcj02"))
    lat, lon = to_wgs84(np.array([39.9]), np.array([116.4]), "gcj02")
    assert fix == {"lat": lat[0], "lon": lon[0]} != {"lat": 39.9, "lon": 116.4}


def test_a_batch_is_translated_as_its_single_fixes_are():
    single, batch = b'{"time": 1500, "lat": "39.9", "lon": 116.4}', b'{"time": [1500], "lat": ["39.9"], "lon": [116.4]}'
    found = translated([(None, single), (None, batch)], source_datum="gcj02", source_time_unit="ms")
    assert json.loads(found[1]) == {name: [value] for name, value in json.loads(found[0]).items()}


@pytest.mark.parametrize(
    ("worker", "message"),
    [
        ({"fixes_source": "geokin.fixes"}, "read twice"),
        ({"rebuild_from": "geokin"}, "read twice"),
        ({"source_start": "2024-05-01T00:00"}, "source_start should be"),
        ({"fixes_fields": {"latitude": "y"}}, "latitude"),
    ],
)
def test_a_bad_source_setting_is_named(worker, message):
    with pytest.raises(GeokinError, match=message):
        sources_of(Settings.of(worker=worker))
