"""Location words of posts, with their confidence and their POIs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numba import config
from numpy.typing import ArrayLike

from geokin_models.tagger.characters import MARGIN, Characters
from geokin_models.tagger.confidence import confidences
from geokin_models.tagger.context import Context
from geokin_models.tagger.decoder import decode
from geokin_models.tagger.gazetteer import UNRESOLVED, Gazetteer
from geokin_models.tagger.model import SHIPPED, TaggerModel
from geokin_models.tagger.settings import TaggerSettings, too_long
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Poi, Word

if TYPE_CHECKING:
    from geokin_models.pois.index import Pois

_CHUNK_CHARS = 8_000  # few enough to stay in the processor's cache, and enough for threads to seldom meet
_MIN_CHUNKS_FOR_THREADS = 4
# The kernels release the GIL, but building the words does not, so more threads gain little.
_THREADS = min(config.NUMBA_NUM_THREADS, 4)  # type: ignore[attr-defined]
_CACHED_POIS = 50_000


@lru_cache(maxsize=1)
def shipped_model() -> TaggerModel:
    return TaggerModel.load(SHIPPED)


def gazetteer_of(pois: Pois | None, model: TaggerModel, settings: TaggerSettings) -> Gazetteer | None:
    return None if pois is None else Gazetteer(pois.names(), pois.lat, pois.lon, model.lexicon.alphabet, settings)


class Tagger:
    """Finds location words. With `pois`, their names are evidence, and words are resolved to them."""

    def __init__(self, model: TaggerModel, settings: TaggerSettings, pois: Pois | None = None) -> None:
        self.model, self.settings = model, settings
        self.gazetteer = gazetteer_of(pois, model, settings)

        @lru_cache(maxsize=_CACHED_POIS)
        def poi(row: int) -> Poi | None:
            return None if pois is None or row == UNRESOLVED else pois.poi(row)

        self._poi = poi

    @classmethod
    def load(cls, settings: TaggerSettings | None = None, pois: Pois | None = None) -> Tagger:
        """The tagger that `settings.model` names, or the shipped one."""
        settings = settings or TaggerSettings()
        return cls(TaggerModel.load(Path(settings.model)) if settings.model else shipped_model(), settings, pois)

    def tag(
        self,
        texts: Sequence[str],
        lat: ArrayLike | None = None,
        lon: ArrayLike | None = None,
        time_s: ArrayLike | None = None,
    ) -> list[list[Word]]:
        """The words of each text, in order. Positions and times are those of the authors, NaN where unknown."""
        if isinstance(texts, str):
            raise GeokinError("tag takes a list of texts; for one text, use tag([text])[0]")
        texts = list(texts)
        if not set(map(type, texts)) <= {str, np.str_}:
            raise GeokinError("every text must be a string; use an empty one for a post without text")
        context = Context.of(len(texts), lat, lon, time_s)
        lengths = list(map(len, texts))
        if (longest := max(lengths, default=0)) > self.settings.max_chars:
            raise GeokinError(too_long(longest, self.settings))
        if 0 < sum(lengths) + 2 * MARGIN * len(texts) <= _CHUNK_CHARS:
            return self._tag(texts, context)
        chunks = _chunks(lengths)

        def tag_chunk(chunk: slice) -> list[list[Word]]:
            return self._tag(texts[chunk], context.part(chunk))

        if len(chunks) < _MIN_CHUNKS_FOR_THREADS or _THREADS == 1:
            return list(chain.from_iterable(map(tag_chunk, chunks)))
        first = tag_chunk(chunks[0])  # builds the model's tables once
        with ThreadPoolExecutor(_THREADS, "tagger") as pool:
            return [*first, *chain.from_iterable(pool.map(tag_chunk, chunks[1:]))]

    def _tag(self, texts: list[str], context: Context) -> list[list[Word]]:
        text = Characters.of(texts, self.model.lexicon.alphabet)
        scores = self.model.scores(text, context, self.gazetteer)
        tags, spans = decode(text, scores, self.model.transitions)
        words: list[list[Word]] = [[] for _ in texts]
        if not len(spans):
            return words
        sure = confidences(text, scores, self.model.transitions, tags, spans).round(3).tolist()
        pois: Iterable[Poi | None] = [None] * len(spans)
        if self.gazetteer:
            pois = map(self._poi, self.gazetteer.resolve(text, context, spans).tolist())
        least = self.settings.min_confidence
        for post, start, end, confidence, poi in zip(*spans.T.tolist(), sure, pois, strict=True):
            if confidence >= least:
                words[post].append(Word(texts[post][start:end], start, end, confidence, poi))
        return words


def _chunks(lengths: list[int]) -> list[slice]:
    """Runs of texts with about `_CHUNK_CHARS` characters each."""
    sizes = np.array(lengths, np.int64) + 2 * MARGIN
    firsts = np.unique((sizes.cumsum() - sizes) // _CHUNK_CHARS, return_index=True)[1]
    return [slice(first, end) for first, end in pairwise([*firsts.tolist(), len(lengths)])]
