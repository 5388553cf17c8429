"""The ways in which a message, a call or a handler fails."""

import enum
from typing import Generic, Self, TypeVar

R = TypeVar("R", bound=enum.Enum)


class Problem(enum.Enum):
    """The rule that a message broke."""

    MISSING = "a value is required"
    UNSAFE_INTEGER = "the integer is beyond ±(2^53 \N{MINUS SIGN} 1)"
    INVALID_TIMESTAMP = "the timestamp is not valid"
    INVALID_DURATION = "the duration is not valid"
    NOT_FINITE = "the number is not finite"
    TOO_DEEP = "messages are nested more than 100 deep"
    MALFORMED = "it is not what the contract describes"


class Invalid(ValueError):
    """A broken rule, and the path of the field that broke it. It never holds a payload value."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = ""

    def within(self, step: str) -> Self:
        """The same problem, seen from one step further out."""
        dot = "." if step and self.path and not self.path.startswith("[") else ""
        self.path = step + dot + self.path
        return self

    def __str__(self) -> str:
        return f"{self.path}: {self.problem.value}" if self.path else self.problem.value


class Code(enum.IntEnum):
    """A general reason for a refusal."""

    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    PERMISSION_DENIED = 3
    VERSION_CONFLICT = 4
    IDENTITY_CONFLICT = 5
    REJECTED = 6
    UNAVAILABLE = 7
    INTERNAL = 8

    @classmethod
    def _missing_(cls, value: object) -> "Code":
        # A newer peer's code promises nothing about the outcome, and neither does this one.
        return cls.INTERNAL


class CallError(Exception):
    """A call gave no response."""


class Rejected(CallError, Generic[R]):
    """The owner refused for one of the request's declared business reasons."""

    def __init__(self, reason: R) -> None:
        super().__init__(reason)
        self.reason = reason


class Refused(CallError):
    """The request was refused for a general reason, such as `NOT_FOUND`."""

    def __init__(self, code: Code, message: str, field: str = "", reason: str = "") -> None:
        super().__init__(code, message, field, reason)
        self.code = code
        self.message = message
        self.field = field
        self.reason = reason

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.code.name, self.reason, self.field, self.message]))


class NotSent(CallError):
    """No attempt reached the owner's queue, so this call changed nothing."""


class OutcomeUnknown(CallError):
    """The owner may have acted, or may yet. Send a command again under the same id to find out."""


class Fault(Exception):
    """A handler failed, and may do better later. Its text is logged; of any other exception only the type is."""


class PermanentFault(Fault):
    """A handler failed, and another attempt cannot help."""
