"""One owner's events, from delivery to acknowledgement."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence

from aio_pika.abc import AbstractIncomingMessage

from .codec import decode
from .delays import DelayQueue, due_in
from .envelope import EventMetadata, split
from .errors import Fault, Invalid, PermanentFault
from .events import Subscription, context_of
from .link import OPERATION_TIMEOUT, TRACE_HEADERS, Link, cause, is_cancelled, log, waits
from .settings import Settings

_CALLER = "x-symbolon-caller"
_SUBSCRIPTION = "x-symbolon-subscription"
_ATTEMPTS = "x-symbolon-attempts"
_PASSES = "x-symbolon-passes"
_ERROR = "x-symbolon-error"
# How often a message may meet a replica that does not know it, before that uses up attempts.
_MAX_PASSES = 20


class _Refused(Exception):
    """The message reaches no handler."""


class Subscriber:
    def __init__(self, settings: Settings, subscriptions: Sequence[Subscription]) -> None:
        self.settings, self.subscriptions = settings, subscriptions
        self.owner = subscriptions[0].event.owner
        self.queue = f"{settings.context}.events.{self.owner.name}"

    async def run(self) -> None:
        pauses = waits()
        while True:
            try:
                await self._consume(await Link.open(self.settings, self.queue))
                pauses = waits()
            except (Exception, asyncio.CancelledError) as error:
                if is_cancelled():
                    raise
                log.warning("%s cannot be consumed now: %s", self.queue, cause(error))
            await asyncio.sleep(next(pauses))

    async def _consume(self, link: Link) -> None:
        running: set[asyncio.Task[None]] = set()
        is_taking = True
        delays = DelayQueue(link, self.queue)

        async def receive(message: AbstractIncomingMessage) -> None:
            if is_taking:
                running.add(task := asyncio.create_task(_Delivery(self, link, delays, message).settle()))
                task.add_done_callback(running.discard)

        try:
            async with asyncio.timeout(OPERATION_TIMEOUT):
                await delays.consume()
                await link.channel.set_qos(self.settings.limits.concurrency)
                queue = await link.channel.get_queue(self.queue, ensure=False)
                tag = await queue.consume(receive)
            try:
                await link.lost.wait()
            except asyncio.CancelledError:
                # Finish what has begun, and take no more.
                with contextlib.suppress(Exception):
                    await asyncio.wait_for(queue.cancel(tag), 1)
                raise
        finally:
            is_taking = False
            try:
                if running:
                    await asyncio.wait(running, timeout=self.settings.limits.drain_timeout)
            finally:
                for task in running | delays.waiting:
                    task.cancel()
                await link.close()


class _Delivery:
    def __init__(
        self, subscriber: Subscriber, link: Link, delays: DelayQueue, message: AbstractIncomingMessage
    ) -> None:
        self.subscriber, self.link, self.delays, self.message = subscriber, link, delays, message
        self.settings, self.owner = subscriber.settings, subscriber.owner
        self.headers = {name: value for name, value in message.headers.items() if isinstance(value, str)}
        self.trace = {name: self.headers[name] for name in TRACE_HEADERS if name in self.headers}

    async def settle(self) -> None:
        """It is acknowledged once each subscription has returned, or has a confirmed copy of its own."""
        try:
            is_kept = await self._handle(*self._admit())
        except _Refused as refused:
            log.warning("a message in %s was refused and dead-lettered: %s", self.subscriber.queue, refused)
            is_kept = False
        # On a lost connection, the broker delivers it again.
        if not self.link.lost.is_set():
            with contextlib.suppress(Exception):
                await (self.message.ack() if is_kept else self.message.reject(requeue=False))

    def _admit(self) -> tuple[EventMetadata, int | None, bytes, str | None]:
        """The receiver's checks. Broker permissions can be walked around, so nothing reaches a handler without these."""
        message, own, owner = self.message, self.settings.context, self.owner
        if len(message.body) > self.settings.limits.message_bytes:
            raise _Refused("too_large")
        # No other context can write to the exchanges of retries and of replays.
        is_copy = message.user_id == self.settings.user and self.headers.get(_CALLER) == owner.name
        if not is_copy and message.user_id != self.settings.user_of(owner.name):
            raise _Refused("not_granted")
        if message.exchange not in (f"{own}.due" if is_copy else f"{owner.name}.out", f"{own}.replay"):
            raise _Refused("wrong_exchange")
        try:
            head, number, payload = split(message.body, owner.events)
            metadata = decode(EventMetadata, head)
        except Invalid:
            raise _Refused("malformed") from None
        label = message.type or ""
        is_newer = label.startswith(f"{owner.name}.event.") and label not in owner.events.values()
        if not (is_newer if number is None else owner.events[number] == label):
            raise _Refused("wrong_type")
        if metadata.visibility != 0:
            raise _Refused("wrong_visibility")
        return metadata, number, payload, self.headers.get(_SUBSCRIPTION) if is_copy else None

    async def _handle(self, metadata: EventMetadata, number: int | None, payload: bytes, only: str | None) -> bool:
        subscriptions = self.subscriber.subscriptions
        if wanted := [each for each in subscriptions if each.event.number == number and only in (None, each.name)]:
            return all(await asyncio.gather(*(self._run(each, metadata, payload) for each in wanted)))
        if (passes := self._count(_PASSES)) < _MAX_PASSES:
            return await self._republish("delay", only, {_PASSES: str(passes + 1), **due_in(1)})
        return await self._failed(only, Fault("this replica does not know the kind or the subscription yet"))

    async def _run(self, subscription: Subscription, metadata: EventMetadata, payload: bytes) -> bool:
        name = subscription.name
        try:
            context = context_of(metadata, self.settings.context, name, self.trace)
            event = decode(subscription.event.message, payload)
        except (Invalid, PermanentFault) as invalid:
            return await self._failed(name, PermanentFault(str(invalid)))
        try:
            async with asyncio.timeout(self.settings.limits.handler_timeout):
                await subscription.handler(context, event)
        except Fault as fault:
            return await self._failed(name, fault)
        except (Exception, asyncio.CancelledError) as error:
            if is_cancelled():
                raise
            return await self._failed(name, Fault(f"the handler raised {type(error).__name__}"))
        return True

    def _count(self, header: str) -> int:
        """A header counts only on our own retry. A replay starts afresh."""
        count = self.headers.get(header, "") if self.message.exchange == f"{self.settings.context}.due" else ""
        return int(count) if count.isdecimal() and len(count) < 10 else 0

    async def _failed(self, subscription: str | None, fault: Fault) -> bool:
        before, delays = self._count(_ATTEMPTS), self.settings.manifest.retry_seconds
        error = str(fault).encode(errors="replace")[:1000].decode(errors="ignore")
        is_last = isinstance(fault, PermanentFault) or before >= len(delays)
        fate = "is dead-lettered" if is_last else "will be tried again"
        log.warning("%s failed in attempt %d, and %s: %r", subscription or "an event", before + 1, fate, error)
        changed = {_ATTEMPTS: str(before + 1), _ERROR: error}
        if is_last:
            return await self._republish("dead", subscription, changed)
        return await self._republish("delay", subscription, {**changed, **due_in(delays[before])})

    async def _republish(self, target: str, subscription: str | None, changed: Mapping[str, str]) -> bool:
        counts = {header: str(self._count(header)) for header in (_ATTEMPTS, _PASSES)}
        own = {_SUBSCRIPTION: subscription} if subscription else {}
        headers = {**self.trace, **counts, _CALLER: self.owner.name, **own, **changed}
        return await self.delays.publish("retry", f"{self.subscriber.queue}.{target}", self.message, headers)
