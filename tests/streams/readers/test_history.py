import gzip
import os
import struct
import tempfile
import threading
from datetime import UTC, datetime

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin.readers import files, geolife, history, ordering, progress
from geokin.readers.frames import fixes_from_frame, visits_from_frame
from geokin.readers.history import read_fixes
from geokin.readers.settings import InputSettings
from geokin.readers.tally import Tally
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Reason, Rejected
from tests.streams.readers.reading import T0, faults, read, rows_of, write

WHEN = datetime.fromtimestamp(T0, UTC)
TRACK = '<gpx><trk><trkseg><trkpt lat="1" lon="2"><time>2024-03-14T08:30:00Z</time></trkpt></trkseg></trk></gpx>'


def plt(*rows):
    lines = [
        row if isinstance(row, str) else f"{row[1]},116.4,0,9,{(T0 + row[0]) / 86400 + 25569:.10f},d,t" for row in rows
    ]
    return "\r\n".join(["Geolife trajectory", "WGS 84", "Feet", "Reserved 3", "0,2,255,My Track,0,0,2,8", "0", *lines])


@pytest.mark.parametrize("chunk_bytes", [110, 1 << 20])
def test_geolife_is_sorted_stably_in_file_order_and_never_spills(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(geolife, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(history, "GROUP_BYTES", chunk_bytes)
    monkeypatch.setattr(ordering, "RUN_ROWS", 4)
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    write(tmp_path / "007/Trajectory/b.plt", plt((1, 3), "", "39.9,116.4", (0, 4)))
    write(tmp_path / "007/Trajectory/a.plt.gz", gzip.compress(plt((1, 1), (2, 2)).encode()))
    write(tmp_path / "007/Trajectory/c.plt", plt())
    write(tmp_path / "007/labels.txt", "Start Time\tEnd Time")
    write(tmp_path / "010/Trajectory/a.plt", plt((0, 5)))
    rejects = []
    batches = list(read_fixes([tmp_path], InputSettings(), tally := Tally(rejects.append)))
    expected = [("007", 0, 4), ("007", 1, 1), ("007", 1, 3), ("007", 2, 2), ("010", 0, 5)]
    assert rows_of(batches) == [(user, T0 + after_s, lat, 116.4) for user, after_s, lat in expected]
    assert [os.path.basename(batches[0].source(row)) for row in range(2)] == ["b.plt:10", "a.plt.gz:7"]
    assert faults(rejects) == [(9, "malformed")]
    assert len(tally.skipped) == 1 and "c.plt" in tally.skipped[0]


USERS = st.sampled_from([0, 1, 2, 2**16 + 1])
TIMES = st.sampled_from([0.0, 1.0, 2.0, -5.0, 0.001, 1e-7, T0 + 0.25, 1e300])


@given(st.lists(st.lists(st.tuples(USERS, TIMES), min_size=1)), st.integers(1, 30), st.booleans())
def test_the_sort_is_pythons_however_much_spills(parts, run_rows, by_user):
    numbers = iter(range(10**6))
    parts = [[(*row, next(numbers)) for row in part] for part in parts]
    names = ["user", "time", "number"]
    columns = [dict(zip(names, map(np.array, zip(*part, strict=True)), strict=True)) for part in parts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "RUN_ROWS", run_rows)
        batches = list(ordering.in_order(columns, "user" if by_user else "time", Tally()))
    expected = sorted((row for part in parts for row in part), key=lambda row: row[:2] if by_user else row[1])
    assert [row for batch in batches for row in zip(*batch.values(), strict=True)] == expected


def test_a_spill_has_no_name_and_an_abandoned_reading_leaves_nothing(tmp_path, monkeypatch):
    opened, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: opened.append(make(**options)) or opened[-1])
    monkeypatch.setattr(ordering, "RUN_ROWS", 1)
    paths = [write(tmp_path / f"{user}.csv", f"time,lat,lon\n{T0 - user},1,2\n") for user in range(3)]
    batches = read_fixes(paths, InputSettings(), Tally(), "time")
    assert next(batches).users == ["2"]
    status = os.fstat(opened[0].fileno())
    assert (status.st_nlink, status.st_mode & 0o077) == (0, 0)
    batches.close()
    assert opened[0].closed
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("reader")]


def test_gpx_gives_its_timed_track_points(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 50)
    text = """\ufeff<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg/><trkseg>
        <trkpt lat="1" lon="2"><time>2024-03-14T08:30:00</time><extensions><x:speed>1</x:speed></extensions></trkpt>
        <trkpt lon="4" lat="3"/></trkseg></trk><wpt lat="5" lon="6"><time>2024-03-14T09:00:00Z</time></wpt></gpx>"""
    rows, rejects = read(write(tmp_path / "walk.gpx", text))
    assert (rows, faults(rejects)) == ([("walk", T0, 1, 2)], [(3, "missing_field")])


def test_parquet_partitions_geometry_and_typed_columns(tmp_path):
    points = [struct.pack("<BIdd", 1, 1, 2, 1), struct.pack(">BIIdd", 0, 0x20000001, 4326, 4, 3), b"\x01\x02"]
    (folder := tmp_path / "user_id=007" / "day=1").mkdir(parents=True)
    write(tmp_path / "_SUCCESS", "")
    pl.DataFrame({"tracked_at": [WHEN] * 3, "geometry": points}).write_parquet(folder / "part-0.parquet")
    rows, rejects = read(tmp_path)
    assert (rows, faults(rejects)) == ([("007", T0, 1, 2), ("007", T0, 3, 4)], [(3, "missing_field")])


def test_files_with_no_user_column(tmp_path):
    for name in ["ann/track.gpx", "bo/track.gpx", "2023/cy.gpx", "2024/cy.gpx"]:
        write(tmp_path / name, TRACK)
    assert [row[0] for row in read(tmp_path, tmp_path / "bo")[0]] == ["ann/track", "bo/track", "cy", "cy"]
    assert [row[0] for row in read(tmp_path, user="{folder}")[0]] == ["2023", "2024", "ann", "bo"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "time,lat,lon\n", "has no rows"),
        ("a.csv", "time,lat,lon\nnoon,1,2\n", r"no usable row among 1; .*a\.csv:2: time is not"),
        ("a.csv", "time,lat,lon\n".encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(b"time,lat,lon\n")[:-9], "incomplete gzip"),
        ("a.xlsx", b"PK\x03\x04", "save it as CSV"),
        ("a.parquet", b"PAR1 and no more", "incomplete Parquet"),
        ("a.gpx", '<gpx><rte><rtept lat="1" lon="2"/></rte></gpx>', "routes are not fixes"),
        ("a.gpx", TRACK[:-3], "not valid XML"),
        ("a.gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]>' + TRACK, "entities"),
        ("a.json", '{"settings": 1}', "no time or lat or lon column among settings"),
        ("a.json", "[" + '{"a":' * 50_000 + "1" + "}" * 50_000 + "]", "nested too deeply"),
        ("a.plt", plt(), "no PLT rows"),
    ],
    ids=range(13),
)
def test_a_file_that_yields_nothing_is_an_error_that_says_why(tmp_path, name, content, cause):
    for path in (write(tmp_path / name, content), tmp_path)[: 1 if name == "a.xlsx" else 2]:
        with pytest.raises(GeokinError, match=cause):
            read(path)


def test_the_summary_accounts_for_every_row_and_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_S", 0)
    write(tmp_path / "a.csv", f"time,lat,lon\n{T0},1,2\n{T0},400,2\n{T0},,2\n")
    write(tmp_path / "photo.jpg", "")
    (batch,) = read_fixes([tmp_path], InputSettings(), tally := Tally(progress=True))
    tally.rejected_later(Rejected("a", Reason.BAD_POSITION, "off the globe", batch.source(1), ""))
    assert tally.summary().replace(f"{tmp_path}/", "").splitlines() == [
        "3 read, 1 accepted, 2 rejected",
        "  1 missing_field, first at a.csv:4: lat is missing",
        "  1 bad_position, first at a.csv:3: off the globe",
        "  skipped photo.jpg is not of a type that geokin reads",
    ]
    output = capsys.readouterr()
    assert not output.out and "Reading fixes" in output.err and "100%" in output.err


def test_a_declared_datum_is_converted(tmp_path):
    path = write(tmp_path / "a.csv", f"time,lat,lon\n{T0},31.175304,121.531542\n")
    assert read(path, datum="gcj02")[0][0][2:] == pytest.approx((31.177428, 121.527211), abs=2e-5)


def test_frames_of_polars_pandas_and_geopandas():
    data = {"user_id": [7.0, None], "tracked_at": [WHEN] * 2, "lat": [1, 1], "lon": [2, 2]}
    table = pd.DataFrame(data | {"junk": [object(), 1]})
    points = geopandas.points_from_xy(table.lon, table.lat, crs=4326).to_crs(3857)
    projected = geopandas.GeoDataFrame(table.drop(columns=["lat", "lon"]), geometry=points)
    for frame in [pl.DataFrame(data), pl.LazyFrame(data), table, table.set_index("tracked_at"), projected]:
        (row,) = rows_of(fixes_from_frame(frame, InputSettings(), tally := Tally()))
        assert row == pytest.approx(("7", T0, 1, 2))
        assert tally.rejected == {"missing_field": 1}
    visits = pl.DataFrame({"started_at": [T0, T0 + 9], "finished_at": [T0 + 5, None], "y": [1, 1], "x": [2, 2]})
    assert [row[-1] for row in rows_of(visits_from_frame(visits, InputSettings(), Tally()), "left_s")] == [
        T0 + 5,
        T0 + 9,
    ]
