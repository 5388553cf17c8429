"""bench.py typed|bare: prints the calls a second of 64 callers.

The bare client is aio-pika with protoc's classes: confirms and a reply queue, but no checks, deadline or retries.
"""

import asyncio
import importlib
import os
import sys
import time
import uuid
from collections.abc import Awaitable, Callable

import aio_pika
from aio_pika.abc import AbstractIncomingMessage
from testbed_peer_bindings import connect, testbed

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../python"))
DATA = bytes(256)


async def bare(connection: aio_pika.abc.AbstractConnection) -> Callable[[], Awaitable[None]]:
    stock = importlib.import_module("stock").compiled("tests/owners/contracts", "testbed/v1/testbed.proto")
    channel = await connection.channel(on_return_raises=True)
    waiting: dict[str | None, asyncio.Future[bytes]] = {}

    async def receive(reply: AbstractIncomingMessage) -> None:
        waiting.pop(reply.correlation_id).set_result(reply.body)

    queue = await channel.declare_queue(f"reply.testbed_peer.testbed.{uuid.uuid4()}", exclusive=True)
    await queue.bind("testbed.replies", queue.name)
    await queue.consume(receive, no_ack=True)
    exchange, key = await channel.get_exchange("testbed_peer.out", ensure=False), "testbed.query.echo"
    user = f"{os.environ['SYMBOLON_DEPLOYMENT']}_testbed_peer"

    async def call() -> None:
        request_id = str(uuid.uuid4())
        metadata = {"request_id": request_id, "deadline": {"seconds": int(time.time()) + 10}}
        body = stock.TestbedQuery(metadata=metadata, echo={"data": DATA}).SerializeToString()
        waiting[request_id] = reply = asyncio.get_running_loop().create_future()
        message = aio_pika.Message(
            body,
            delivery_mode=2,
            content_type="application/x-protobuf",
            user_id=user,
            type=key,
            message_id=request_id,
            reply_to=queue.name,
        )
        await exchange.publish(message, key)
        assert stock.TestbedReply.FromString(await reply).echo.data == DATA

    return call


async def drive(call: Callable[[], Awaitable[None]]) -> None:
    async def caller() -> int:
        count = 0
        while (now := time.monotonic()) < begins + 2:
            await call()
            count += now > begins
        return count

    await call()
    begins = time.monotonic() + 0.5
    print(sum(await asyncio.gather(*(caller() for _ in range(64)))) / 2)


async def main() -> None:
    if sys.argv[1] == "bare":
        async with await aio_pika.connect(os.environ["TESTBED_PEER_BROKER_URL"]) as plain:
            return await drive(await bare(plain))
    async with connect() as connection:
        client = testbed.TestbedClient(connection)

        async def call() -> None:
            assert (await client.echo(testbed.Echo(data=DATA))).data == DATA

        await drive(call)


asyncio.run(main())
