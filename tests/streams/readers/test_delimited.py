import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin.readers import files
from geokin.readers.columns import Column
from geokin.readers.history import read_fixes
from geokin.readers.posts import read_posts
from geokin.readers.settings import InputSettings
from geokin.readers.table import read_table
from geokin.readers.tally import Tally
from geokin_schemas.errors import GeokinError
from tests.streams.readers.reading import T0, faults, read, write

A, B = "2024-03-14T08:30:00Z", "2024-03-14T08:31:00Z"
CLEAN = f"user,time,lat,lon\n007,{A},39.9,116.4\n007,{B},-33.5,-70.25\n"
ROWS = [("007", T0, 39.9, 116.4), ("007", T0 + 60, -33.5, -70.25)]

SPELLINGS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "single spaces": CLEAN.replace(",", " "),
    "indented": CLEAN.replace(",", " ").replace("\n", " \n "),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("4\n", "4\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted and padded": "\n".join(", ".join(f'"{cell}"' for cell in row.split(",")) for row in CLEAN.split()),
    "title": "sep=,\nExport of time, place\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing comma on rows": CLEAN.replace("4\n", "4,\n").replace("5\n", "5,\n"),
    "other names": CLEAN.replace("user,time,lat,lon", "User ID ,TIMESTAMP,Latitude (deg),location-long"),
    "lon first": f"lng,lat,note,uid,time\n116.4,39.9,,007,{A}\n-70.25,-33.5,x,007,{B}\n",
    "stray quote": f'user,time,lat,lon,note\n007,{A},39.9,116.4,5" disk\n007,{B},-33.5,-70.25,3" nail\n',
    "hemispheres": CLEAN.replace("39.9", "３９.９° N").replace("-33.5", "33.5S").replace("-70", "−70"),
    "accounting": CLEAN.replace("-33.5", "(33.5)").replace("-70.25", "70.25-"),
    "wkt": f"user_id,tracked_at,geom\n007,{A},POINT (116.4 39.9)\n007,{B},POINT (-70.25 -33.5)\n",
    "e7": f"user,time,latitudeE7,longitudeE7\n007,{A},399000000,1164000000\n007,{B},-335000000,3592467296\n",
    "date apart": "user,date,Time (UTC),lat,lon\n007,2024-03-14,08:30,39.9,116.4\n007,2024-03-14,8:31,-33.5,-70.25\n",
    "id that repeats": CLEAN.replace("user", "id"),
    "a speed called v": CLEAN.replace("\n", ",3\n").replace("lon,3", "lon,v"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, spelling):
    assert read(write(tmp_path / "a [1].CSV", SPELLINGS[spelling])) == (ROWS, [])


def test_listed_columns_name_a_file_with_no_header_but_never_override_one(tmp_path):
    bare = write(tmp_path / "bare.txt", f"007,{A},9,116.4,39.9,x\n007,{B},9,-70.25,-33.5,x\n")
    with pytest.raises(GeokinError, match="--columns user,time,lat,lon") as refusal:
        read(bare)
    assert "116" not in str(refusal.value).replace(str(tmp_path), "")
    assert read(bare, columns=["user", "time", "_", "lon", "lat"]) == (ROWS, [])
    assert read(write(tmp_path / "a.csv", CLEAN), columns=["user", "time", "lon", "lat"]) == (ROWS, [])


def test_unknown_names_can_be_declared_and_a_slip_in_the_user_is_an_error(tmp_path):
    path = write(tmp_path / "a.csv", CLEAN.replace("user,time", "phone,seen"))
    with pytest.raises(GeokinError, match="no time column among phone, seen, lat, lon"):
        read(path)
    assert read(path, columns=["user=phone", "time=seen"]) == (ROWS, [])
    assert read(path, columns=["user", "time", "lat", "lon"]) == (ROWS, [])
    with pytest.raises(GeokinError, match="no user column"):
        read(path, columns=["user=fone", "time=seen"])


@pytest.mark.parametrize("chunk_bytes", [90, 1 << 20])
def test_each_bad_row_is_rejected_alone_with_its_line(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk_bytes)
    bad = [
        f"007,{A},north,1",
        f"007,{A},n/a,1",
        "",
        "007,noon,1,1",
        f",{A},1,1",
        f"007,{A},39,9,116,4",
        f'"007,{A},1,1',
    ]
    rows, rejects = read(write(tmp_path / "a.csv", CLEAN + "\n".join([*bad, f"{'u' * 257},{A},1,1", f"z,{A},1,2"])))
    assert rows == [*ROWS, ("z", T0, 1, 2)]
    assert faults(rejects) == [
        (4, "wrong_type"),
        (5, "missing_field"),
        (7, "bad_time"),
        (8, "missing_field"),
        (9, "malformed"),
        (10, "malformed"),
        (11, "too_large"),
    ]
    assert any("north" in each.input and each.user == "007" for each in rejects)


@pytest.mark.parametrize("above", ["", "\n", "007\n"])
def test_a_row_with_too_many_cells_is_never_cut_to_fit(tmp_path, above):
    rows, rejects = read(write(tmp_path / "a.csv", CLEAN.replace("lon\n", f"lon\n{above}") + f"007,{A},39,9,116,4\n"))
    assert (rows, faults(rejects)[-1]) == (ROWS, (4 + bool(above), "malformed"))


def test_a_user_has_one_spelling(tmp_path):
    names = write(tmp_path / "a.csv", f"user,time,lat,lon\nzo\u00eb,{A},1,1\n zoe\u0308 ,{B},1,1\n")
    floats = write(tmp_path / "b.csv", f"user,time,lat,lon\n12.0,{A},1,1\n")
    assert [row[0] for row in read(names, floats)[0]] == ["zo\u00eb", "zo\u00eb", "12"]


@given(st.lists(st.text(' ,";\na好', min_size=1, max_size=8), min_size=1, max_size=12), st.integers(60, 300))
def test_any_text_survives_wherever_the_file_is_cut(tmp_path_factory, texts, chunk_bytes):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["id", "text", "time"], *([number, text, T0] for number, text in enumerate(texts))])
    path = write(tmp_path_factory.mktemp("posts") / "a.csv", buffer.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHUNK_BYTES", chunk_bytes)
        batches = list(read_posts([path], InputSettings(), Tally()))
    assert [post.text for batch in batches for post in batch] == texts
    assert batches[-1].lines[-1] == 1 + len(texts) + "".join(texts[:-1]).count("\n")


def test_a_table_gives_the_wanted_columns_that_it_has(tmp_path):
    columns = {"name": Column(["title"], required=True), "size": Column(number=True), "absent": Column()}
    path = write(tmp_path / "a.csv", "Title;size;other\n Café ;1,5;x\n007;big;y\n")
    assert next(read_table(path, columns)).rows() == [("Café", 1.5, 2), ("007", None, 3)]
    with pytest.raises(GeokinError, match=r"a\.csv:2: 3 cells under 1 columns"):
        list(read_table(write(path, "title\na,b,c\n"), columns))


def test_several_people_under_an_unknown_column_are_not_read_as_one(tmp_path):
    rows = [f"{name},{T0 + 60 * step},{lat},116" for step in range(20) for name, lat in [("a", 39.9), ("b", 40.0)]]
    path = write(tmp_path / "herd.csv", "\n".join(["collar,time,lat,lon", *rows]))
    with pytest.raises(GeokinError, match="several places at once"):
        read(path)
    assert {row[0] for row in read(path, columns=["user=collar"])[0]} == {"a", "b"}
    assert {row[0] for row in read(path, user="herd")[0]} == {"herd"}


@pytest.mark.parametrize("marks", [{}, str.maketrans(".,", ",.")])
def test_the_latitudes_show_which_mark_groups_an_accuracys_thousands(tmp_path, marks):
    spelt = {"1,200": 1200, "1.200": 1.2, "2,500.5": 2500.5, "1,300 m": 1300, "1 400 ": 1400, "1\u202f500.5": 1500.5}
    rows = [f"{T0};39.9;116.4;{accuracy}".translate(marks) for accuracy in spelt]
    path = write(tmp_path / "a.csv", "\n".join(["time;lat;lon;accuracy", *rows]))
    assert next(read_fixes([path], InputSettings(), Tally())).accuracy_m.tolist() == list(spelt.values())
