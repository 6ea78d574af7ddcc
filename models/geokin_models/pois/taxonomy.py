"""One set of categories for every source of POIs. The vocabulary is in `taxonomy.toml`."""

import re
import tomllib
import unicodedata
from importlib.resources import files
from typing import Any

_TABLES = tomllib.loads(files(__package__).joinpath("taxonomy.toml").read_text("utf-8"))
_OSM: dict[str, dict[str, Any]] = _TABLES["osm"]

CATEGORIES: tuple[str, ...] = tuple(_TABLES["categories"])
RESIDENTIAL = frozenset({"home"})
SENSITIVE = frozenset(
    {"health", "pharmacy", "worship", "care", "politics", "military", "prison", "cemetery", "gambling", "adult", "lgbt"}
)
UNSPOKEN = frozenset({"adult", "lgbt"})  # no cluster is named for these
OSM_KEYS: tuple[str, ...] = tuple(_OSM)
OTHER = "other"
NOT_A_PLACE = ""

_MAX_LABEL_CHARS = 300
_MAX_NAME_CHARS = 40
_MAX_PHRASE_WORDS = 8
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")  # a Chinese character counts as a word
_MEDICAL = re.compile(r"(ologist|iatrist|iatrician|iatric|dontist|therapy|therapist)$")
_LEVELS = re.compile(r"[>;；:=]")

Words = tuple[str, ...]


def category_of(label: str) -> str | None:
    """The category of a source's label, `NOT_A_PLACE` for street furniture and the like, or None if it is unknown.

    A label is a name (`Coffee Shop`, `coffee_shop`), a path from general to particular (`Food > Café`,
    `餐饮服务;咖啡厅`) or an OpenStreetMap tag (`amenity=cafe`). The most particular level that is understood decides.
    """
    if label in CATEGORIES:
        return label
    levels = [level.strip() for level in _LEVELS.split(label[:_MAX_LABEL_CHARS].split("|")[0])]
    if len(levels) > 1 and levels[0] in _OSM:
        return _osm_category(levels[0], levels[1].lower())
    found = [category for level in reversed(levels) if (category := _match(_words(level))) is not None]
    if NOT_A_PLACE in found[:-1]:  # "Finance > ATM > Some Bank's"
        return NOT_A_PLACE
    # Anything under "Health" is as telling as a hospital.
    return next((category for category in found if category in SENSITIVE), found[0] if found else None)


def own_name(label: str) -> str:
    """What to call a category that the taxonomy lacks: the first level of its label."""
    return " ".join(_LEVELS.split(label)[0].replace("_", " ").lower().split())[:_MAX_NAME_CHARS] or OTHER


def is_private(label: str) -> bool:
    """Whether the label marks one person's home, as Foursquare's "Home (private)" does. Its name is not kept."""
    return "(private)" in label.lower()


def _osm_category(key: str, value: str) -> str:
    rule = _OSM[key]
    if value in rule.get("values", {}):
        return rule["values"][value]
    if value in ("no", "vacant", "disused"):
        return NOT_A_PLACE
    found = _match(_words(value))
    if found and found in rule.get("only", CATEGORIES):
        return found
    return rule.get("otherwise", NOT_A_PLACE)


def _match(words: Words) -> str | None:
    """The category of the head phrase, unless a telling word stands beside it."""
    if words in _IGNORED:
        return NOT_A_PLACE
    start, end = _head(words)
    for word in words[:start] + words[end:]:
        if (word,) in _TELLING:
            return _TELLING[word,]
    return _PHRASES.get(words[start:end], "health" if any(map(_MEDICAL.search, words)) else None)


def _head(words: Words) -> tuple[int, int]:
    """Where the last and then longest known phrase is, since both English and Chinese put the head noun last."""
    for end in range(len(words), 0, -1):
        for start in range(max(0, end - _MAX_PHRASE_WORDS), end):
            if words[start:end] in _PHRASES:
                return start, end
    return 0, 0


def _words(text: str) -> Words:
    """Lower case, without accents, plurals, "and" or "related" (相关)."""
    text = text.removesuffix("相关")
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return tuple(_singular(word) for word in _WORD.findall(plain) if word not in ("and", "s"))


def _singular(word: str) -> str:
    return re.sub(r"(?<=[cs]h)es$|s$", "", re.sub(r"ies$", "y", word))


_PHRASES = {
    words: category
    for category, text in _TABLES["categories"].items()
    for phrase in [category, *text.split(",")]
    if category != OTHER and (words := _words(phrase))
}
_TELLING = {_words(word): category for category, text in _TABLES["telling"].items() for word in text.split(",")}
_IGNORED = {_words(phrase) for phrase in _TABLES["ignored"]["words"].split(",")}
