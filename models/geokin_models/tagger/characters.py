"""Texts as one padded array of folded characters, with emoji codes, URLs and @names blanked out."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

# Every text has MARGIN characters of PAD on each side, so that no feature reaches from one text into the next.
MARGIN = 2
PAD, MASKED, ASTRAL_HAN, ASTRAL_SYMBOL = 0, 1, 2, 3
EDGE, SPACE, MARK, SYMBOL, HAN, NUMERAL, DIGIT, LOWER, UPPER = range(9)  # shapes; DIGIT and above run into words
BMP = 0x10000
MAX_EMOJI_CODE_CHARS = 10
MAX_HANDLE_CHARS = 30

_URL_STARTS = np.array([[*start.ljust(8).encode()] for start in ("http://", "https://", "www.", "t.cn/")], np.uint16)
_SPACE, _AT, _OPEN, _CLOSE, _DASH, _UNDERSCORE, _DOT, _SLASH, _EQUALS = map(ord, " @[]-_·/=")


class Alphabet(NamedTuple):
    """The folded form and the shape of each character of the basic plane.

    A model carries its own, so that its tags do not depend on Python's version of Unicode.
    """

    folded: NDArray[np.uint16]
    shapes: NDArray[np.uint8]

    @classmethod
    def of(cls, variants: Mapping[str, str]) -> "Alphabet":
        """Folds width, case and `variants` (traditional characters, say), always one character to one."""
        folded, shapes = np.empty(BMP, np.uint16), np.empty(BMP, np.uint8)
        for code in range(BMP):
            shapes[code] = _shape(chr(code))
            plain = unicodedata.normalize("NFKC", variants.get(chr(code), chr(code))).lower()
            folded[code] = (
                _SPACE if shapes[code] == SPACE else ord(plain) if len(plain) == 1 and plain < "\uffff" else code
            )
        return cls(folded, shapes)

    def fold(self, text: str) -> NDArray[np.uint16]:
        return _fold(code_points(text), *self)[0]

    def fold_each(self, texts: Sequence[str]) -> list[str]:
        joined = self.fold("".join(texts)).astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        return [joined[start:end] for start, end in pairwise(accumulate(map(len, texts), initial=0))]


def _shape(char: str) -> int:
    category = unicodedata.category(char)
    if category[0] == "Z" or category == "Cc":
        return SPACE
    if char in "〇零一二三四五六七八九十百千两":
        return NUMERAL
    if category == "Lo" and unicodedata.east_asian_width(char) == "W":
        return HAN
    if category[0] == "L" or (category[0] == "M" and char < "\u2000"):
        return UPPER if char.isupper() else LOWER
    return DIGIT if category == "Nd" else MARK if category[0] == "P" else SYMBOL


class Characters(NamedTuple):
    """Text t is `chars[starts[t] : ends[t]]`, one element for each of its code points."""

    chars: NDArray[np.uint16]
    shapes: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str], alphabet: Alphabet) -> "Characters":
        margin = " " * MARGIN
        codes = code_points(margin + (2 * margin).join(texts) + margin)
        return cls(*_characters(codes, np.fromiter(map(len, texts), np.int64, len(texts)), *alphabet))

    def spread(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """One value per text, repeated for each of its characters and margins."""
        return np.repeat(values, self.ends - self.starts + 2 * MARGIN)


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@numba.njit(cache=True, nogil=True)
def _characters(
    codes: NDArray[np.uint32], lengths: NDArray[np.int64], folded: NDArray[np.uint16], shape_of: NDArray[np.uint8]
) -> tuple[NDArray[np.uint16], NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    chars, shapes = _fold(codes, folded, shape_of)
    starts, ends = _pad(chars, shapes, lengths)
    _mask(codes, chars, shapes)
    return chars, shapes, starts, ends


@numba.njit(cache=True, nogil=True)
def _fold(
    codes: NDArray[np.uint32], folded: NDArray[np.uint16], shape_of: NDArray[np.uint8]
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    chars, shapes = np.empty(len(codes), np.uint16), np.empty(len(codes), np.uint8)
    for i, code in enumerate(codes):
        if code < BMP:
            chars[i], shapes[i] = folded[code], shape_of[code]
        elif 0x20000 <= code < 0x40000:
            chars[i], shapes[i] = ASTRAL_HAN, HAN
        else:
            chars[i], shapes[i] = ASTRAL_SYMBOL, SYMBOL
    return chars, shapes


@numba.njit(cache=True, nogil=True)
def _pad(
    chars: NDArray[np.uint16], shapes: NDArray[np.uint8], lengths: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    starts, ends = np.empty(len(lengths), np.int64), np.empty(len(lengths), np.int64)
    start = MARGIN
    for text, length in enumerate(lengths):
        starts[text], ends[text] = start, start + length
        for i in range(MARGIN):
            chars[start - 1 - i] = chars[start + length + i] = PAD
            shapes[start - 1 - i] = shapes[start + length + i] = EDGE
        start += length + 2 * MARGIN
    return starts, ends


@numba.njit(cache=True, nogil=True)
def _mask(codes: NDArray[np.uint32], chars: NDArray[np.uint16], shapes: NDArray[np.uint8]) -> None:
    done = 0
    for i in range(len(chars)):
        if i < done or not _AT <= chars[i] < 127:
            continue
        if chars[i] == _OPEN:
            done = _end_of_emoji_code(chars, shapes, i)
        elif chars[i] == _AT:
            done = _end_of_handle(chars, shapes, i)
        else:
            done = _end_of_url(codes, chars, i)
        for j in range(i, done):
            chars[j], shapes[j] = MASKED, SYMBOL


@numba.njit(cache=True, nogil=True)
def _end_of_emoji_code(chars: NDArray[np.uint16], shapes: NDArray[np.uint8], start: int) -> int:
    end = start + 1
    while shapes[end] >= HAN and end - start <= MAX_EMOJI_CODE_CHARS:
        end += 1
    return end + 1 if chars[end] == _CLOSE else start


@numba.njit(cache=True, nogil=True)
def _end_of_handle(chars: NDArray[np.uint16], shapes: NDArray[np.uint8], start: int) -> int:
    end = start + 1
    while (shapes[end] >= HAN or chars[end] in (_DASH, _UNDERSCORE, _DOT)) and end - start <= MAX_HANDLE_CHARS:
        end += 1
    return end if end > start + 1 else start


@numba.njit(cache=True, nogil=True)
def _end_of_url(codes: NDArray[np.uint32], chars: NDArray[np.uint16], start: int) -> int:
    for scheme in range(len(_URL_STARTS)):
        length = 0
        while length < 8 and _SPACE != _URL_STARTS[scheme, length] == chars[start + length]:
            length += 1
        if length == 8 or _URL_STARTS[scheme, length] == _SPACE:
            end = start + length
            # Chinese follows a link without a space, so it belongs to the link only as a part of its path or query.
            inside = False
            while _SPACE < codes[end] < 127 or (inside and 0x4E00 <= chars[end] < 0xA000):
                inside = codes[end] in (_SLASH, _EQUALS) or codes[end] > 127
                end += 1
            return end
    return start
