"""`rubricmill doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.commands.terminal import say

_STYLES = {"ok": "", "warning": "yellow", "failed": "red"}


def doctor(
    target: Annotated[
        Path,
        typer.Argument(
            metavar="RECIPE_OR_DATASET",
            help="A recipe, before a build; or a dataset folder, on a training node.",
            show_default=False,
        ),
    ],
) -> None:
    """Check that the servers, tokens and sandbox are ready."""
    import asyncio

    from rubricmill.core.errors import RunError
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.workbench.doctor import dataset_findings, recipe_findings

    async def examine() -> int:
        is_dataset = target.is_dir() or target.suffix == ".parquet"
        failed = 0
        async for finding in dataset_findings(target) if is_dataset else recipe_findings(load_recipe(target)):
            say(f"{finding.status:<8}{finding.subject}: {finding.detail}", _STYLES[finding.status])
            failed += finding.status == "failed"
        return failed

    if failed := asyncio.run(examine()):
        raise RunError(f"Not ready: {failed} of the checks above failed.")
    say("Ready.")
