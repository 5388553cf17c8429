"""The testbed's `echo` on FastStream, for tests/bench: it confirms its reply before it acknowledges."""

import asyncio
import os
from urllib.parse import urlsplit

from faststream import FastStream
from faststream.rabbit import Channel, RabbitBroker, RabbitMessage, RabbitQueue

from stock import compiled

contract = compiled("tests/owners/contracts", "testbed/v1/testbed.proto")
url = os.environ["TESTBED_BROKER_URL"]
user = urlsplit(url).username
broker = RabbitBroker(url, logger=None, default_channel=Channel(prefetch_count=256, publisher_confirms=True))


async def unchanged(message: RabbitMessage) -> bytes:
    return message.body


@broker.subscriber(RabbitQueue("testbed.queries", declare=False), no_reply=True, decoder=unchanged)
async def echo(body: bytes, message: RabbitMessage) -> None:
    query = contract.TestbedQuery.FromString(body)
    reply = contract.TestbedReply()
    reply.metadata.request_id = query.metadata.request_id
    reply.echo.data = query.echo.data
    await broker.publish(
        reply.SerializeToString(),
        exchange="testbed.replies",
        routing_key=message.reply_to,
        correlation_id=query.metadata.request_id,
        user_id=user,
        persist=True,
        mandatory=True,
    )


asyncio.run(FastStream(broker, logger=None).run())
