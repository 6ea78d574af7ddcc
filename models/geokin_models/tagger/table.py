"""Hashes of character sequences, and the hash table that holds words, POI names and weights' rows."""

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.tagger.characters import DIGIT, Characters
from geokin_models.tagger.vectors import LINE_SLOTS, least_difference, prefetch, zero_lines

Keys = NDArray[np.uint64]

# A slot is the upper 40 bits of a key above a value of 24. The value 0 means "absent". A key is in the cache
# line that its bits name or, where that was full, in the next with room.
VALUE_MASK = np.uint64(2**24 - 1)
CONTINUES = 2**23  # in a table of words: a longer word starts with these characters
MAX_VALUE = CONTINUES - 1
ROOT = np.uint64(0x243F6A8885A308D3)  # the key of the empty sequence

_MAX_LOAD = 0.45
_KEYS_AHEAD = 32  # how far look-ups are fetched ahead, so that their cache misses overlap


@numba.njit(cache=True, nogil=True)
def mix(key: np.uint64, value: int) -> np.uint64:
    """The key of a sequence, from the key of all but its last value. Stored models depend on it."""
    mixed = (np.uint64(key) + np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> np.uint64(32))


@numba.njit(cache=True, nogil=True)
def _line(table: Keys, key: np.uint64) -> np.uint64:
    return key >> np.uint64(24) & np.uint64(len(table) - 1)


@numba.njit(cache=True, nogil=True)
def find(table: Keys, key: np.uint64) -> np.int64:
    """The key's value, or 0."""
    upper, line = key & ~VALUE_MASK, _line(table, key)
    least = least_difference(table, line, upper)
    while table[line, LINE_SLOTS - 1]:
        line = (line + np.uint64(1)) & np.uint64(len(table) - 1)
        least = min(least, least_difference(table, line, upper))
    # 0 unless the upper bits are equal. An `if` would be mispredicted half the time, at twice the cost.
    return np.int64(least) & (np.int64(least >> np.uint64(24)) - 1) >> 63


@numba.njit(cache=True, nogil=True)
def find_all(table: Keys, keys: Keys) -> NDArray[np.int32]:
    values, ahead = np.empty(len(keys), np.int32), keys[_KEYS_AHEAD:]
    for key in keys[:_KEYS_AHEAD]:
        prefetch(table, _line(table, key))
    for i in range(len(keys)):
        if i < len(ahead):
            prefetch(table, _line(table, ahead[i]))
        values[i] = find(table, keys[i])
    return values


@numba.njit(cache=True, nogil=True)
def _fill(table: Keys, keys: Keys, values: NDArray[np.int64]) -> None:
    slots = table.reshape(-1)
    for i in range(len(keys)):
        prefetch(table, _line(table, keys[min(i + _KEYS_AHEAD, len(keys) - 1)]))
        entry, slot = keys[i] & ~VALUE_MASK | np.uint64(values[i]), np.int64(_line(table, keys[i])) * LINE_SLOTS
        while slots[slot] and slots[slot] ^ entry > VALUE_MASK:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] |= entry


@numba.njit(cache=True, nogil=True)
def _prefixes(
    chars: NDArray[np.uint16], lengths: NDArray[np.int64], values: NDArray[np.int64]
) -> tuple[Keys, NDArray[np.int64]]:
    """The key and value of each word and of each of its beginnings, less those shared with the word before."""
    keys, found = np.empty(len(chars), np.uint64), np.empty(len(chars), np.int64)
    start = count = before = 0
    for word, length in enumerate(lengths):
        key, shared = ROOT, True
        for i in range(length):
            key = mix(key, chars[start + i])
            shared = shared and i < min(before, length) - 1 and chars[start + i] == chars[start - before + i]
            if not shared:
                keys[count], found[count] = key, values[word] if i == length - 1 else CONTINUES
                count += 1
        start, before = start + length, length
    return keys[:count], found[:count]


def table_of(keys: Keys, values: NDArray[np.int64]) -> Keys:
    """A table in which `find` gives each key's value. The values of a repeated key are or-ed."""
    table = zero_lines(1 << int(len(keys) / _MAX_LOAD / LINE_SLOTS).bit_length(), np.uint64)
    _fill(table, keys, values)
    return table


def table_of_words(chars: NDArray[np.uint16], lengths: NDArray[np.int64], values: NDArray[np.int64]) -> Keys:
    """A table of distinct words laid end to end, which can be walked a character at a time from `ROOT`."""
    return table_of(*_prefixes(chars, lengths, values))


@numba.njit(cache=True, nogil=True)
def occurrences(table: Keys, text: Characters) -> NDArray[np.int32]:
    """Rows of (start, length, value), shortest first, for the table's words that do not end amid letters or digits.

    All starts advance a character at a time together, so that the processor overlaps their cache misses.
    """
    chars, in_run = text.chars, text.shapes >= DIGIT
    starts, keys = np.arange(len(chars) - 1).astype(np.int32), np.full(len(chars), ROOT)
    found = np.empty((3 * len(chars), 3), np.int32)
    alive, count, length = len(starts), 0, 0
    while alive:
        for i in range(alive):
            keys[i] = mix(keys[i], chars[starts[i] + length])
        values = find_all(table, keys[:alive])
        if count + alive >= len(found):
            found = np.concatenate((found, found))
        walked, alive, length = alive, 0, length + 1
        for i in range(walked):
            start, end = starts[i], starts[i] + length
            found[count, 0], found[count, 1], found[count, 2] = start, length, values[i] & MAX_VALUE
            count += (values[i] & MAX_VALUE > 0) & ~(in_run[end - 1] & in_run[end])
            starts[alive], keys[alive] = start, keys[i]
            alive += (values[i] >= CONTINUES) & (end < len(chars) - 1)
    return found[:count]
