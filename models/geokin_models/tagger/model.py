"""A trained tagger's weights and lexicon, and its file: a NumPy archive that holds nothing but arrays."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from geokin_models.tagger.characters import BMP, UPPER, Alphabet, Characters
from geokin_models.tagger.context import Context
from geokin_models.tagger.decoder import Floats, N
from geokin_models.tagger.features import TEMPLATES, cue_keys, wide_cues
from geokin_models.tagger.gazetteer import Gazetteer
from geokin_models.tagger.lexicon import Lexicon
from geokin_models.tagger.table import MAX_VALUE, Keys
from geokin_models.tagger.weights import PADDED_ROW, Weights
from geokin_schemas.errors import GeokinError

VERSION = 1
SHIPPED = Path(__file__).with_name("chinese.npz")
MAX_UNPACKED_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class TaggerModel:
    """`rows[i + 1]` holds the weights of `keys[i]`, and `transitions[a, b]` the weight of tag b after tag a."""

    templates: tuple[str, ...]
    lexicon: Lexicon
    keys: Keys
    rows: Floats
    bias: Floats
    transitions: Floats

    @cached_property
    def _weights(self) -> Weights:
        return Weights(self.keys, self.rows, self.bias, wide_cues(self.templates))

    def scores(self, text: Characters, context: Context, gazetteer: Gazetteer | None) -> Floats:
        return self._weights.scores(cue_keys(text, context, self.templates, self.lexicon, gazetteer))

    def save(self, path: Path) -> None:
        used = np.flatnonzero(self.rows)
        unfinished = path.with_name(path.name + ".part")
        with unfinished.open("wb") as file:
            np.savez_compressed(
                file,
                version=VERSION,
                folded=self.lexicon.alphabet.folded,
                shapes=self.lexicon.alphabet.shapes,
                word_chars=self.lexicon.chars,
                word_lengths=self.lexicon.lengths,
                word_entries=self.lexicon.entries,
                templates=self.templates,
                keys=self.keys,
                weight_gaps=np.diff(used, prepend=0).astype(np.uint8),  # each row has a weight, so they are short
                weights=self.rows.ravel()[used],
                bias=self.bias,
                transitions=self.transitions,
            )
        unfinished.replace(path)

    @classmethod
    def load(cls, path: Path) -> "TaggerModel":
        try:
            return cls._read(path)
        except OSError as error:
            raise GeokinError(f"cannot read the tagger model {path}: {error.strerror}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, IndexError, KeyError, TypeError, ValueError):
            raise GeokinError(f"{path} is damaged, or is not a model made by `geokin train-tagger`") from None

    @classmethod
    def _read(cls, path: Path) -> "TaggerModel":
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise GeokinError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes, which no tagger does")
        with np.load(path, allow_pickle=False) as file:
            if (version := int(file["version"])) != VERSION:
                raise GeokinError(f"{path} is a tagger model of version {version}; this geokin reads version {VERSION}")

            def array(name: str, dtype: type, *shape: int) -> np.ndarray:
                return file[name].astype(dtype, casting="equiv", copy=False).reshape(shape or -1)

            alphabet = Alphabet(array("folded", np.uint16, BMP), array("shapes", np.uint8, BMP))
            lengths = array("word_lengths", np.uint8)
            chars = array("word_chars", np.uint16, lengths.sum())
            entries = array("word_entries", np.int32, len(lengths))
            templates, keys = tuple(file["templates"].tolist()), array("keys", np.uint64)
            if len(keys) > MAX_VALUE or alphabet.shapes.max() > UPPER or not TEMPLATES.keys() >= set(templates):
                raise ValueError
            rows = np.zeros((len(keys) + 1, PADDED_ROW), np.float32)
            rows.ravel()[array("weight_gaps", np.uint8).cumsum(dtype=np.int64)] = array("weights", np.float32)
            bias, transitions = array("bias", np.float32, N), array("transitions", np.float32, N, N)
        return cls(templates, Lexicon(alphabet, chars, lengths, entries), keys, rows, bias, transitions)
