"""What one JSON value of an input topic means, or why it is rejected. Any quicker decoder must agree with this one."""

import json
import math
import re
from functools import lru_cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from geokin_schemas.inputs import MAX_ID_CHARS, Control, Fix, FixBatch
from geokin_schemas.outputs import MAX_INPUT_CHARS, Reason, Rejected

T = TypeVar("T")

MAX_RECORD_BYTES = 1_000_000  # with its key, this still fits a Kafka batch when it is forwarded
MAX_DEPTH = 32
ARRAYS = ("time", "lat", "lon", "accuracy")

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(rb"[][{}]")
_decode = msgspec.json.Decoder().decode


class Fault(msgspec.Struct, frozen=True, gc=False):
    """Why a value cannot be used. `part` is the one fix at fault, if the rest of its batch is good."""

    reason: Reason
    detail: str
    user: str | None = None
    part: bytes | None = None

    def rejected(self, value: bytes | None, source: str) -> Rejected:
        quoted = (self.part or value or b"")[:MAX_INPUT_CHARS].decode("utf-8", "replace")
        return Rejected(user=self.user, reason=self.reason, detail=self.detail, source=source, input=quoted)


_NULL = Fault(Reason.MALFORMED, "the record has no value")
_NOT_JSON = Fault(Reason.MALFORMED, "not valid JSON")
_NOT_AN_OBJECT = Fault(Reason.MALFORMED, "not a whole JSON object")
_TIMELESS = Fault(Reason.BAD_TIME, "the time of a control record is not finite")
_TOO_LONG = Fault(Reason.TOO_LARGE, f"longer than {MAX_RECORD_BYTES} bytes")
_TOO_DEEP = Fault(Reason.TOO_LARGE, f"nested more than {MAX_DEPTH} deep")


def decode_record(value: bytes | None, kind: type[T]) -> T | Fault:
    """A visit or a post."""
    fields = parse_object(value)
    return fields if isinstance(fields, Fault) else convert(fields, kind)


def decode_fix_record(value: bytes | None) -> list[Fix | FixBatch | Control | Fault]:
    """A value of the fixes topic. It has several parts only if it is a batch with bad fixes in it."""
    fields = parse_object(value)
    if isinstance(fields, Fault):
        return [fields]
    if "control" not in fields:
        return [*convert_fixes(fields)]
    control = convert(fields, Control)
    return [control if isinstance(control, Fault) or math.isfinite(control.time) else _TIMELESS]


def parse_object(value: bytes | None) -> dict[str, Any] | Fault:
    if value is None:
        return _NULL
    if len(value) > MAX_RECORD_BYTES:
        return _TOO_LONG
    if len(value) > MAX_DEPTH and value.count(b"[") + value.count(b"{") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        return _TOO_DEEP
    if not value.rstrip().endswith(b"}"):  # far quicker than an exception
        return _NOT_AN_OBJECT
    try:
        parsed: dict[str, Any] = _decode(value)
    except ValueError as error:
        if not (isinstance(error, msgspec.ValidationError) or b"NaN" in value or b"Infinity" in value):
            return _NOT_JSON
        # Python's own encoder writes NaN and Infinity. As in files, they count as no value, and spoil one fix.
        try:
            parsed = json.loads(value.decode(), parse_constant=lambda _: None)
            msgspec.json.encode(parsed)  # refuses half a surrogate pair, which `json` lets through
        except ValueError:
            return _NOT_JSON
    return parsed


def convert(fields: dict[str, Any], kind: type[T]) -> T | Fault:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        detail = error.args[0][:200]
        return Fault(_reason(detail), detail, _user(fields))


def convert_fixes(fields: dict[str, Any]) -> list[Fix | FixBatch | Fault]:
    if not isinstance(fields.get("time"), list):
        return [convert(fields, Fix)]
    arrays = {name: fields[name] for name in ARRAYS if isinstance(fields.get(name), list)}
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{len(array)} in {name}" for name, array in arrays.items())
        return [Fault(Reason.RAGGED_ARRAYS, f"arrays of unequal length: {lengths}", _user(fields))]
    if not isinstance(batch := convert(fields, FixBatch), Fault):
        return [batch]
    if isinstance(frame := convert(fields | {name: [] for name in arrays}, FixBatch), Fault):
        return [frame]
    parts: list[Fix | FixBatch | Fault] = []
    for row in zip(*arrays.values(), strict=True):
        single = {"user": frame.user, "device": frame.device, **dict(zip(arrays, row, strict=True))}
        fix = convert(single, Fix)
        parts.append(replace(fix, part=msgspec.json.encode(single)) if isinstance(fix, Fault) else fix)
    return parts


def _depth(value: bytes) -> int:
    brackets = _BRACKET.findall(_STRING.sub(b"", value))
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)


def _user(fields: dict[str, Any]) -> str | None:
    user = fields.get("user")
    return user if isinstance(user, str) and 0 < len(user) <= MAX_ID_CHARS else None


@lru_cache(maxsize=256)
def _reason(message: str) -> Reason:
    """msgspec names a fault in words only."""
    if message.endswith("`$.v`"):
        return Reason.MALFORMED
    if "missing required field" in message or "got `null`" in message or "length >=" in message:
        return Reason.MISSING_FIELD
    if "length <=" in message:
        return Reason.TOO_LARGE
    if "RFC3339" in message or "timezone" in message:
        return Reason.BAD_TIME
    return Reason.WRONG_TYPE
