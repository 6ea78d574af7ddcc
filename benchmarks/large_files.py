"""Peak memory of `geokin stays` on very large files: at `large`, a 1.5 GB Records.json and 100 million CSV rows.

The files are written to the temporary folder and removed. At `large` it needs 10 GB there.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import harness
from benchmarks.harness import GEOKIN, SCALE, Row, measure_command
from benchmarks.inputs import ISO, RECORDS_HEAD, RECORDS_ITEM, RECORDS_TAIL

PIECE_ROWS = 500_000
STRIDE = 61_803_401  # shares no factor with a power of ten, so that stepping by it visits every row once


def fixes(rows: np.ndarray, per_user: int) -> pl.DataFrame:
    """A fix every minute, from users who move every six hours."""
    user, minute = np.divmod(rows, per_user)
    place = (user * 7919 + minute // 360 * 104_729) % 997
    lat, lon = np.round([[39.7], [116.1]] + np.divmod(place, 32) / np.float64(80) + rows % 89 * 1e-6, 6)
    return pl.DataFrame({"user": user, "time": 1_400_000_000 + minute * 60, "lat": lat, "lon": lon})


def write_csv(path: Path, count: int) -> None:
    with open(path, "wb") as file:
        for start in range(0, count, PIECE_ROWS):
            piece = fixes(np.arange(start, start + PIECE_ROWS) * STRIDE % count, per_user=50_000)
            piece.with_columns(time=ISO).write_csv(file, include_header=not start)


def write_records(path: Path, count: int) -> None:
    with open(path, "w") as file:
        for start in range(0, count, PIECE_ROWS):
            piece = fixes(np.arange(start, min(start + PIECE_ROWS, count)), per_user=count)
            file.writelines([", " if start else RECORDS_HEAD, piece.select(RECORDS_ITEM.str.join(", ")).item()])
        file.write(RECORDS_TAIL)


def run(size: str, data: Path | None) -> Iterator[Row]:
    for name, write, usual in [("Records.json", write_records, 540_000), ("unsorted.csv", write_csv, 10_000_000)]:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name), count := int(usual * SCALE[size]))
            seconds, peak_mb = measure_command([*GEOKIN, "stays", path, "-o", Path(folder, "stays.parquet")])
            what = f"{count:,} fixes, {path.stat().st_size / 1e9:.2f} GB"
            yield Row(f"{name} to stays", "CLI", what, count / seconds, "fixes/s", peak_mb)


if __name__ == "__main__":
    harness.main(run)
