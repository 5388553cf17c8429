"""Sends the testbed a message whose `correlation_id` is not UTF-8."""

import pika

from stock import connect

connection, user = connect("TESTBED_PEER_BROKER_URL")
channel = connection.channel()
channel.confirm_delivery()
key = "testbed.query.echo"
properties = pika.BasicProperties(user_id=user, type=key, correlation_id=b"\xff\xfe")
channel.basic_publish("testbed_peer.out", key, b"", properties, mandatory=True)
connection.close()
