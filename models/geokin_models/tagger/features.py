"""The one definition of the features, for training and for serving.

A *cue* is a fact about a position in the text, such as its character, hashed to a key. A *feature* is a cue's key
seen from an offset: the character two places back, say. CRFsuite gets one attribute per feature, while the decoder
looks each key up once and finds its weights for all offsets side by side.
"""

from collections.abc import Collection

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.tagger.characters import DIGIT, EDGE, SPACE, Characters
from geokin_models.tagger.context import UNKNOWN, Context
from geokin_models.tagger.gazetteer import Gazetteer
from geokin_models.tagger.lexicon import BREAK, COST_PER_NAT, Lexicon, segment
from geokin_models.tagger.table import ROOT, Keys, mix

CUES = 18
(
    CHAR,
    BIGRAM,  # a character and the next
    SHAPES,  # the shapes of a character and its neighbours
    WORD,  # this and the cues below it also hold which part of its word the character is
    KIND,
    RARITY,  # the word's kind, length and frequency
    KINDS,  # the kinds of the word and its neighbours
    ENDING,  # the word's last character
    WORD_BEFORE,
    WORD_AFTER,
    HEAD_AHEAD,  # the next character in the phrase that often ends a place's name, and how many words away it is
    FRAME,  # that character, and the word that opened the phrase
    LISTED,  # the longest place of the lexicon that covers the character
    POI,  # the user's POI whose name covers the character, and whether it is near
    CHAR_IN_CELL,
    BIGRAM_IN_CELL,
    CHAR_IN_SLOT,
    BIGRAM_IN_SLOT,
) = range(CUES)

WINDOW = (-2, -1, 0, 1, 2)
_BESIDE, _HERE = (-1, 0, 1), (0,)

# A template names the offsets at which each of its cues is seen. The first three are the paper's.
TEMPLATES: dict[str, dict[int, tuple[int, ...]]] = {
    "baseline": {CHAR: WINDOW, BIGRAM: (-1, 0)},
    "location": {CHAR_IN_CELL: WINDOW, BIGRAM_IN_CELL: (-1, 0)},
    "time": {CHAR_IN_SLOT: WINDOW, BIGRAM_IN_SLOT: (-1, 0)},
    "words": {BIGRAM: (-2, 1), WORD: _BESIDE, KIND: _BESIDE, LISTED: _BESIDE, ENDING: _BESIDE}
    | dict.fromkeys((SHAPES, RARITY, KINDS, WORD_BEFORE, WORD_AFTER, HEAD_AHEAD, FRAME), _HERE),
    "pois": {POI: _BESIDE},
}

_MAX_WORDS_TO_HEAD = 5


def wide_cues(templates: Collection[str]) -> int:
    """How many cues there are up to the last that is seen from two characters away."""
    wide = (cue for name in templates for cue, offsets in TEMPLATES[name].items() if 2 in map(abs, offsets))
    return max(wide, default=-1) + 1


def cue_keys(
    text: Characters, context: Context, templates: Collection[str], lexicon: Lexicon, gazetteer: Gazetteer | None
) -> Keys:
    """The key of each cue (rows) at each position (columns); 0 where the cue has nothing to say."""
    crossed = "location" in templates or "time" in templates
    keys = np.zeros((CUES if crossed else POI if gazetteer is None else POI + 1, len(text.chars)), np.uint64)
    if "pois" in templates and gazetteer is not None:
        _name_cues(*gazetteer.mentions(text, context), keys[POI])
    _text_cues(text, "words" in templates, lexicon.table, lexicon.heads, keys)
    if "location" in templates:
        _cross(text.spread(context.cells()), CHAR_IN_CELL, keys)
    if "time" in templates:
        _cross(text.spread(context.slots()), CHAR_IN_SLOT, keys)
    return keys


@numba.njit(cache=True, nogil=True)
def _text_cues(text: Characters, with_words: bool, table: Keys, heads: NDArray[np.bool_], keys: Keys) -> None:
    """Adds the facts of the text itself, and turns all facts into keys."""
    _character_cues(text.chars, keys)
    if with_words:
        segments = segment(text, table)
        _word_cues(text.chars, text.shapes, segments.lengths, segments.entries, heads, keys)
        _name_cues(segments.place_lengths, segments.place_entries >> 8, keys[LISTED])
    for cue in range(len(keys)):
        row = keys[cue]
        for i in range(len(row)):
            row[i] = mix(ROOT, row[i] * np.uint64(32) + np.uint64(cue)) if row[i] or cue <= BIGRAM else np.uint64(0)


@numba.njit(cache=True, nogil=True)
def _part(index: int, length: int) -> int:
    """Whether a character is inside a word (0), its first (1), its last (2) or all of it (3)."""
    return (index == 0) + 2 * (index == length - 1)


@numba.njit(cache=True, nogil=True)
def _character_cues(chars: NDArray[np.uint16], keys: Keys) -> None:
    for i in range(len(chars)):
        keys[CHAR, i] = chars[i]
    for i in range(len(chars) - 1):
        keys[BIGRAM, i] = chars[i] << 16 | chars[i + 1]


@numba.njit(cache=True, nogil=True)
def _cross(contexts: NDArray[np.int64], first_cue: int, keys: Keys) -> None:
    for i, context in enumerate(contexts):
        if context != UNKNOWN:
            keys[first_cue, i] = mix(keys[CHAR, i], context * 32 + first_cue)
            keys[first_cue + 1, i] = mix(keys[BIGRAM, i], context * 32 + first_cue)


@numba.njit(cache=True, nogil=True)
def _name_cues(lengths: NDArray[np.int32], kinds: NDArray[np.int32], facts: Keys) -> None:
    """Marks the names that start where `lengths` is not 0. Of two that overlap, the longer covers the other."""
    covered = np.zeros(len(lengths), np.int32)
    for start, length in enumerate(lengths):
        for i in range(length):
            if length > covered[start + i]:
                covered[start + i] = length
                facts[start + i] = (kinds[start] * 8 + min(length, 5)) * 4 + _part(i, length)


@numba.njit(cache=True, nogil=True)
def _words(
    chars: NDArray[np.uint16], shapes: NDArray[np.uint8], lengths: NDArray[np.int32]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The start and a 40-bit hash of each word. A space between two words that need one is not a word."""
    starts, hashes = np.empty(len(chars), np.int64), np.empty(len(chars), np.int64)
    start = count = 0
    while start < len(chars):
        key = ROOT
        for i in range(start, start + lengths[start]):
            key = mix(key, chars[i])
        starts[count], hashes[count] = start, key >> np.uint64(24)
        count += not (shapes[start] == SPACE and shapes[start - 1] >= DIGIT and shapes[start + 1] >= DIGIT)
        start += lengths[start]
    return starts[:count], hashes[:count]


@numba.njit(cache=True, nogil=True)
def _word_cues(
    chars: NDArray[np.uint16],
    shapes: NDArray[np.uint8],
    lengths: NDArray[np.int32],
    entries: NDArray[np.int32],
    heads: NDArray[np.bool_],
    keys: Keys,
) -> None:
    for i in range(1, len(chars) - 1):
        keys[SHAPES, i] = shapes[i - 1] << 8 | shapes[i] << 4 | shapes[i + 1]
    starts, hashes = _words(chars, shapes, lengths)
    ahead = np.zeros(len(starts), np.int64)  # a head character times 8, plus the number of words up to it
    for word in range(len(starts) - 2, 0, -1):
        last = chars[starts[word] + lengths[starts[word]] - 1]
        if heads[last]:
            ahead[word] = last * 8
        elif not entries[starts[word]] & BREAK and ahead[word + 1] and ahead[word + 1] % 8 < _MAX_WORDS_TO_HEAD:
            ahead[word] = ahead[word + 1] + 1
    opener = since = 0
    for word in range(1, len(starts) - 1):
        start = starts[word]
        length, entry = lengths[start], entries[start]
        if entry & BREAK:
            opener, since = hashes[word] >> 8, 0
        else:
            since = min(since + 1, 3)
        if shapes[start] == EDGE:
            continue
        kind = entry >> 8 & 255
        rarity = (kind * 8 + min(length, 5)) * 64 + (entry & 255) // (2 * COST_PER_NAT)
        kinds = (entries[starts[word - 1]] & 0xFF00 | kind) << 8 | entries[starts[word + 1]] >> 8 & 255
        ending = chars[start + length - 1] * 4 + min(length, 3)
        frame = ((opener << 16 | ahead[word] // 8) << 2) + since
        for i in range(start, start + length):
            part = _part(i - start, length)
            keys[WORD, i] = hashes[word] * 4 + part
            keys[KIND, i] = kind * 4 + part
            keys[RARITY, i] = rarity * 4 + part
            keys[KINDS, i] = kinds * 4 + part
            keys[ENDING, i] = ending * 4 + part
            keys[WORD_BEFORE, i] = (hashes[word - 1] << 8 | kind) * 4 + part
            keys[WORD_AFTER, i] = (hashes[word + 1] << 8 | kind) * 4 + part
            keys[HEAD_AHEAD, i] = ahead[word] * 4 + part
            keys[FRAME, i] = frame * 4 + part
