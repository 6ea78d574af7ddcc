"""What one request holds. Each point is judged alone, for its form; the workers judge its values."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any

import msgspec
import orjson

from geokin.epochs import MILLISECONDS_FROM, in_seconds
from geokin.http.refusal import Refusal
from geokin_schemas.inputs import MAX_ID_CHARS, Post
from geokin_schemas.outputs import MAX_INPUT_CHARS, Reason, Rejected

MAX_POST_BYTES = 500_000  # well inside Kafka's record size

# A fix as a client spells it: time, latitude, longitude, accuracy, device. None where it is no fix at all.
Spelled = tuple[Any, Any, Any, Any, Any] | None


class Unusable(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail


class Upload:
    """The usable fixes and posts of one user's request, and the rejects."""

    def __init__(self, user: str, max_points: int) -> None:
        self.user, self._room = user, max_points
        self.fixes: dict[str | None, list[tuple[float, float, float, float | None]]] = {}  # by device
        self.posts: list[bytes] = []
        self.rejected: list[Rejected] = []

    def add_fixes(self, items: Sequence[Any], spell: Callable[[Any], Spelled]) -> None:
        self._take_room(len(items))
        for item in items:
            try:
                if spelled := spell(item):
                    time, lat, lon, accuracy, device = spelled
                    fix = _time_s(time), _degrees("lat", lat), _degrees("lon", lon), _accuracy_m(accuracy)
                    self.fixes.setdefault(str(device)[:MAX_ID_CHARS] if device else None, []).append(fix)
            except Unusable as error:
                self.reject(error.reason, error.detail, item)
            except KeyError as error:
                self.reject(Reason.MISSING_FIELD, f"{error} is missing", item)
            except (AttributeError, IndexError, TypeError):
                self.reject(Reason.WRONG_TYPE, "it does not have the shape of a point", item)

    def add_post(self, item: dict[str, Any]) -> None:
        """A post with no id gets one from its content, so that sending it again changes nothing."""
        self._take_room(1)
        try:
            fields = item | {"user": self.user, "time": _time_s(item.get("time"))}
            if item.get("id") is None:
                content = orjson.dumps([self.user, fields["time"], item["text"]])
                fields["id"] = blake2b(content, digest_size=12).hexdigest()
            post = msgspec.json.encode(msgspec.convert(fields | {"id": str(fields["id"])}, Post))
            if len(post) > MAX_POST_BYTES:
                raise Unusable(Reason.TOO_LARGE, f"a post may have {MAX_POST_BYTES} bytes")
            self.posts.append(post)
        except Unusable as error:
            self.reject(error.reason, error.detail, item)
        except (msgspec.ValidationError, orjson.JSONEncodeError) as error:
            self.reject(Reason.WRONG_TYPE, str(error), item)

    def reject(self, reason: Reason, detail: str, item: Any) -> None:
        self.rejected.append(Rejected(self.user, reason, detail, "http", _quote(item)))

    def fix_records(self) -> list[bytes]:
        """Values for the fixes topic, one per device."""
        records = []
        for device, fixes in self.fixes.items():
            time, lat, lon, accuracy = fixes[0] if len(fixes) == 1 else zip(*fixes, strict=True)
            record = {"user": self.user, "time": time, "lat": lat, "lon": lon, "accuracy": accuracy, "device": device}
            records.append(orjson.dumps({name: value for name, value in record.items() if value is not None}))
        return records

    def _take_room(self, points: int) -> None:
        self._room -= points
        if self._room < 0:
            raise Refusal(413, "the request has more points than http.max_points allows; send it in parts")


def _quote(item: Any) -> str:
    """The input for a reject. Some apps can be set up to put their token among the fields."""
    try:
        text = item.decode(errors="replace") if isinstance(item, bytes) else orjson.dumps(item).decode()
    except orjson.JSONEncodeError:
        return ""  # nested too deeply to write
    return re.sub("gk_[0-9a-f]+", "gk_...", text[:MAX_INPUT_CHARS])


def _number(value: Any) -> float:
    """NaN for what is no finite number."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def _degrees(name: str, value: Any) -> float:
    degrees = value if type(value) is float else _number(value)
    if math.isnan(degrees):
        raise Unusable(Reason.MISSING_FIELD if value is None else Reason.WRONG_TYPE, f"{name} is not a number")
    return degrees


def _accuracy_m(value: Any) -> float | None:
    """Apps say -1 for unknown."""
    accuracy_m = _number(value) if value is not None else -1
    return accuracy_m if accuracy_m >= 0 else None


def _time_s(value: Any) -> float:
    if value is None:
        raise Unusable(Reason.MISSING_FIELD, "the time is missing")
    if not (isinstance(value, str) and ":" in value) and not math.isnan(epoch := _number(value)):
        return in_seconds(epoch) if epoch >= MILLISECONDS_FROM else epoch
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise Unusable(Reason.BAD_TIME, "the time is neither an epoch time nor ISO 8601") from None
    if time.tzinfo is None:
        raise Unusable(Reason.BAD_TIME, "the time names no zone")
    return time.timestamp()
