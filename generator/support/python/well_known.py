"""Plain forms of Protobuf's well-known types."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, TypeAlias

from .codec import NUMBERED, SAFE, SHAPES, Field, Oneof, Shape, describe
from .errors import Invalid, Problem


class Null(enum.IntEnum):
    """`google.protobuf.NullValue`. As a field's whole `Value` it is JSON's null, since `None` there means absent."""

    NULL = 0


Value: TypeAlias = "Null | bool | float | str | list[Value] | dict[str, Value] | None"


@dataclass(slots=True)
class Empty:
    """`google.protobuf.Empty`."""


@dataclass(slots=True)
class FieldMask:
    """`google.protobuf.FieldMask`."""

    paths: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Packed:
    """`google.protobuf.Any`."""

    type_url: str = ""
    value: bytes = b""


# Python counts in microseconds. These keep the rest, so that a value which is sent back is the one that came.
class _FineTime(datetime):
    nanosecond = 0


class _FineDuration(timedelta):
    nanosecond = 0


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_BILLION = 10**9


def _nanoseconds(length: timedelta, source: object) -> int:
    rest: int = getattr(source, "nanosecond", 0)
    return length // _MICROSECOND * 1000 + rest


def _check_time(seconds: int, nanos: int) -> SimpleNamespace:
    if not (-62_135_596_800 <= seconds <= 253_402_300_799 and 0 <= nanos < _BILLION):
        raise Invalid(Problem.INVALID_TIMESTAMP)
    return SimpleNamespace(seconds=seconds, nanos=nanos)


def _make_time(seconds: int, nanos: int) -> datetime:
    _check_time(seconds, nanos)
    time = _EPOCH + timedelta(0, seconds, nanos // 1000)
    if nanos % 1000:
        time = _FineTime.combine(time, time.timetz())
        time.nanosecond = nanos % 1000
    return time


def _take_time(time: datetime) -> SimpleNamespace:
    if time.utcoffset() is None:
        raise Invalid(Problem.INVALID_TIMESTAMP)
    return _check_time(*divmod(_nanoseconds(time - _EPOCH, time), _BILLION))


def _check_duration(seconds: int, nanos: int) -> SimpleNamespace:
    if abs(seconds) > 315_576_000_000 or abs(nanos) >= _BILLION or seconds * nanos < 0:
        raise Invalid(Problem.INVALID_DURATION)
    return SimpleNamespace(seconds=seconds, nanos=nanos)


def _make_duration(seconds: int, nanos: int) -> timedelta:
    _check_duration(seconds, nanos)
    if not nanos % 1000:
        return timedelta(0, seconds, nanos // 1000)
    duration = _FineDuration(0, seconds, nanos // 1000)
    duration.nanosecond = nanos % 1000
    return duration


def _take_duration(duration: timedelta) -> SimpleNamespace:
    total = _nanoseconds(duration, duration)
    return _check_duration(*(part if total >= 0 else -part for part in divmod(abs(total), _BILLION)))


# By the Python types that each takes, `bool` and `Null` before the numbers that they also are.
_JSON: dict[tuple[type, ...], tuple[int, str]] = {
    (Null, type(None)): (1, "NullValue"),
    (bool,): (4, "bool"),
    (int, float): (2, "double"),
    (str,): (3, "string"),
    (dict,): (5, "Struct"),
    (list,): (6, "ListValue"),
}
_HOLDERS = {types: make_dataclass(sort, ["value"]) for types, (_, sort) in _JSON.items()}


def _finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(Problem.NOT_FINITE)
    return value


def _take_value(value: Any) -> SimpleNamespace:
    if isinstance(value, int) and abs(value) > SAFE:
        raise Invalid(Problem.UNSAFE_INTEGER)
    for types, holder in _HOLDERS.items():
        if isinstance(value, types):
            return SimpleNamespace(kind=holder(Null.NULL if value is None else _finite(value)))
    raise Invalid(Problem.MALFORMED)


def _wraps(name: str, content: Field, make: Callable[[Any], Any] = lambda value: value) -> None:
    SHAPES[name] = Shape({"value": content}, lambda value: make(value), lambda value: SimpleNamespace(value=value))


def _inner(value: Value) -> Value:
    return None if value is Null.NULL else value


def _register() -> None:
    NUMBERED["NullValue"] = lambda _: Null.NULL
    describe(Empty)
    describe(FieldMask, paths=Field("paths", 1, "string", "list"))
    describe(Packed, type_url=Field("type_url", 1, "string"), value=Field("value", 2, "bytes"))
    SHAPES.update({"Empty": SHAPES[Empty], "FieldMask": SHAPES[FieldMask], "Any": SHAPES[Packed]})
    length = {"seconds": Field("", 1, "int64", whole_range=True), "nanos": Field("", 2, "int32")}
    SHAPES["Timestamp"] = Shape(length, _make_time, _take_time)
    SHAPES["Duration"] = Shape(length, _make_duration, _take_duration)
    kind = Oneof("", {_HOLDERS[types]: Field("", *member) for types, member in _JSON.items()}, required=True)
    SHAPES["Value"] = Shape({"kind": kind}, lambda kind: _finite(kind.value), _take_value)
    _wraps("ListValue", Field("", 1, "Value", "list"), lambda items: [_inner(item) for item in items])
    _wraps("Struct", Field("", 1, "Value", "list", "string"), lambda items: {k: _inner(v) for k, v in items.items()})
    for scalar in ["bool", "bytes", "double", "float", "int32", "int64", "string", "uint32", "uint64"]:
        _wraps(f"{scalar}_value", Field("", 1, scalar))


_register()
