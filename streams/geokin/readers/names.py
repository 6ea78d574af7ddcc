"""Users and devices as numbers, which sort and take up less room."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Numbers = NDArray[np.int32]


class Names:
    """Numbers names in the order in which they first appear."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._numbers: dict[str, int] = {}
        # Polars hashes the cells to codes, which last as long as a series of this type does, but come in no set order.
        self._coded = pl.Series([""], dtype=pl.Categorical)
        self._of_code = np.empty(0, np.int32)

    def number(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self._names)
            self._names.append(name)
        return self._numbers[name]

    def numbers(self, frame: pl.DataFrame, column: str, default: str) -> Numbers:
        """Each row's. `default` is the name of rows that have none."""
        if column not in frame:
            return np.full(len(frame), self.number(default), np.int32)
        names = frame[column].cast(pl.Categorical)
        names = names.fill_null(default) if names.has_nulls() else names
        codes = names.to_physical().to_numpy()
        if (lacking := int(codes.max()) + 1 - len(self._of_code)) > 0:
            self._of_code = np.append(self._of_code, np.full(lacking, -1, np.int32))
        numbers = self._of_code.take(codes)
        if numbers.min() >= 0:
            return numbers
        firsts = np.full(len(self._of_code), len(codes))
        new = np.flatnonzero(numbers < 0)
        np.minimum.at(firsts, codes[new], new)
        firsts = np.sort(firsts[firsts < len(codes)])
        self._of_code[codes[firsts]] = [self.number(name) for name in names[firsts].to_list()]
        return self._of_code.take(codes)

    def used(self, numbers: Numbers) -> tuple[list[str], Numbers]:
        """The names that `numbers` stand for, and each row's place among them."""
        low, high = int(numbers.min()), int(numbers.max())
        places = numbers - low
        if low == high:
            return [self._names[low]], places
        present = np.zeros(high - low + 1, bool)
        present[places] = True
        if not present.all():
            places = (present.cumsum(dtype=np.int32) - 1).take(places)
        return [self._names[number] for number in (np.flatnonzero(present) + low).tolist()], places
