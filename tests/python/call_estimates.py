"""Calls `estimates` as `api` with pika and stock Protobuf, as docs/protocol.md describes."""

import time
import uuid

import pika

from stock import compiled, connect

contract = compiled("contracts", "estimates/v1/estimates.proto")
connection, user = connect("API_BROKER_URL")
owner_user = user.removesuffix("api") + "estimates"
key = "estimates.query.estimate_practice"

channel = connection.channel()
channel.confirm_delivery()
address = f"reply.api.estimates.{uuid.uuid4()}"
channel.queue_declare(address, exclusive=True)
channel.queue_bind(address, "estimates.replies", address)
replies = channel.consume(address, auto_ack=True, inactivity_timeout=30)

for repetitions in (4, 2**53 - 1):
    query = contract.EstimatesQuery()
    query.metadata.request_id = request_id = str(uuid.uuid4())
    query.metadata.deadline.seconds = int(time.time()) + 30
    query.estimate_practice.difficulty = 1
    query.estimate_practice.repetitions = repetitions
    properties = pika.BasicProperties(
        content_type="application/x-protobuf",
        delivery_mode=2,
        user_id=user,
        type=key,
        message_id=request_id,
        reply_to=address,
    )
    channel.basic_publish("api.out", key, query.SerializeToString(), properties, mandatory=True)

    _, received, body = next(replies)
    assert (received.user_id, received.type, received.correlation_id) == (owner_user, "estimates.reply", request_id)
    assert (received.content_type, received.delivery_mode) == ("application/x-protobuf", 2)
    reply = contract.EstimatesReply.FromString(body)
    assert reply.metadata.request_id == request_id
    if reply.WhichOneof("payload") == "error":
        print(reply.error.Code.Name(reply.error.code))
    else:
        print(reply.estimate_practice.minutes)
