"""What a program holds: its way to the broker, for calls and for events."""

import asyncio
from collections.abc import Mapping
from typing import Self, TypeVar

from .calls import Call, Caller, CommandCall, Committed, Request
from .events import Subscription
from .settings import Limits, Manifest, Settings
from .subscriber import Subscriber

M = TypeVar("M")
T = TypeVar("T")

_PLAIN_CALL = Call()


class Connection:
    """It connects when it is first used, and again after each loss. Use it within one event loop."""

    def __init__(
        self, manifest: Manifest, *, limits: Limits | None = None, variables: Mapping[str, str] | None = None
    ) -> None:
        """Reads `<CONTEXT>_BROKER_URL`, `SYMBOLON_DEPLOYMENT` and `SYMBOLON_CA_FILE` from the environment."""
        self._settings = Settings(manifest, limits or Limits(), variables)
        self._caller = Caller(self._settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the calls that are waiting. `serve` is ended by cancelling it."""
        await self._caller.close()

    async def ask(self, kind: Request[M, T], query: M, call: Call | None) -> T:
        """For generated code."""
        return (await self._caller.call(kind, query, call or _PLAIN_CALL, None)).response

    async def order(self, kind: Request[M, T], command: M, call: CommandCall) -> Committed[T]:
        """For generated code."""
        return await self._caller.call(kind, command, call, call)

    async def serve(self, *subscriptions: Subscription) -> None:
        """Handles events until it is cancelled. Each event that the context is granted needs a subscription."""
        granted, handled = self._settings.manifest.subscriptions, {each.event.key for each in subscriptions}
        problems = [f"`{key}` has no subscription" for key in sorted(granted - handled)]
        problems += [f"broker.json does not grant `{key}`" for key in sorted(handled - granted)]
        if len({each.name for each in subscriptions}) < len(subscriptions):
            problems.append("two subscriptions have one name")
        if problems:
            raise ValueError("; ".join(problems))
        by_owner: dict[str, list[Subscription]] = {}
        for subscription in subscriptions:
            by_owner.setdefault(subscription.event.owner.name, []).append(subscription)
        async with asyncio.TaskGroup() as subscribers:
            for of_owner in by_owner.values():
                subscribers.create_task(Subscriber(self._settings, of_owner).run())
