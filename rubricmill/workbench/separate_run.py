"""Work beside a build: on its early tables, and paid from a folder of its own."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rubricmill.build import Build
from rubricmill.build.lock import build_lock
from rubricmill.build.stages import stages_until
from rubricmill.core.errors import ModelError, Pending
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.runner.event_loop import run_to_end
from rubricmill.runner.storage_errors import explained

T = TypeVar("T")


@contextmanager
def built_until(last: str, recipe: Recipe, limit: int | None = None) -> Iterator[Context]:
    """The output folder, held, with the tables up to that stage brought up to date."""
    context = Build(recipe, limit=limit).run(only=stages_until(last)).context
    with build_lock(context.workspace.output), explained(context.workspace):
        yield context


def run_separately(recipe: Recipe, folder: Path, work: Callable[[Context], Awaitable[T]]) -> T:
    """The folder has its own cache, budget and batches, so that the build can wait for batches meanwhile.

    After `Pending`, the same call goes on from there.
    """
    context = Context(recipe.model_copy(update={"output": str(folder)}))
    models = context.models

    async def run() -> T | Pending | ModelError:
        async with models.session():
            await models.collect_batches()
            try:
                return await work(context)
            except (Pending, ModelError) as stopped:
                # Queued requests become batches only when the session ends well.
                return stopped

    with build_lock(folder), explained(context.workspace):
        result = run_to_end(run())
        # The allowance lasts across a wait for batches.
        if isinstance(result, Pending) and (models.waiting() or result.reason == "batch"):
            raise Pending("batch", "\n".join(models.waiting()) or result.detail)
        models.end_build()
    if isinstance(result, Pending | ModelError):
        raise result
    return result
