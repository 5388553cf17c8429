"""Envelopes, taken apart and put together without decoding the payload."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from .codec import Field, describe, unknown_fields
from .errors import Invalid, Problem

METADATA = 1
ERROR = 2
_LENGTH_DELIMITED = 2


@dataclass(slots=True)
class RequestMetadata:
    """A query's metadata is the first five fields of a command's."""

    request_id: str
    deadline: datetime
    actor_id: str | None
    correlation_id: str
    actor_roles: Sequence[str]
    command_id: str = ""
    aggregate_id: str = ""
    expected_version: int | None = None
    visibility: int = 0
    issued_at: datetime | None = None


@dataclass(slots=True)
class ReplyMetadata:
    request_id: str
    version: int | None


@dataclass(slots=True)
class EventMetadata:
    event_id: str
    occurred_at: datetime | None
    stream: str
    aggregate_id: str
    revision: int
    position: int
    correlation_id: str
    visibility: int
    epoch: int


@dataclass(slots=True)
class RequestError:
    code: int
    reason: str
    message: str
    field: str


describe(
    RequestMetadata,
    request_id=Field("request_id", 1, "string"),
    deadline=Field("deadline", 2, "Timestamp", "required"),
    actor_id=Field("actor_id", 3, "string", "optional"),
    correlation_id=Field("correlation_id", 4, "string"),
    actor_roles=Field("actor_roles", 5, "string", "list"),
    command_id=Field("command_id", 6, "string"),
    aggregate_id=Field("aggregate_id", 7, "string"),
    expected_version=Field("expected_version", 8, "uint64", "optional", whole_range=True),
    visibility=Field("visibility", 9, "int32"),
    issued_at=Field("issued_at", 10, "Timestamp", "optional"),
)
describe(
    ReplyMetadata,
    request_id=Field("request_id", 1, "string"),
    version=Field("version", 2, "uint64", "optional", whole_range=True),
)
describe(
    EventMetadata,
    event_id=Field("event_id", 1, "string"),
    occurred_at=Field("occurred_at", 2, "Timestamp", "optional"),
    stream=Field("stream", 3, "string"),
    aggregate_id=Field("aggregate_id", 4, "string"),
    revision=Field("revision", 5, "uint64", whole_range=True),
    position=Field("index", 6, "uint32"),
    correlation_id=Field("correlation_id", 7, "string"),
    visibility=Field("visibility", 9, "int32"),
    epoch=Field("epoch", 10, "uint64", whole_range=True),
)
describe(
    RequestError,
    code=Field("code", 1, "int32"),
    reason=Field("reason", 2, "string"),
    message=Field("message", 3, "string"),
    field=Field("field", 4, "string"),
)


def seal(metadata: bytes, number: int, payload: bytes) -> bytes:
    def head(*numbers: int) -> bytearray:
        varints = bytearray()
        for rest in numbers:
            while rest > 0x7F:
                varints.append(rest & 0x7F | 0x80)
                rest >>= 7
            varints.append(rest)
        return varints

    keys = METADATA << 3 | _LENGTH_DELIMITED, number << 3 | _LENGTH_DELIMITED
    return b"".join([head(keys[0], len(metadata)), metadata, head(keys[1], len(payload)), payload])


def split(body: bytes, members: Container[int]) -> tuple[bytes, int | None, bytes]:
    """Gives the metadata, and the member's number and bytes.

    Two different members are refused, where Protobuf would keep the last, so that no two readers disagree.
    """
    parts: dict[int, list[bytes]] = {METADATA: []}
    try:
        for field in unknown_fields(Empty.FromString(body)):
            if field.field_number == METADATA or field.field_number in members:
                if field.wire_type != _LENGTH_DELIMITED:
                    raise Invalid(Problem.MALFORMED)
                parts.setdefault(field.field_number, []).append(field.data)
    except DecodeError:
        raise Invalid(Problem.MALFORMED) from None
    metadata = b"".join(parts.pop(METADATA))
    if len(parts) > 1:
        raise Invalid(Problem.MALFORMED)
    number, pieces = parts.popitem() if parts else (None, [])
    return metadata, number, b"".join(pieces)
