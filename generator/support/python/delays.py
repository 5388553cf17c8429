"""A work queue's delay queue. Its messages are held here until they are due, and then sent back.

The broker's own expiry is not used: after a restart, a queue that dead-letters on expiry can stall for minutes.
"""

import asyncio
import contextlib
import time
from collections.abc import Mapping

from aio_pika.abc import AbstractIncomingMessage

from .link import Link, log, waits

# In milliseconds since 1970.
_DUE = "x-symbolon-due"
_HELD_AT_ONCE = 1024
# After this many seconds a message goes to the end of the delay queue, so that it holds up no earlier one.
_LONGEST_HOLD = 10


def due_in(seconds: int) -> dict[str, str]:
    """The header of a copy that is to wait for this long."""
    return {_DUE: str(int((time.time() + seconds) * 1000))}


class DelayQueue:
    def __init__(self, link: Link, work_queue: str) -> None:
        self.link = link
        self.work_queue = work_queue
        self.name = f"{work_queue}.delay"
        self.waiting: set[asyncio.Task[None]] = set()
        # The driver matches a return by message id, which the copies of one event share.
        self.turn = asyncio.Lock()

    async def consume(self) -> None:
        async def receive(message: AbstractIncomingMessage) -> None:
            self.waiting.add(task := asyncio.create_task(self._hold(message)))
            task.add_done_callback(self.waiting.discard)

        await self.link.channel.set_qos(_HELD_AT_ONCE)
        queue = await self.link.channel.get_queue(self.name, ensure=False)
        await queue.consume(receive)

    async def _hold(self, message: AbstractIncomingMessage) -> None:
        headers = {name: value for name, value in message.headers.items() if isinstance(value, str)}
        due = headers.get(_DUE, "")
        wait = int(due) / 1000 - time.time() if due.isdecimal() and len(due) < 20 else 0
        await asyncio.sleep(min(wait, _LONGEST_HOLD))
        exchange, queue = ("due", self.work_queue) if wait <= _LONGEST_HOLD else ("retry", self.name)
        if await self.publish(exchange, queue, message, headers):
            with contextlib.suppress(Exception):
                await message.ack()

    async def publish(
        self, exchange: str, queue: str, message: AbstractIncomingMessage, headers: Mapping[str, str]
    ) -> bool:
        """Puts a copy in a queue, through one of the context's exchanges. It gives up only with the connection."""
        pauses = waits()
        while not self.link.lost.is_set():
            async with self.turn:
                published = await self.link.publish(
                    f"{self.link.settings.context}.{exchange}",
                    queue,
                    message.body,
                    label=message.type or "",
                    message_id=message.message_id or "",
                    headers=headers,
                )
            if published == "routed":
                return True
            if published == "returned":
                log.error("the broker has no route to %s, so a message waits; provision it", queue)
            await asyncio.sleep(next(pauses))
        return False
