"""Paid work outside the build. It has a folder of its own, so that both can wait for batches at once."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rubricmill.build.lock import build_lock
from rubricmill.core.errors import Pending
from rubricmill.models import Models
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context

T = TypeVar("T")


@dataclass(frozen=True)
class Waiting:
    """The command stopped with work pending, and the same call goes on from there."""

    reason: str
    lines: list[str]


@contextmanager
def working_in(folder: Path, recipe: Recipe) -> Iterator[Context]:
    context = Context(recipe.model_copy(update={"output": str(folder)}))
    with build_lock(folder):
        yield context


async def unless_pending(models: Models, work: Callable[[], Awaitable[T]]) -> T | Waiting:
    async with models.session():
        await models.collect_batches()
        try:
            return await work()
        except Pending as pending:
            stopped = pending
    # Queued requests become batches only when the session ends.
    lines = models.waiting()
    return Waiting("batch", lines) if lines else Waiting(stopped.reason, [stopped.detail])


def end_unless_batched(models: Models, result: object) -> None:
    """The allowance lasts across a wait for batches."""
    if not (isinstance(result, Waiting) and result.reason == "batch"):
        models.end_build()
