import itertools
import random

import numpy as np
import pycrfsuite
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin_models.tagger.characters import Characters
from geokin_models.tagger.confidence import confidences
from geokin_models.tagger.decoder import TAGS, best_tags, spans_of
from geokin_models.tagger.examples import context_of
from geokin_models.tagger.features import TEMPLATES
from geokin_models.tagger.gazetteer import Gazetteer
from geokin_models.tagger.training import Recipe, export, train_crfsuite


@pytest.mark.parametrize("templates", [tuple(TEMPLATES), ("baseline", "words", "pois")])
@pytest.mark.parametrize("on_base", [False, True])
def test_gives_crfsuites_own_tags_and_probabilities(tagger, examples, tmp_path, on_base, templates):
    lexicon = tagger.model.lexicon
    pois = Gazetteer(["幸福", "海底捞"], np.array([31.2, 31.3]), np.full(2, 121.4), lexicon.alphabet, tagger.settings)
    recipe = Recipe(lexicon, templates, pois, tagger.model if on_base else None)
    attributes = train_crfsuite(examples, recipe, tmp_path / "crf")
    model = export(tmp_path / "crf", attributes)
    rng = random.Random(1)
    unseen = [e._replace(text=e.text[rng.randrange(2) :] + rng.choice(examples).text + "北京") for e in examples]

    text = Characters.of([e.text for e in unseen], lexicon.alphabet)
    scores = model.scores(text, context_of(unseen), pois)
    tags = best_tags(text, scores, model.transitions)
    whole = np.column_stack([np.arange(len(unseen)), 0 * text.starts, text.ends - text.starts])
    probabilities = confidences(text, scores, model.transitions, tags, whole)

    assert set(tags.tolist()) == set(range(len(TAGS)))
    with pycrfsuite.Tagger().open(str(tmp_path / "crf")) as crfsuite:
        for post, items in enumerate(attributes.items(unseen)):
            theirs = crfsuite.tag(items)
            assert [TAGS[tag] for tag in tags[text.starts[post] : text.ends[post]]] == theirs
            assert probabilities[post] == pytest.approx(crfsuite.probability(theirs), rel=2e-3)


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_confidence_is_the_share_of_all_paths_that_agree(tagger, seed, length):
    rng = np.random.default_rng(seed)
    text = Characters.of(["字" * length], tagger.model.lexicon.alphabet)
    scores, transitions = (rng.normal(0, 2, (rows, 5)).astype(np.float32) for rows in (len(text.chars), 5))
    first = text.starts[0]
    weights = {
        path: np.exp(
            sum(float(scores[first + i, tag]) for i, tag in enumerate(path))
            + sum(float(transitions[pair]) for pair in itertools.pairwise(path))
        )
        for path in itertools.product(range(5), repeat=length)
    }
    best = max(weights, key=weights.get)

    tags = best_tags(text, scores, transitions)
    spans = spans_of(text, tags)

    assert tuple(tags[first : first + length]) == best
    for (_, start, end), found in zip(spans, confidences(text, scores, transitions, tags, spans), strict=True):
        agreeing = sum(weight for path, weight in weights.items() if path[start:end] == best[start:end])
        assert found == pytest.approx(agreeing / sum(weights.values()), rel=1e-4)


@pytest.mark.parametrize(
    ("text", "tags", "words"),
    [
        ("一二三四五", "BEBIE", ["一二", "三四五"]),
        ("一二三", "SSO", ["一", "二"]),
        ("一二三四", "OIEE", ["二三", "四"]),
        ("一二三", "BIO", ["一二"]),
        (" 一 二 ", "BIIIE", ["一 二"]),
        ("一[心]二", "BIIIE", ["一", "二"]),
    ],
)
def test_any_tags_give_sound_words(tagger, text, tags, words):
    characters = Characters.of([text], tagger.model.lexicon.alphabet)
    codes = np.array([TAGS.index(tag) for tag in f"OO{tags}OO"], np.uint8)
    assert [text[start:end] for _, start, end in spans_of(characters, codes)] == words
