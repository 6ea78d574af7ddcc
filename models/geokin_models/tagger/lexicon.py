"""The dictionary that a model carries, and the likeliest cutting of text into its words."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from geokin_models.tagger.characters import BMP, DIGIT, HAN, UPPER, Alphabet, Characters
from geokin_models.tagger.table import MAX_VALUE, Keys, occurrences, table_of_words

# An entry packs a word's cost (8 bits), its kind (8 bits) and these flags.
PLACE = 1 << 16  # a gazetteer lists it
BREAK = 1 << 17  # a name seldom runs across it: a preposition, a particle, a mark
HEAD = 1 << 18  # a character that often ends the name of a place
FIRST_KIND = UPPER + 1  # a word that is not listed has its shape as its kind
COST_PER_NAT = 4
UNLISTED_COST = 20 * COST_PER_NAT
_NO_WORD = 2**32 - 1


def entry(log_probability: float, kind: int, flags: int) -> int:
    return min(max(round(-log_probability * COST_PER_NAT), 1), 255) | (FIRST_KIND + kind) << 8 | flags


class Segments(NamedTuple):
    """For each character: the length and entry of the best word to start there, and of the longest listed place."""

    lengths: NDArray[np.int32]
    entries: NDArray[np.int32]
    place_lengths: NDArray[np.int32]
    place_entries: NDArray[np.int32]


class Lexicon:
    """Folded words laid end to end in `chars`, with their `lengths` and `entries`."""

    def __init__(
        self, alphabet: Alphabet, chars: NDArray[np.uint16], lengths: NDArray[np.uint8], entries: NDArray[np.int32]
    ) -> None:
        self.alphabet, self.chars, self.lengths, self.entries = alphabet, chars, lengths, entries

    @classmethod
    def of(cls, alphabet: Alphabet, entries: Mapping[str, int]) -> "Lexicon":
        """From words that stay distinct when folded."""
        words = sorted(entries)
        lengths = np.array([len(word) for word in words], np.uint8)
        return cls(alphabet, alphabet.fold("".join(words)), lengths, np.array([entries[w] for w in words], np.int32))

    @cached_property
    def table(self) -> Keys:
        return table_of_words(self.chars, self.lengths.astype(np.int64), self.entries.astype(np.int64) & MAX_VALUE)

    @cached_property
    def heads(self) -> NDArray[np.bool_]:
        """Whether each character is flagged `HEAD`."""
        heads = np.zeros(BMP, np.bool_)
        heads[self.chars[self.lengths.cumsum(dtype=np.int64)[self.entries & HEAD > 0] - 1]] = True
        return heads

    def babble(self, texts: int, words: int, seed: int) -> list[str]:
        """Texts of words drawn by their frequency, which mean nothing but look like the language to a tagger."""
        letters, ends = "".join(map(chr, self.chars.tolist())), self.lengths.cumsum(dtype=np.int64)
        odds = np.exp(-(self.entries & 255) / COST_PER_NAT)
        drawn = np.random.default_rng(seed).choice(len(odds), (texts, words), p=odds / odds.sum())
        rows = zip((ends - self.lengths)[drawn].tolist(), ends[drawn].tolist(), strict=True)
        return ["".join([letters[start:end] for start, end in zip(*row, strict=True)]) for row in rows]


@numba.njit(cache=True, nogil=True)
def segment(text: Characters, table: Keys) -> Segments:
    """The cheapest path through a lexicon's words, found from the end. A run of letters and digits is one word."""
    shapes, words = text.shapes, occurrences(table, text)
    n = len(shapes)
    lengths, entries = np.empty(n, np.int32), np.empty(n, np.int32)
    place_lengths, place_entries = np.zeros(n, np.int32), np.zeros(n, np.int32)
    # The words of each start, as a linked list.
    longest, shorter = np.full(n, -1, np.int32), np.empty(len(words), np.int32)
    for word in range(len(words)):
        start = words[word, 0]
        shorter[word], longest[start] = longest[start], word
        if words[word, 2] & PLACE:
            place_lengths[start], place_entries[start] = words[word, 1], words[word, 2]
    costs = np.zeros(n + 1, np.int64)
    run = 0
    for start in range(n - 1, -1, -1):
        run = run + 1 if shapes[start] >= DIGIT else 0
        # The least of these numbers is the cheapest way on, and of equally cheap ways the longest word.
        best, word = (UNLISTED_COST + costs[start + max(run, 1)]) << 32 | _NO_WORD, longest[start]
        while word >= 0:
            best = min(best, ((words[word, 2] & 255) + costs[start + words[word, 1]]) << 32 | len(words) - 1 - word)
            word = shorter[word]
        costs[start], word = best >> 32, len(words) - 1 - (best & _NO_WORD)
        if word >= 0:
            lengths[start], entries[start] = words[word, 1], words[word, 2]
        else:
            lengths[start] = max(run, 1)
            entries[start] = UNLISTED_COST + shapes[start] * 256 + BREAK * (shapes[start] < HAN)
    return Segments(lengths, entries, place_lengths, place_entries)
