"""Records of the output topics. Times are UTC and coordinates WGS-84."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

MAX_INPUT_CHARS = 1000  # of the input that a reject quotes


class Topic(StrEnum):
    """The public topics, without their prefix."""

    FIXES = "fixes"
    VISITS = "visits"
    POSTS = "posts"
    STAYS = "stays"
    SIMILAR_USERS = "similar-users"
    RECOMMENDATIONS = "recommendations"
    LOCATION_WORDS = "location-words"
    REJECTED = "rejected"


class Record(Struct, kw_only=True, gc=False):
    v: Annotated[Literal[1], Meta(description="Format version")] = 1


class Revised(Record, kw_only=True):
    revision: Annotated[int, Meta(description="Rises with each record of the same key")]


class Poi(Struct, gc=False):
    """A point of interest. `id` is its id in the source that it came from."""

    id: str
    name: str
    category: str
    lat: float
    lon: float


class Stay(Revised):
    """A period that a user spent in one place."""

    id: str
    user: str
    arrived_at: datetime
    left_at: datetime
    lat: float
    lon: float
    status: Literal["ongoing", "closed"]
    fixes: Annotated[int, Meta(description="How many fixes it rests on; 0 for a visit")]
    inferred_s: Annotated[float, Meta(description="How much of it was inferred from silence")]
    category: Annotated[str | None, Meta(description="The name of its finest semantic cluster")] = None
    poi: Annotated[Poi | None, Meta(description="The nearest POI in reach")] = None


class SimilarUser(Struct, gc=False):
    """`score` lies in [0, 1] and is the sum of its `semantic` and `place` parts."""

    user: str
    score: float
    semantic: float
    place: float
    matches: Annotated[list[str], Meta(description='The strongest matched sequences, as "museum -> cafe"')]


class SimilarUsers(Revised):
    """The users most like `user`, best first."""

    user: str
    similar: list[SimilarUser]


class Place(Poi):
    """A recommended POI."""

    score: float
    reason: str


class Recommendations(Revised):
    """Places that users like `user` visit, best first."""

    user: str
    places: list[Place]


class Word(Struct, gc=False):
    """A location word. `start` and `end` count code points, the end exclusive."""

    text: str
    start: int
    end: int
    confidence: float
    poi: Annotated[Poi | None, Meta(description="Null when the word could not be resolved")] = None


class LocationWords(Revised):
    """The location words of one post."""

    id: str
    user: str
    time: datetime
    text: str
    words: list[Word]


class Reason(StrEnum):
    """Why an input was rejected."""

    MALFORMED = "malformed"
    MISSING_FIELD = "missing_field"
    WRONG_TYPE = "wrong_type"
    RAGGED_ARRAYS = "ragged_arrays"
    TOO_LARGE = "too_large"
    BAD_TIME = "bad_time"
    BAD_POSITION = "bad_position"


class Rejected(Record):
    """An input that could not be used."""

    user: str | None
    reason: Reason
    detail: str
    source: Annotated[str, Meta(description="A file and line, or a topic, partition and offset")]
    input: Annotated[str, Meta(description="The input, cut short if it is long")]


class Output(NamedTuple):
    """One record on its way to a topic or a file. It goes to `user`'s partition; a `value` of None is a tombstone."""

    topic: Topic
    user: str | None
    key: str | None
    value: Record | None
