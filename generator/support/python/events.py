"""Events, and what their handlers are told."""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from .codec import decode
from .envelope import EventMetadata, split
from .errors import Invalid, PermanentFault, Problem
from .settings import Owner

E = TypeVar("E")


@dataclass(frozen=True, kw_only=True, slots=True)
class EventContext:
    """Where an event comes from, and its place in its aggregate's history."""

    event_id: uuid.UUID
    idempotency_key: uuid.UUID
    """The same whenever this subscription handles this event, and different for any other."""
    occurred_at: datetime
    stream: str
    aggregate_id: str
    epoch: int
    revision: int
    index: int
    """Of two events of one aggregate, the later has the greater `(epoch, revision, index)`."""
    correlation_id: str
    trace: Mapping[str, str]


@dataclass(frozen=True)
class Event(Generic[E]):
    """One of an owner's events."""

    owner: Owner
    number: int
    message: type[E]

    @property
    def key(self) -> str:
        return self.owner.events[self.number]

    def decode(self, envelope: bytes) -> E:
        """The event in a message's body. Raises `Invalid` if it holds anything else."""
        _, number, payload = split(envelope, self.owner.events)
        if number != self.number:
            raise Invalid(Problem.MALFORMED)
        return decode(self.message, payload)

    def subscribe(self, name: str, handler: Callable[[EventContext, E], Awaitable[None]]) -> Subscription:
        """For `Connection.serve`. The handler runs at least once for each event. Retries are kept under `name`."""
        if not re.fullmatch("[A-Za-z0-9_.-]{1,100}", name):
            raise ValueError("a subscription's name is 1 to 100 letters, digits or `_-.`")
        return Subscription(name, self, handler)


@dataclass(frozen=True)
class Subscription:
    """A handler of one event, under a name."""

    name: str
    event: Event[Any]
    handler: Callable[[EventContext, Any], Awaitable[None]]


def context_of(metadata: EventMetadata, context: str, subscription: str, trace: Mapping[str, str]) -> EventContext:
    def is_id(text: str) -> bool:
        return 0 < len(text.encode()) <= 255 and "\0" not in text

    def broken(field: str) -> PermanentFault:
        return PermanentFault(f"metadata.{field} is not valid")

    try:
        event_id = uuid.UUID(metadata.event_id)
    except ValueError:
        raise broken("event_id") from None
    if not metadata.occurred_at or metadata.occurred_at > datetime.now(UTC) + timedelta(hours=1):
        raise broken("occurred_at")
    rules = {
        "stream": is_id(metadata.stream),
        "aggregate_id": is_id(metadata.aggregate_id),
        "revision": metadata.revision | metadata.epoch < 2**63,
        "correlation_id": len(metadata.correlation_id.encode()) <= 255,
    }
    for field, holds in rules.items():
        if not holds:
            raise broken(field)
    return EventContext(
        event_id=event_id,
        idempotency_key=_derived_id(event_id, context, subscription),
        occurred_at=metadata.occurred_at,
        stream=metadata.stream,
        aggregate_id=metadata.aggregate_id,
        epoch=metadata.epoch,
        revision=metadata.revision,
        index=metadata.position,
        correlation_id=metadata.correlation_id,
        trace=trace,
    )


def _derived_id(origin: uuid.UUID, *parts: str) -> uuid.UUID:
    """As the Rust runtime makes it, so that a subscriber keeps its keys in another language."""
    framed = b"".join(len(part).to_bytes(8) + part.encode() for part in parts)
    digest = hashlib.sha256(origin.bytes + framed).digest()
    made = bytearray((origin.bytes if origin.int else digest)[:6] + digest[6:16])
    made[6], made[8] = made[6] & 0x0F | 0x80, made[8] & 0x3F | 0x80
    return uuid.UUID(bytes=bytes(made))
