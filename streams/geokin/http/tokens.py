"""Access tokens. A compacted topic holds what each grants, under its SHA-256: the token itself is stored nowhere."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Literal

import msgspec

from geokin.kafka.publisher import Publisher
from geokin.kafka.reader import read_table
from geokin.kafka.settings import KafkaSettings
from geokin.kafka.topics import SERVE, Internal, Needs, ensure_topics
from geokin_schemas.errors import GeokinError
from geokin_schemas.inputs import require_id
from geokin_schemas.outputs import Record

Role = Literal["device", "reader", "admin"]

SHORT_ID_CHARS = 12
NEEDS: Needs = {Internal.TOKENS: SERVE[Internal.TOKENS]}


class Grant(Record):
    """A `device` writes as `user`, a `reader` reads everyone, and an `admin` also erases and hides."""

    role: Role
    user: str | None
    created_at: datetime


def id_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def decode_grant(value: bytes) -> Grant:
    try:
        return msgspec.json.decode(value, type=Grant)
    except msgspec.DecodeError as error:
        raise GeokinError(f"the tokens topic holds a record that this version cannot read: {error}") from None


async def create_token(kafka: KafkaSettings, role: Role, user: str | None = None) -> str:
    token = "gk_" + secrets.token_hex(20)
    grant = Grant(role, None if user is None else require_id(user), datetime.now(UTC).replace(microsecond=0))
    await _store(kafka, {id_of(token): msgspec.json.encode(grant)})
    return token


async def list_tokens(kafka: KafkaSettings) -> dict[str, Grant]:
    """The grants in force, by their tokens' ids."""
    await ensure_topics(kafka, NEEDS)
    return {key.decode(): decode_grant(value) async for key, value in read_table(kafka, Internal.TOKENS)}


async def revoke_tokens(kafka: KafkaSettings, token: str | None = None, user: str | None = None) -> int:
    """Revokes one token, given as itself or as its short id, or all of a user's. Returns how many."""
    revoked = [
        key
        for key, grant in (await list_tokens(kafka)).items()
        if (token and (key == id_of(token) or key[:SHORT_ID_CHARS] == token)) or (user and grant.user == user)
    ]
    if not revoked:
        raise GeokinError("no such token is in force; `geokin token list` shows those that are")
    await _store(kafka, dict.fromkeys(revoked))
    return len(revoked)


async def _store(kafka: KafkaSettings, grants: dict[str, bytes | None]) -> None:
    async with Publisher(kafka, await ensure_topics(kafka, NEEDS)) as publisher:
        await publisher.send(Internal.TOKENS, grants.items())
