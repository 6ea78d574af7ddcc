import json
from urllib.parse import parse_qsl

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin.http.phones import read_request
from geokin.http.refusal import Refusal
from geokin.http.upload import Upload
from geokin_schemas.inputs import Fix, FixBatch, Post

T = 1709539200  # 2024-03-04T08:00:00Z


def read(body=b"", query="", headers=None, max_points=100):
    upload = Upload("ann", max_points)
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    reply = read_request(upload, body, dict(parse_qsl(query)), headers or {})
    return upload, json.loads(reply)


def feature(time="2024-03-04T01:00:00-0700", coordinates=(121.5, 31.25), **properties):
    geometry = {"type": "Point", "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"timestamp": time, **properties}}


OWNTRACKS = {"_type": "location", "lat": 31.25, "lon": 121.5, "tst": T, "acc": 12, "tid": "zz"}
COORDS = {"latitude": 31.25, "longitude": 121.5, "accuracy": 12}
TRACCAR = f"id=phone&timestamp={T}&lat=31.25&lon=121.5&accuracy=12"


@pytest.mark.parametrize(
    ("request_", "device"),
    [
        ({"body": OWNTRACKS, "headers": {"X-Limit-D": "phone"}}, "phone"),
        ({"body": OWNTRACKS | {"topic": "owntracks/bob/phone"}}, "phone"),
        ({"body": {"locations": [feature(horizontal_accuracy=12, device_id="")]}}, None),
        ({"query": TRACCAR}, "phone"),
        ({"body": TRACCAR.encode(), "query": "token=secret"}, "phone"),
        (
            {"body": {"device_id": "phone", "location": {"timestamp": "2024-03-04T08:00:00.000Z", "coords": COORDS}}},
            "phone",
        ),
        ({"query": f"lat=31.25&lon=121.5&timestamp={T}000&hdop=12.0"}, None),
        ({"query": "lat=31.25&longitude=121.5&time=2024-03-04T08:00:00.000Z&acc=12&hdop=0.9"}, None),
        ({"query": "lat=31.25&longitude=121.5&time=2024-03-04T16:00:00.000+08:00&acc=12"}, None),
        ({"body": {"time": T, "lat": 31.25, "lon": 121.5, "accuracy": 12}}, None),
        (
            {"body": [{"user": "ann", "time": [T], "lat": [31.25], "lon": [121.5], "accuracy": [12], "device": "a"}]},
            "a",
        ),
    ],
)
def test_every_client_gives_the_same_fix(request_, device):
    upload, _ = read(**request_)
    assert upload.rejected == []
    assert [msgspec.json.decode(r, type=Fix) for r in upload.fix_records()] == [Fix("ann", T, 31.25, 121.5, 12, device)]


def test_each_client_gets_the_reply_that_it_waits_for():
    assert read(OWNTRACKS)[1] == []
    assert read({"locations": []})[1] == {"result": "ok"}


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"body": {"_type": "waypoint", "lat": 1, "lon": 2, "tst": T}},
        {"body": b"id=phone&timestamp=1709539200&batt=50"},
        {"body": {"locations": [feature(action="paused"), feature(type="trip")], "current": feature()}},
    ],
)
def test_what_is_no_fix_is_passed_over(request_):
    upload, _ = read(**request_)
    assert (upload.fixes, upload.rejected) == ({}, [])


def test_each_point_of_a_batch_is_judged_alone():
    points = [feature(horizontal_accuracy=-1), feature("soon"), feature(coordinates=["x", 1]), 7, {}, feature(T + 60)]
    upload, _ = read({"locations": points})
    assert [r.reason for r in upload.rejected] == ["bad_time", "wrong_type", "wrong_type", "missing_field"]
    (batch,) = (msgspec.json.decode(record, type=FixBatch) for record in upload.fix_records())
    assert (batch.time, batch.accuracy) == ([T, T + 60], [None, None])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"{nonsense", "malformed"),
        (b"[" * 5000, "malformed"),
        ({"_type": "encrypted", "data": "x"}, "malformed"),
        ({"time": [T, T], "lat": [1], "lon": [1, 2]}, "ragged_arrays"),
        ({"time": "2024-03-04 08:00:00", "lat": 1, "lon": 2}, "bad_time"),
        ({"time": T, "lat": True, "lon": 2}, "wrong_type"),
        (b"timestamp=1709539200&lat=nan&lon=2", "wrong_type"),
        ({"control": "forget", "users": ["bob"], "time": T}, "missing_field"),
        ({"time": T, "text": 5}, "wrong_type"),
        ({"time": T, "text": "字" * 200_000}, "too_large"),
    ],
)
def test_unusable_input_becomes_a_reject(body, reason):
    upload, _ = read(body)
    assert ([r.reason for r in upload.rejected], upload.fixes, upload.posts) == ([reason], {}, [])


def test_a_reject_holds_no_token():
    upload, _ = read({"time": "never", "lat": 1, "lon": 2, "key": "gk_0123abcd"})
    assert "0123abcd" not in upload.rejected[0].input


def test_a_post_sent_twice_has_one_id():
    first, second = (read({"time": T, "text": "在外滩"})[0].posts for _ in range(2))
    assert first == second
    assert msgspec.json.decode(first[0], type=Post).user == "ann"


def test_another_user_and_too_many_points_are_refused():
    for body, status in ({"user": "bob", "time": T, "lat": 1, "lon": 2}, 403), ({"locations": [feature()] * 101}, 413):
        with pytest.raises(Refusal) as refusal:
            read(body)
        assert refusal.value.status == status


KEYS = ["_type", "locations", "location", "coords", "properties", "geometry", "coordinates", "timestamp", "topic"]
KEYS += ["time", "tst", "lat", "lon", "accuracy", "text", "id", "device"]
LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.sampled_from(["location", "1", ":"])
)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner))


@given(VALUES | st.binary())
def test_any_body_gives_only_valid_records_of_the_tokens_user(body):
    upload, _ = read(body, max_points=10_000)
    for record in upload.fix_records():
        kind = FixBatch if isinstance(json.loads(record)["time"], list) else Fix
        assert msgspec.json.decode(record, type=kind).user == "ann"
    assert all(msgspec.json.decode(post, type=Post).user == "ann" for post in upload.posts)


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_epoch_times_of_any_unit(per_second):
    upload, _ = read({"time": T * per_second, "lat": 31.25, "lon": 121.5})
    assert upload.fixes == {None: [(T, 31.25, 121.5, None)]}
