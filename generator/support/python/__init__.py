"""What all generated modules share: checked codecs, calls and subscriptions."""

from .calls import Actor, Call, CommandCall, Committed, Request
from .codec import Enum, Field, Oneof, decode, describe, encode
from .connection import Connection
from .errors import CallError, Code, Fault, Invalid, NotSent, OutcomeUnknown, PermanentFault, Problem, Refused, Rejected
from .events import Event, EventContext, Subscription
from .settings import Limits, Manifest, Owner
from .well_known import Empty, FieldMask, Null, Packed, Value

__all__ = [
    "Actor",
    "Call",
    "CallError",
    "Code",
    "CommandCall",
    "Committed",
    "Connection",
    "Empty",
    "Enum",
    "Event",
    "EventContext",
    "Fault",
    "Field",
    "FieldMask",
    "Invalid",
    "Limits",
    "Manifest",
    "NotSent",
    "Null",
    "Oneof",
    "OutcomeUnknown",
    "Owner",
    "Packed",
    "PermanentFault",
    "Problem",
    "Refused",
    "Rejected",
    "Request",
    "Subscription",
    "Value",
    "decode",
    "describe",
    "encode",
]
