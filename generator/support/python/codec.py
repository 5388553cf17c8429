"""Plain values to bytes and back, by the same rules in both directions.

Protobuf's own library reads and writes the bytes. It is given descriptors made from the generated tables, in which an
enum is an `int32` and a map is a list of entries. The bytes are the same, and no name can clash with a program's own.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from .errors import Invalid, Problem

T = TypeVar("T")
Count = Literal["one", "optional", "required", "list", "packed"]

SAFE = 2**53 - 1
# Stock parsers stop at 100 levels, and the payload itself is the first.
_DEPTH = 99
_Declared = descriptor_pb2.FieldDescriptorProto
# Its stubs do not say that it can be iterated.
unknown_fields = cast(Callable[[Message], Iterable[Any]], UnknownFieldSet)
_RANGES = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], range(-(2**31), 2**31)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], range(-(2**63), 2**63)),
    **dict.fromkeys(["uint32", "fixed32"], range(2**32)),
    **dict.fromkeys(["uint64", "fixed64"], range(2**64)),
}


class Enum(enum.IntEnum):
    """An enum of a contract. A number that it does not know is kept, under the name `UNRECOGNIZED`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, int):
            return None
        member = int.__new__(cls, value)
        member._name_, member._value_ = "UNRECOGNIZED", value
        return member


@dataclass(eq=False)
class Shape:
    """A message's fields by attribute. `make` takes them as keywords, and `take` gives what has those attributes."""

    members: Mapping[str, Field | Oneof]
    make: Callable[..., Any]
    take: Callable[[Any], Any]

    @functools.cached_property
    def fields(self) -> dict[int, Field]:
        groups = (each.members.values() if isinstance(each, Oneof) else [each] for each in self.members.values())
        return {field.number: field for group in groups for field in group}

    def read(self, wire: Message, depth: int) -> Any:
        if depth < 0:
            raise Invalid(Problem.TOO_DEEP)
        # The library takes a known field of the wrong wire type for an unknown one.
        for unknown in unknown_fields(wire):
            if unknown.field_number in self.fields:
                raise Invalid(Problem.MALFORMED)
        return self.make(**{name: member.read(wire, depth) for name, member in self.members.items()})

    def write(self, plain: Any, depth: int) -> dict[str, Any]:
        if depth < 0:
            raise Invalid(Problem.TOO_DEEP)
        wire: dict[str, Any] = {}
        taken = self.take(plain)
        for name, member in self.members.items():
            member.write(getattr(taken, name), wire, depth)
        return wire


# By class, or by the name of a well-known type.
SHAPES: dict[object, Shape] = {}
# What has a plain form of its own, and is an `int32` on the wire.
NUMBERED: dict[object, Callable[[int], Any]] = {}


class _Entry(NamedTuple):
    key: Any
    value: Any


class Field:
    """A row of a generated table. `sort` is a class, or the name of a scalar or of a well-known type."""

    def __init__(
        self, name: str, number: int, sort: object, count: Count = "one", key: str = "", whole_range: bool = False
    ) -> None:
        self.name, self.number, self.sort, self.count = name, number, sort, count
        self.slot = f"f{number}"
        self.entry: Shape | None = None
        if key:
            self.entry = Shape({"key": Field("", 1, key), "value": Field("", 2, sort)}, _Entry, _Entry._make)
        self.is_list = count in ("list", "packed")
        self.numbered = sort if isinstance(sort, type) and issubclass(sort, Enum) else NUMBERED.get(sort)
        self.scalar = "int32" if self.numbered else str(sort)
        self.range = _RANGES.get(self.scalar)
        self.is_limited = self.range is not None and self.scalar.endswith("64") and not whole_range

    @functools.cached_property
    def shape(self) -> Shape | None:
        return self.entry or SHAPES.get(self.sort)

    def read(self, wire: Message, depth: int) -> Any:
        try:
            if self.is_list:
                items = self._each(getattr(wire, self.slot), self._read_one, depth)
                return dict(items) if self.entry else items
            if self.count == "one" or wire.HasField(self.slot):
                return self._read_one(getattr(wire, self.slot), depth)
            if self.count == "required":
                raise Invalid(Problem.MISSING)
        except Invalid as invalid:
            raise invalid.within(self.name) from None
        return None

    def write(self, value: Any, wire: dict[str, Any], depth: int) -> None:
        try:
            if self.is_list:
                if isinstance(value, str | bytes):
                    raise Invalid(Problem.MALFORMED)
                items = sorted(value.items(), key=lambda entry: entry[0]) if self.entry else value
                wire[self.slot] = self._each(items, self._write_one, depth)
            elif value is not None or (self.sort == "Value" and self.count == "one"):
                wire[self.slot] = self._write_one(value, depth)
            elif self.count != "optional":
                raise Invalid(Problem.MISSING)
        except Invalid as invalid:
            raise invalid.within(self.name) from None
        except (AttributeError, TypeError):
            raise Invalid(Problem.MALFORMED).within(self.name) from None

    def _each(self, items: Iterable[Any], convert: Callable[[Any, int], Any], depth: int) -> list[Any]:
        converted: list[Any] = []
        try:
            for item in items:
                converted.append(convert(item, depth))
        except Invalid as invalid:
            # A map's key is payload.
            raise invalid.within("[*]" if self.entry else f"[{len(converted)}]") from None
        return converted

    def _read_one(self, value: Any, depth: int) -> Any:
        if self.shape:
            return self.shape.read(value, depth - 1)
        if self.is_limited and abs(value) > SAFE:
            raise Invalid(Problem.UNSAFE_INTEGER)
        return self.numbered(value) if self.numbered else value

    def _write_one(self, value: Any, depth: int) -> Any:
        if self.shape:
            return self.shape.write(value, depth - 1)
        if self.is_limited and abs(value) > SAFE:
            raise Invalid(Problem.UNSAFE_INTEGER)
        if self.range and not self.range.start <= value < self.range.stop:
            raise Invalid(Problem.MALFORMED)
        return value


class Oneof:
    """A row of a generated table. Each member has a class of its own, which holds it as `value`."""

    def __init__(self, name: str, members: Mapping[type[Any], Field], required: bool = False) -> None:
        self.name, self.members, self.required = name, members, required

    def read(self, wire: Message, depth: int) -> Any:
        for holder, field in self.members.items():
            if wire.HasField(field.slot):
                return holder(field.read(wire, depth))
        if self.required:
            raise Invalid(Problem.MISSING).within(self.name)
        return None

    def write(self, chosen: Any, wire: dict[str, Any], depth: int) -> None:
        if field := self.members.get(type(chosen)):
            field.write(chosen.value, wire, depth)
        elif chosen is not None or self.required:
            raise Invalid(Problem.MISSING if chosen is None else Problem.MALFORMED).within(self.name)


def describe(model: type[Any], /, **members: Field | Oneof) -> None:
    """For generated code: how each attribute of a model travels."""

    def take(plain: object) -> object:
        if not isinstance(plain, model):
            raise Invalid(Problem.MALFORMED)
        return plain

    SHAPES[model] = Shape(members, model, take)


@functools.cache
def wire_class(sort: object) -> type[Message]:
    file = descriptor_pb2.FileDescriptorProto(name="wire", syntax="proto3")
    shapes = [SHAPES[sort]]
    names = {shapes[0]: "M0"}
    for shape in shapes:
        message = file.message_type.add(name=names[shape])
        for member in shape.members.values():
            # A oneof of one gives a field its presence.
            has_presence = isinstance(member, Oneof) or member.count in ("optional", "required")
            if has_presence:
                message.oneof_decl.add(name=f"o{len(message.oneof_decl)}")
            for field in member.members.values() if isinstance(member, Oneof) else [member]:
                declared = message.field.add(name=field.slot, number=field.number)
                declared.label = _Declared.LABEL_REPEATED if field.is_list else _Declared.LABEL_OPTIONAL
                declared.type = _Declared.Type.Value("TYPE_MESSAGE" if field.shape else f"TYPE_{field.scalar.upper()}")
                if has_presence:
                    declared.oneof_index = len(message.oneof_decl) - 1
                if field.count == "list":
                    declared.options.packed = False
                if field.shape:
                    if field.shape not in names:
                        names[field.shape] = f"M{len(names)}"
                        shapes.append(field.shape)
                    declared.type_name = f".{names[field.shape]}"
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("M0"))


def encode_as(sort: object, plain: object) -> bytes:
    fields = SHAPES[sort].write(plain, _DEPTH)
    try:
        return wire_class(sort)(**fields).SerializeToString()
    except (TypeError, ValueError):
        # The library's own text quotes the value.
        raise Invalid(Problem.MALFORMED) from None


def decode_as(sort: object, data: bytes) -> Any:
    try:
        wire = wire_class(sort).FromString(data)
    except DecodeError:
        raise Invalid(Problem.MALFORMED) from None
    return SHAPES[sort].read(wire, _DEPTH)


def encode(message: object) -> bytes:
    """Checks and encodes a model, or raises `Invalid`. Equal values give equal bytes."""
    return encode_as(type(message), message)


def decode(model: type[T], data: bytes) -> T:
    """Decodes and checks a model, or raises `Invalid`. Unknown fields are skipped."""
    message: T = decode_as(model, data)
    return message
