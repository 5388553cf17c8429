"""The classroom's `api`. It saves a plan for each line `PLAN ACTOR EXERCISE SECONDS`, and prints what happens."""

import asyncio
import sys

from api_bindings import connect, practice, symbolon

tried: set[str] = set()


def say(*words: object) -> None:
    print(*words, flush=True)


async def watch(context: symbolon.EventContext, event: practice.PlanSaved) -> None:
    say("watched", context.aggregate_id, event.student_id, context.revision)


async def picky(context: symbolon.EventContext, event: practice.PlanSaved) -> None:
    is_first = context.aggregate_id not in tried
    tried.add(context.aggregate_id)
    if context.aggregate_id == "doomed" or (context.aggregate_id == "flaky" and is_first):
        raise KeyError(event.student_id)
    say("picked", context.aggregate_id, context.idempotency_key)


async def save(client: practice.PracticeClient, plan: str, actor: str, exercise: str, seconds: str) -> str:
    items = [] if exercise == "-" else [practice.PlanItem(exercise_id="e", exercise_revision=int(exercise))]
    command = practice.SavePlan(student_id="secret", items=items)
    call = symbolon.CommandCall(plan, actor=None if actor == "-" else symbolon.Actor(actor), timeout=float(seconds))
    try:
        first, again = await client.save_plan(command, call), await client.save_plan(command, call)
        read = await client.get_plan(practice.GetPlan(id=plan), call)
    except practice.SavePlanRejected as rejected:
        return f"rejected {rejected.reason is practice.SavePlanRejection.UNKNOWN_EXERCISE}".lower()
    except symbolon.Refused as refused:
        return f"refused {refused.code.name} {refused.field}"
    except symbolon.NotSent:
        return "not sent"
    except symbolon.OutcomeUnknown:
        return "outcome unknown"
    return f"saved {first.version} {again.response.revision} {read.teacher_id}"


async def main() -> None:
    async with connect() as connection:
        saved = practice.PLAN_SAVED_EVENT
        serving = asyncio.create_task(
            connection.serve(saved.subscribe("watch", watch), saved.subscribe("picky", picky))
        )
        while line := await asyncio.to_thread(sys.stdin.readline):
            say("answer", await save(practice.PracticeClient(connection), *line.split()))
        serving.cancel()
        await asyncio.wait([serving])


asyncio.run(main())
