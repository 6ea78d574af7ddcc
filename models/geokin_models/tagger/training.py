"""Training with CRFsuite, and the export of its weights for the decoder."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pycrfsuite

from geokin_models.tagger.characters import MARGIN, Characters
from geokin_models.tagger.decoder import TAGS, N
from geokin_models.tagger.examples import Example, context_of
from geokin_models.tagger.features import TEMPLATES, WINDOW, cue_keys
from geokin_models.tagger.gazetteer import Gazetteer
from geokin_models.tagger.lexicon import Lexicon
from geokin_models.tagger.model import TaggerModel
from geokin_models.tagger.settings import TaggerSettings
from geokin_models.tagger.table import Keys, find_all, table_of
from geokin_models.tagger.tagger import Tagger
from geokin_models.tagger.weights import PADDED_ROW, ROW
from geokin_schemas.errors import GeokinError

Items = list[list[str]] | list[dict[str, float]]

_BIAS = "bias"
_NEVER = -1e4  # the bias of a tag that no example has
# Turns a base model's scores into attributes: centred, as only their differences count.
_FROM_BASE = np.eye(N) - 1 / N
_REHEARSED_TEXTS, _REHEARSED_WORDS = 600, 12
_CHUNK_EXAMPLES = 500


@dataclass(frozen=True)
class Recipe:
    """How to train.

    With a `base`, its scores for the five tags are five more attributes. They are linear in its weights, so the result
    is again one set of weights, which knows what the base knew and what the examples teach.
    """

    lexicon: Lexicon
    templates: tuple[str, ...]
    gazetteer: Gazetteer | None = None
    base: TaggerModel | None = None
    algorithm: str = "lbfgs"
    parameters: Mapping[str, float] = field(default_factory=lambda: {"c1": 0.05, "c2": 0.1, "max_iterations": 80})
    min_count: int = 1  # a key that occurs less often gets no weights


class Attributes:
    """CRFsuite's view of the features: attribute `str(5 * k + j)` is `keys[k]` seen from offset 2 - j."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe) -> None:
        self.recipe = recipe
        templates = [TEMPLATES[name] for name in recipe.templates if name != "pois" or recipe.gazetteer]
        self.features = [(cue, offset) for cues in templates for cue, offsets in cues.items() for offset in offsets]
        seen = np.concatenate([self._keys(chunk)[1].ravel() for chunk in _chunks(examples)])
        keys, counts = np.unique(seen, return_counts=True)
        self.keys = keys[(counts >= recipe.min_count) & (keys != 0)]
        self._table = table_of(self.keys, np.arange(1, len(self.keys) + 1))

    def _keys(self, examples: Sequence[Example]) -> tuple[Characters, Keys]:
        recipe = self.recipe
        text = Characters.of([example.text for example in examples], recipe.lexicon.alphabet)
        return text, cue_keys(text, context_of(examples), recipe.templates, recipe.lexicon, recipe.gazetteer)

    def items(self, examples: Sequence[Example]) -> Iterator[Items]:
        """For each example, the attributes of each character."""
        for chunk in _chunks(examples):
            text, keys = self._keys(chunk)
            rows = find_all(self._table, keys.ravel()).reshape(keys.shape).astype(np.int64) - 1
            numbers = np.column_stack(
                [np.roll(rows[cue], -offset) * len(WINDOW) + MARGIN - offset for cue, offset in self.features]
            )
            distinct, which = np.unique(numbers[numbers >= 0], return_inverse=True)
            names = np.array(list(map(str, distinct.tolist())), object)[which].tolist()
            bounds = [0, *(numbers >= 0).sum(axis=1).cumsum().tolist()]
            items: Items = [[_BIAS, *names[start:end]] for start, end in pairwise(bounds)]
            if base := self.recipe.base:
                scores = base.scores(text, context_of(chunk), self.recipe.gazetteer) @ _FROM_BASE
                items = [
                    dict.fromkeys(item, 1.0) | dict(zip(TAGS, values, strict=True))
                    for item, values in zip(items, scores.tolist(), strict=True)
                ]
            yield from (items[start:end] for start, end in zip(text.starts.tolist(), text.ends.tolist(), strict=True))


def _chunks(examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    return (examples[first : first + _CHUNK_EXAMPLES] for first in range(0, len(examples), _CHUNK_EXAMPLES))


def tags_of(example: Example) -> list[str]:
    tags = ["O"] * len(example.text)
    for start, end in example.spans:
        tags[start:end] = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
    return tags


def train(examples: Sequence[Example], recipe: Recipe) -> TaggerModel:
    if recipe.base and any(example.spans for example in examples):
        examples = [*examples, *_rehearsal(recipe.base)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.crfsuite")
        return export(path, train_crfsuite(examples, recipe, path))


def _rehearsal(base: TaggerModel) -> list[Example]:
    """Made-up texts with the base's own tags. A hundred examples alone would not show how far it can be trusted."""
    texts = base.lexicon.babble(_REHEARSED_TEXTS, _REHEARSED_WORDS, seed=0)
    tagged = zip(texts, Tagger(base, TaggerSettings()).tag(texts), strict=True)
    return [Example(text, [(word.start, word.end) for word in words]) for text, words in tagged]


def train_crfsuite(examples: Sequence[Example], recipe: Recipe, path: Path) -> Attributes:
    """Writes CRFsuite's own model to `path`."""
    if not any(example.spans for example in examples):
        raise GeokinError("there is nothing to learn from: no example has a location word")
    attributes = Attributes(examples, recipe)
    trainer = pycrfsuite.Trainer(recipe.algorithm, dict(recipe.parameters), verbose=False)
    # CRFsuite counts a feature by summing its values, and a base model's scores may sum to less than 0.
    trainer.set_params({"feature.possible_transitions": True, "feature.minfreq": -1e30})
    for example, items in zip(examples, attributes.items(examples), strict=True):
        if items:
            trainer.append(items, tags_of(example))
    trainer.train(str(path))
    return attributes


def export(path: Path, attributes: Attributes) -> TaggerModel:
    """The model in CRFsuite's file, laid out for the decoder."""
    with pycrfsuite.Tagger().open(str(path)) as crfsuite:
        learned = crfsuite.info()
    recipe, keys, templates = attributes.recipe, attributes.keys, attributes.recipe.templates
    transitions, mixing = np.zeros((N, N), np.float32), np.zeros((N, N))
    bias = np.array([0.0 if tag in learned.labels else _NEVER for tag in TAGS])
    weights = np.zeros((len(keys) * len(WINDOW), N), np.float32)
    for (before, tag), weight in learned.transitions.items():
        transitions[TAGS.index(before), TAGS.index(tag)] = weight
    for (attribute, tag), weight in learned.state_features.items():
        if attribute == _BIAS:
            bias[TAGS.index(tag)] = weight
        elif attribute in TAGS:
            mixing[TAGS.index(attribute), TAGS.index(tag)] = weight
        else:
            weights[int(attribute), TAGS.index(tag)] = weight
    weights = weights.reshape(-1, ROW)
    if base := recipe.base:
        mixing = _FROM_BASE @ mixing
        bias = bias + base.bias @ mixing
        inherited = (base.rows[1:, :ROW].reshape(-1, N) @ mixing).reshape(-1, ROW)
        keys, own = np.union1d(keys, base.keys), (keys, weights)
        weights = np.zeros((len(keys), ROW), np.float32)
        for part_keys, part in (own, (base.keys, inherited)):
            weights[np.searchsorted(keys, part_keys)] += part
        templates = tuple(dict.fromkeys(base.templates + templates))
    used = weights.any(axis=1)
    rows = np.pad(weights[used], ((1, 0), (0, PADDED_ROW - ROW)))
    return TaggerModel(templates, recipe.lexicon, keys[used], rows, bias.astype(np.float32), transitions)
