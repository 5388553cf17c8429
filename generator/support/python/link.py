"""One connection with one confirming channel. After any trouble it is given up whole, and a new one is made."""

import asyncio
import contextlib
import logging
import random
import ssl
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Literal, Self

import aio_pika
import aiormq
from aio_pika.abc import AbstractChannel, AbstractConnection
from aio_pika.exceptions import PublishError
from aiormq.abc import DeliveredMessage

from .settings import Settings

OPERATION_TIMEOUT = 10
TRACE_HEADERS = ("traceparent", "tracestate")
_HEARTBEAT = 10
# A blocked connection never answers a close.
_CLOSE_TIMEOUT = 1

log = logging.getLogger("symbolon")


def waits() -> Iterator[float]:
    """Waits that grow, with jitter so that replicas do not move in step."""
    wait = 0.02
    while True:
        yield wait * random.uniform(0.5, 1)
        wait = min(2 * wait, 2)


def cause(error: BaseException) -> str:
    """The driver's own text may quote a message, so only the network's is used."""
    return f"{type(error).__name__}: {error.strerror}" if isinstance(error, OSError) else type(error).__name__


class Link:
    def __init__(
        self,
        settings: Settings,
        connection: AbstractConnection,
        channel: AbstractChannel,
        bare: aiormq.abc.AbstractChannel,
    ) -> None:
        # Calls use the channel beneath aio-pika's, which spares each message a copy of its properties.
        self.settings, self.connection, self.channel, self.bare = settings, connection, channel, bare
        self.lost = asyncio.Event()
        self.on_loss: list[Callable[[], None]] = []
        channel.close_callbacks.add(self.give_up)
        bare.on_consumer_cancel_callbacks.add(self.give_up)

    @classmethod
    async def open(cls, settings: Settings, purpose: str) -> Self:
        # Below this level, the drivers log payloads.
        for driver in map(logging.getLogger, ["aiormq", "aio_pika"]):
            if driver.level == logging.NOTSET and driver.getEffectiveLevel() < logging.INFO:
                driver.setLevel(logging.INFO)
        url, trust = settings.node_urls[0], None
        if url.startswith("amqps:"):
            trust = ssl.create_default_context()
            if settings.ca_file:
                trust.load_verify_locations(settings.ca_file)
        settings.node_urls.append(settings.node_urls.pop(0))
        if "heartbeat=" not in url:
            url += f"{'&' if '?' in url else '?'}heartbeat={_HEARTBEAT}"
        async with contextlib.AsyncExitStack() as undo, asyncio.timeout(OPERATION_TIMEOUT):
            name = f"{settings.user} {purpose}"
            connection = await aio_pika.connect(url, ssl_context=trust, client_properties={"connection_name": name})
            undo.push_async_callback(_close, connection)
            channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
            link = cls(settings, connection, channel, await channel.get_underlay_channel())
            undo.pop_all()
        return link

    def give_up(self, *_: object) -> None:
        self.lost.set()
        while self.on_loss:
            self.on_loss.pop()()

    async def close(self) -> None:
        self.give_up()
        await _close(self.connection)

    async def listen(
        self, exchange: str, address: str, receive: Callable[[DeliveredMessage], Coroutine[object, object, None]]
    ) -> None:
        async with asyncio.timeout(OPERATION_TIMEOUT):
            queue = await self.channel.declare_queue(address, exclusive=True, auto_delete=True)
            await queue.bind(exchange, address)
            await self.bare.basic_consume(address, receive, no_ack=True)

    async def publish(
        self,
        exchange: str,
        key: str,
        body: bytes,
        *,
        label: str,
        message_id: str,
        headers: Mapping[str, str],
        reply_to: str | None = None,
    ) -> Literal["routed", "returned", "unknown"]:
        properties = aiormq.spec.Basic.Properties(
            delivery_mode=aio_pika.DeliveryMode.PERSISTENT.value,
            content_type="application/x-protobuf",
            user_id=self.settings.user,
            message_type=label,
            message_id=message_id,
            reply_to=reply_to,
            headers=dict(headers) or None,
        )
        try:
            await self.bare.basic_publish(
                body, exchange=exchange, routing_key=key, properties=properties, mandatory=True
            )
        except PublishError:
            return "returned"
        except (Exception, asyncio.CancelledError):
            if is_cancelled():
                raise
            return "unknown"
        return "routed"


def is_cancelled() -> bool:
    """The driver also raises `CancelledError` in tasks that merely waited on a connection which has closed."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def _close(connection: AbstractConnection) -> None:
    with contextlib.suppress(Exception):
        await asyncio.wait_for(connection.close(), _CLOSE_TIMEOUT)
