from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin.readers.files import File
from geokin.readers.settings import InputSettings
from geokin.readers.times import Clock
from geokin_schemas.errors import GeokinError
from tests.streams.readers.reading import T0, faults, read, write

ZONED = [
    "2024-03-14T08:30:00Z",
    "2024-03-14 14:00:00.000+05:30",
    "2024-03-14T01:30:00-0700",
    "2024-03-14 09:30:00+01",
    " 2024-03-14t08:30z ",
    "2024-03-14 08:30:00 UTC",
    "2024/3/14 4:30:00 PM GMT+8",
    "2024-03-14T09:30+01:00[Europe/Paris]",
    "Thu, 14 Mar 2024 08:30:00 GMT",
    "March 14th, 2024 at 12:30 AM -08:00",
    "Thu Mar 14 16:30:00 +0800 2024",
    "20240314T083000Z",
    "1710405000",
    "1710405000000",
    "1710405000000000",
    "1710405000000000000",
    "1.710405E+09",
]
LOCAL = ["2024-03-14 16:30:00", "14.03.2024 16:30", "3/14/2024 4:30 pm", "2024年3月14日 16时30分", "20240314163000"]


def seconds(cells, zone="", **settings):
    frame = pl.DataFrame({"time": cells, "line": range(len(cells))})
    return Clock(File("a", "a"), InputSettings.of(**settings)).read(frame["time"], frame, zone)[0].to_list()


def test_spellings_of_one_instant_alone_and_mixed():
    assert {text: seconds([text]) for text in ZONED} == {text: [T0] for text in ZONED}
    assert {text: seconds([text], "Asia/Shanghai") for text in LOCAL} == {text: [T0] for text in LOCAL}
    assert seconds(ZONED + LOCAL[:2], "+08:00") == [T0] * (len(ZONED) + 2)
    assert seconds([20240314163000], "Asia/Shanghai") == [T0]


@given(st.lists(st.tuples(st.integers(0, 4 * 10**12), st.sampled_from([0, 60, -210, 765])), min_size=1, max_size=6))
def test_iso_times_agree_with_python(instants):
    epoch = datetime.fromtimestamp(0, UTC)
    times = [(epoch + timedelta(milliseconds=ms)).astimezone(timezone(timedelta(minutes=off))) for ms, off in instants]
    assert seconds([time.isoformat() for time in times]) == pytest.approx([ms / 1000 for ms, _ in instants], abs=1e-6)


DATES = ["%Y-%m-%d", "%Y/%-m/%-d", "%d.%m.%Y", "%-d/%-m/%Y", "%d/%m/%y"]
CLOCKS = [" %H:%M", "T%H:%M:%S", " %-H:%M:%S.%f", " %-I:%M %p", " %I:%M:%S %p"]
TIMES = st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1))
FORMATS = st.tuples(*map(st.sampled_from, [DATES, CLOCKS, ["", "Z", "+08:00"]])).map("".join)


@given(FORMATS, st.lists(st.tuples(TIMES, st.none() | FORMATS), min_size=1))
def test_a_spelling_learned_from_the_first_row_misreads_no_other(usual, rows):
    texts = [time.strftime(form or usual) for time, form in rows]
    general = Clock(File("a", "a"), InputSettings.of(date_order="dmy"))._spelt(
        pl.Series(texts, dtype=pl.String), pl.Series(range(len(texts)))
    )
    assert seconds(texts, "UTC", date_order="dmy") == pytest.approx(general["time_s"].to_list(), abs=1e-6)


def test_what_is_no_instant_is_not_guessed_at():
    odd = ["2024-03-14", "2024-02-30T00:00:00Z", "24-03-14T08:30:00Z", "2024-03-14 25:00Z", "01/02/2024 08:30Z", "inf"]
    odd += ["2024-03-14 08:30 CST", "2024-03-14T08:30:00", "08:30", "NaN", None]
    assert seconds([ZONED[0], *odd]) == [T0] + [None] * len(odd)


def test_times_with_no_zone_ask_for_one(tmp_path):
    path = write(tmp_path / "a.csv", "time,lat,lon\n2024-03-14 08:30:00,1,2\n")
    with pytest.raises(GeokinError, match=r"a\.csv:2: .* --timezone"):
        read(path)
    with pytest.raises(GeokinError, match="no time zone 'Mars/Base'"):
        read(path, timezone="Mars/Base")
    assert read(path, timezone="utc")[0] == [("a", T0, 1, 2)]


def test_a_date_that_reads_two_ways_is_settled_by_the_file_or_the_user():
    with pytest.raises(GeokinError, match="date_order"):
        seconds(["03/04/2024 08:30Z"])
    assert seconds(["03/04/2024 08:30Z", "14/03/2024 08:30Z"]) == [T0 + 20 * 86400, T0]
    assert seconds(["03/04/2024 08:30Z", "03/14/2024 08:30Z"]) == [T0 - 10 * 86400, T0]
    with pytest.raises(GeokinError, match="date_order"):
        seconds(["14/03/24 08:30Z"])
    assert seconds(["14/03/24 08:30Z"], date_order="dmy") == seconds(["24/03/14 08:30Z"], date_order="ymd") == [T0]


def test_a_spreadsheets_damage_is_named():
    with pytest.raises(GeokinError, match="day numbers"):
        seconds(["45365.354166"])
    with pytest.raises(GeokinError, match="has rounded the times"):
        seconds(["1.71041E+12", "1.71042E+12"])


def test_the_order_of_rows_settles_a_repeated_hour_and_nothing_else_does(tmp_path):
    night = [f"a,2024-10-27 {time}:00,1,1" for time in ("01:50", "02:20", "02:50", "02:20", "02:50", "03:20")]
    lines = ["user,time,lat,lon", *night, "b,2024-10-27 02:30:00,1,1", "b,2024-03-31 02:30:00,1,1"]
    rows, rejects = read(write(tmp_path / "a.csv", "\n".join(lines)), timezone="Europe/Zurich")
    start_s = datetime(2024, 10, 26, 23, 50, tzinfo=UTC).timestamp()
    assert [row[1] for row in rows] == [start_s + 1800 * step for step in range(6)]
    assert faults(rejects) == [(8, "bad_time"), (9, "bad_time")]
    assert "clock change" in rejects[0].detail
