import re
from datetime import datetime
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin_models.tagger.characters import MASKED, Characters
from geokin_models.tagger.context import UNKNOWN, Context
from geokin_models.tagger.examples import Example
from geokin_models.tagger.lexicon import UNLISTED_COST, Lexicon, segment
from geokin_models.tagger.table import find, find_all, table_of
from geokin_models.tagger.training import Attributes, Recipe

SHANGHAI = 31.199248, 121.444993


def at(clock):
    return datetime.fromisoformat(clock + "+08:00").timestamp()


def papers_features(text, i, context):
    def char(offset):
        return text[i + offset] if 0 <= i + offset < len(text) else None

    seen = [(offset, char(offset)) for offset in range(-2, 3)] + [(o, char(o), char(o + 1)) for o in (-1, 0)]
    return [(context, feature) for feature in seen]


@pytest.mark.parametrize("template", ["baseline", "location", "time"])
def test_the_papers_templates_exactly(tagger, template):
    """Two characters share an attribute exactly where they share one of the paper's seven features."""
    posts = [
        ("我在外滩外滩", 31.199248, "2024-03-04T06:00", "workday 6-9"),
        ("在外滩", 31.19, "2024-03-08T08:59", "workday 6-9"),
        ("我在外滩", 31.2, "2024-03-09T08:00", "weekend 6-9"),
        ("滩", 31.2099, "2024-03-04T09:00", "workday 9-12"),
    ]
    examples = [Example(text, [], lat, SHANGHAI[1], at(clock)) for text, lat, clock, _ in posts]
    attributes = Attributes(examples, Recipe(tagger.model.lexicon, (template,)))
    pairs = set()
    for (text, lat, _, slot), items in zip(posts, attributes.items(examples), strict=True):
        context = {"baseline": None, "location": f"{lat:f}"[:5], "time": slot}[template]
        for i, (_bias, *names) in enumerate(items):
            pairs |= set(zip(names, papers_features(text, i, context), strict=True))
    assert len(pairs) == len({name for name, _ in pairs}) == len({feature for _, feature in pairs})


def test_bands_are_in_local_time():
    hours = [0, 5, 6, 8, 9, 12, 15, 18, 20, 21, 23]
    for day, first in (("2024-03-08", 0), ("2024-03-09", 6), ("2024-03-10", 6), ("2024-03-11", 0)):
        slots = Context.of(len(hours), *SHANGHAI, [at(f"{day}T{hour:02}:00") for hour in hours]).slots()
        assert (slots - first).tolist() == [0, 0, 1, 1, 2, 3, 4, 5, 5, 0, 0]


def test_unknown_context_has_no_cell_or_slot():
    context = Context.of(2, [np.nan, 31.2], [121.4, np.nan], 0)
    assert context.cells().tolist() == context.slots().tolist() == [UNKNOWN, UNKNOWN]


@given(st.dictionaries(st.integers(1, 2**40 - 1), st.integers(1, 2**24 - 1), max_size=40))
def test_table_is_a_dictionary(values):
    keys = np.array([key << 24 | key % 3 for key in values], np.uint64)
    table = table_of(keys, np.array(list(values.values()), np.int64))
    assert [find(table, key) for key in keys] == list(values.values())
    assert find(table, np.uint64(1)) == 0


def test_keys_that_overflow_the_last_line_wrap_around():
    keys = (np.arange(1, 60, dtype=np.uint64) << np.uint64(40)) | np.uint64(0xFFFF << 24)
    table = table_of(keys[:50], np.arange(1, 51))
    assert find_all(table, keys).tolist() == [*range(1, 51), *[0] * 9]


@given(st.dictionaries(st.text("甲乙丙", min_size=1, max_size=3), st.integers(1, 70)), st.text("甲乙丙", max_size=9))
def test_segments_are_the_cheapest_cutting(tagger, costs, text):
    @cache
    def cheapest(rest):
        ways = [costs[word] + cheapest(rest[len(word) :]) for word in costs if rest.startswith(word)]
        return min([UNLISTED_COST + cheapest(rest[1:]), *ways]) if rest else 0

    lexicon = Lexicon.of(tagger.model.lexicon.alphabet, costs)
    characters = Characters.of([text], lexicon.alphabet)
    lengths, words = segment(characters, lexicon.table).lengths[characters.starts[0] :], []
    while (done := len("".join(words))) < len(text):
        words.append(text[done : done + lengths[done]])
    assert sum(costs.get(word, UNLISTED_COST) for word in words) == cheapest(text)


@given(st.lists(st.sampled_from(["[", "]", "@", "字", "a", " ", "，", "/", "=", "http://", "WWW.", "t.cn/"])))
def test_masks_are_those_of_a_regular_expression(tagger, pieces):
    text = "".join(pieces)
    link = r"(http://|www\.|t\.cn/)((?<=[/=])(?<!://)(?<!t\.cn/)字+|[!-~])*"
    literal = re.sub(rf"\[\w{{0,10}}\]|@\w{{1,30}}|{link}", lambda m: "\1" * len(m[0]), text, flags=re.I)
    characters = Characters.of([text], tagger.model.lexicon.alphabet)
    masked = characters.chars[characters.starts[0] : characters.ends[0]] == MASKED
    assert masked.tolist() == [char == "\1" for char in literal]
