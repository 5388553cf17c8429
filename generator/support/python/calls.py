"""Queries and commands. Each attempt has its own request id; a command's id never changes."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from aiormq.abc import DeliveredMessage

from .codec import decode, decode_as, encode, encode_as
from .envelope import ERROR, ReplyMetadata, RequestError, RequestMetadata, seal, split
from .errors import CallError, Code, Invalid, NotSent, OutcomeUnknown, Problem, Refused, Rejected
from .link import TRACE_HEADERS, Link, cause, is_cancelled, log, waits
from .settings import Owner, Settings

M = TypeVar("M")
T = TypeVar("T")

_LONGEST_TIMEOUT = 24 * 60 * 60


def _new_id() -> str:
    """A UUIDv7. Ids in order of time keep the owner's indexes compact."""
    rest = os.urandom(10).hex()
    now = f"{time.time_ns() // 1_000_000:012x}"
    return f"{now[:8]}-{now[8:]}-7{rest[:3]}-8{rest[3:6]}-{rest[6:18]}"


@dataclass(frozen=True, slots=True)
class Actor:
    """The person or tool on whose behalf the gateway sends a request."""

    id: str
    roles: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Call:
    """How to send a request."""

    actor: Actor | None = None
    correlation_id: str = ""
    timeout: float = 10
    """Seconds, retries included."""
    retries: bool = True
    trace: Mapping[str, str] = field(default_factory=dict)
    """W3C trace context: `traceparent` and `tracestate`."""


@dataclass(frozen=True, slots=True)
class CommandCall(Call):
    """How to send a command. Sending with the same one again is a retry, and changes nothing twice."""

    aggregate_id: str
    command_id: uuid.UUID = field(default_factory=lambda: uuid.UUID(_new_id()), kw_only=True)
    expected_version: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Committed(Generic[T]):
    """A command's response, and its aggregate's version afterwards."""

    response: T
    version: int


@dataclass(frozen=True)
class Request(Generic[M, T]):
    """For generated code: a query or a command."""

    owner: Owner
    key: str
    number: int
    reply_number: int
    visibility: int
    message: type[M]
    response: object
    rejected: type[Rejected[Any]] = Rejected
    reasons: Mapping[str, Any] = field(default_factory=dict)


class _Line:
    """A reply queue, and the calls that wait on it. Each connection gets a new address."""

    def __init__(self, link: Link, owner: str) -> None:
        self.link = link
        self.address = f"reply.{link.settings.context}.{owner}.{uuid.uuid4()}"
        self.owners_user = link.settings.user_of(owner)
        self.waiting: dict[str | None, asyncio.Future[bytes | None]] = {}
        link.on_loss.append(self.release_all)

    def release_all(self) -> None:
        for request_id in list(self.waiting):
            self.release(request_id, None)

    def release(self, request_id: str | None, body: bytes | None) -> None:
        if (reply := self.waiting.pop(request_id, None)) and not reply.done():
            reply.set_result(body)

    async def receive(self, message: DeliveredMessage) -> None:
        properties = message.header.properties
        if properties.user_id == self.owners_user:
            self.release(properties.correlation_id, message.body)
        else:
            log.warning("a reply that is not the owner's was dropped; it came from %r", properties.user_id)


class Caller:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._link: Link | None = None
        self._lines: dict[str, _Line] = {}
        self._opening = asyncio.Lock()
        self._in_flight = asyncio.Semaphore(settings.limits.calls_in_flight)
        self.is_closed = False

    async def close(self) -> None:
        self.is_closed = True
        async with self._opening:
            if self._link:
                await self._link.close()

    async def line(self, owner: str) -> _Line:
        if (line := self._lines.get(owner)) and not line.link.lost.is_set():
            return line
        async with self._opening:
            if self.is_closed:
                raise ConnectionAbortedError(0, "the connection was closed")
            if self._link and self._link.lost.is_set():
                self._lines.clear()
                await self._link.close()
                self._link = None
            self._link = self._link or await Link.open(self.settings, "calls")
            if owner not in self._lines:
                line = _Line(self._link, owner)
                try:
                    await self._link.listen(f"{owner}.replies", line.address, line.receive)
                except BaseException:
                    self._link.give_up()
                    raise
                self._lines[owner] = line
            return self._lines[owner]

    async def call(self, kind: Request[M, T], message: M, call: Call, command: CommandCall | None) -> Committed[T]:
        manifest = self.settings.manifest
        # The broker would close the channel, and the owner would not answer. This says why at once.
        if kind.key not in manifest.sends or (call.actor and kind.owner.name not in manifest.vouches_to):
            what = "vouch for an actor in" if kind.key in manifest.sends else "send"
            raise Refused(Code.PERMISSION_DENIED, f"broker.json does not let `{manifest.context}` {what} `{kind.key}`")
        timeout = min(call.timeout, _LONGEST_TIMEOUT)
        try:
            attempts = _Attempts(self, kind, encode_as(kind.message, message), call, command, timeout)
            with contextlib.suppress(TimeoutError):
                # Under overload, a call that was sent with no time left would be work whose answer nobody reads.
                async with asyncio.timeout(timeout / 2) as limit, self._in_flight:
                    limit.reschedule((limit.when() or 0) + timeout / 2)
                    for wait in waits():
                        if answer := await attempts.next():
                            return answer
                        if self.is_closed or not call.retries:
                            break
                        await asyncio.sleep(wait)
        except Invalid as invalid:
            raise Refused(Code.INVALID_ARGUMENT, invalid.problem.value, invalid.path) from None
        raise attempts.so_far


class _Attempts(Generic[M, T]):
    def __init__(
        self,
        caller: Caller,
        kind: Request[M, T],
        payload: bytes,
        call: Call,
        command: CommandCall | None,
        timeout: float,
    ) -> None:
        self.caller, self.kind, self.payload, self.is_command = caller, kind, payload, command is not None
        self.trace = {name: call.trace[name] for name in TRACE_HEADERS if name in call.trace}
        # What to tell the caller if the call ends now.
        self.so_far: CallError = NotSent("time ran out while waiting for a connection or for other calls")
        now = datetime.now(UTC)
        actor_id, roles = (call.actor.id, call.actor.roles) if call.actor else (None, ())
        metadata = RequestMetadata("", now + timedelta(seconds=timeout), actor_id, call.correlation_id, roles)
        if command:
            metadata.command_id, metadata.aggregate_id = str(command.command_id), command.aggregate_id
            metadata.expected_version, metadata.visibility = command.expected_version, kind.visibility
            metadata.issued_at = now
        self.metadata = metadata

    async def next(self) -> Committed[T] | None:
        """`None` if another attempt may do better."""
        kind, settings = self.kind, self.caller.settings
        self.metadata.request_id = request_id = _new_id()
        self.metadata.correlation_id = self.metadata.correlation_id or request_id
        body, limit = seal(encode(self.metadata), kind.number, self.payload), settings.limits.message_bytes
        if len(body) > limit:
            raise Refused(Code.INVALID_ARGUMENT, f"the request is larger than the limit of {limit} bytes")
        try:
            line = await self.caller.line(kind.owner.name)
        except (Exception, asyncio.CancelledError) as error:
            if is_cancelled():
                raise
            self.not_sent(f"the broker cannot be used: {cause(error)}")
            return None

        before, self.so_far = self.so_far, OutcomeUnknown("no reply came in time")
        line.waiting[request_id] = reply = asyncio.get_running_loop().create_future()
        try:
            published = await line.link.publish(
                f"{settings.context}.out",
                kind.key,
                body,
                label=kind.key,
                message_id=request_id,
                headers=self.trace,
                reply_to=line.address,
            )
            if published == "returned":
                self.so_far = before
                self.not_sent("no queue is bound for it; has the broker been provisioned?")
                return None
            # A reply may overtake its request's confirm.
            is_due = reply.done() or (published == "routed" and not line.link.lost.is_set())
            answer = await reply if is_due else None
        finally:
            line.waiting.pop(request_id, None)
        if answer is None:
            self.so_far = OutcomeUnknown("the connection was lost, or the broker did not take the request")
            return None
        try:
            return self.read(answer)
        except Invalid as invalid:
            raise OutcomeUnknown(f"the reply breaks its contract: {invalid}") from None

    def not_sent(self, why: str) -> None:
        # An earlier attempt that may have arrived still may have.
        if isinstance(self.so_far, NotSent):
            self.so_far = NotSent(why)

    def read(self, body: bytes) -> Committed[T] | None:
        head, number, content = split(body, self.kind.owner.replies)
        metadata = decode(ReplyMetadata, head)
        if metadata.request_id != self.metadata.request_id:
            raise OutcomeUnknown("the reply answers another request")
        if number == self.kind.reply_number and not (self.is_command and metadata.version is None):
            return Committed(decode_as(self.kind.response, content), metadata.version or 0)
        if number != ERROR:
            raise Invalid(Problem.MALFORMED)
        error = decode(RequestError, content)
        refused = Refused(Code(error.code), error.message, error.field, error.reason)
        if refused.code == Code.REJECTED and error.reason in self.kind.reasons:
            raise self.kind.rejected(self.kind.reasons[error.reason])
        is_unknown = self.is_command and refused.code in (Code.UNAVAILABLE, Code.INTERNAL)
        self.so_far = OutcomeUnknown(str(refused)) if is_unknown else refused
        if refused.code != Code.UNAVAILABLE:
            raise self.so_far
        return None
