"""What a context may do, where its broker is, and how much it takes on."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote


@dataclass(frozen=True)
class Owner:
    """For generated code: the members of an owner's reply envelope, and its events' keys by number."""

    name: str
    replies: frozenset[int]
    events: Mapping[int, str]


@dataclass(frozen=True)
class Manifest:
    """For generated code: one context's grants."""

    system: str
    context: str
    sends: frozenset[str]
    vouches_to: frozenset[str]
    subscriptions: frozenset[str]
    retry_seconds: Sequence[int]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on one connection. Times are in seconds."""

    concurrency: int = 64
    """Events being handled at once, for each owner."""
    calls_in_flight: int = 1024
    message_bytes: int = 4 << 20
    handler_timeout: float = 60
    drain_timeout: float = 20


class Settings:
    """From the variables that a Rust service reads. It has no `repr`, since its URLs hold a password."""

    def __init__(self, manifest: Manifest, limits: Limits, variables: Mapping[str, str] | None) -> None:
        def get(name: str) -> str:
            return (os.environ if variables is None else variables).get(name, "").strip()

        self.manifest, self.limits, self.context = manifest, limits, manifest.context
        self.deployment = get("SYMBOLON_DEPLOYMENT") or manifest.system
        self.ca_file = get("SYMBOLON_CA_FILE") or None
        self.user = self.user_of(self.context)
        variable = f"{self.context.upper()}_BROKER_URL"
        url = re.fullmatch(r"(amqps?://([^:@/]*):[^@/]*@)([^@/?]+)([/?].*)?", get(variable))
        if not url:
            raise ValueError(f"{variable} must be an amqp:// or amqps:// URL with a user and a password")
        if unquote(url[2]) != self.user:
            raise ValueError(f"{variable} must log in as `{self.user}`; check it and SYMBOLON_DEPLOYMENT")
        self.node_urls = [url[1] + node + (url[4] or "") for node in url[3].split(",")]

    def user_of(self, context: str) -> str:
        return f"{self.deployment}_{context}"
