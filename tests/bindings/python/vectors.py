"""For each line `TYPE HEX`, the same message encoded again, or its refusal. First, one that is written by hand."""

import sys
from datetime import UTC, datetime, timedelta

from testbed_peer_bindings import specimen, symbolon

scalars = specimen.Scalars(a_sint64=-5, a_float=0.5, some_bytes=b"\0\xff", colour=specimen.Colour(99), maybe_text="")
for message in [
    specimen.Collections(items=[scalars], by_number={-1: specimen.Colour.CRIMSON}),
    specimen.WellKnown(
        time=datetime(2027, 1, 2, 3, 4, 5, 6, tzinfo=UTC),
        duration=timedelta(seconds=-1.5),
        object={"a": [None, 1.0, "b", True, {}]},
        value=symbolon.Null.NULL,
        large=0,
    ),
    specimen.Tree(content=specimen.TreeOnlyChild(specimen.Tree(content=specimen.TreeWeight(0)))),
]:
    assert symbolon.decode(type(message), symbolon.encode(message)) == message
    print("ok", symbolon.encode(message).hex())

for line in sys.stdin:
    name, _, data = line.strip().partition(" ")
    try:
        print("ok", symbolon.encode(symbolon.decode(getattr(specimen, name), bytes.fromhex(data))).hex())
    except symbolon.Invalid as invalid:
        print(invalid)
