"""Sends a message whose `correlation_id` is not UTF-8: send_poison.py CONTEXT KEY."""

import sys

import pika

from stock import connect

context, key = sys.argv[1:]
connection, user = connect(f"{context.upper()}_BROKER_URL")
channel = connection.channel()
channel.confirm_delivery()
properties = pika.BasicProperties(user_id=user, type=key, correlation_id=b"\xff\xfe")
channel.basic_publish(f"{context}.out", key, b"", properties, mandatory=True)
connection.close()
