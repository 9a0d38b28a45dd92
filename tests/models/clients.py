"""Clients for tests, and ways to run their calls."""

import asyncio

from pydantic import BaseModel, Field

from rubricmill.models import Models
from rubricmill.recipe.models import Budget, ModelRoles


class Grade(BaseModel):
    why: str = Field(max_length=80)
    rating: int = Field(ge=1, le=10)


GRADE = {"why": "Sound.", "rating": 7}


def client(server, folder, *, budget=None, roles=None, **settings):
    default = {"base_url": server and server.url, "model": "m", **settings}
    return Models(
        ModelRoles.model_validate({"default": default, **(roles or {})}),
        cache=folder and folder / "cache",
        budget=Budget(**budget or {}),
    )


def outcomes(models, *calls):
    """Run the calls at once in one session. Each gives its result or its exception."""

    async def run():
        async with models.session():
            await models.collect_batches()
            return await asyncio.gather(*calls, return_exceptions=True)

    try:
        return asyncio.run(run())
    finally:
        for call in calls:
            call.close()


def result(models, call):
    (outcome,) = outcomes(models, call)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def ask_many(models, count, role="policy"):
    return outcomes(models, *(models.ask(role, f"prompt {number}") for number in range(count)))


def echo(body):
    return body["messages"][0]["content"].upper()


def in_turn(*answers):
    """An `answer` that gives these in order, and then the last for ever."""
    left = list(answers)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]
