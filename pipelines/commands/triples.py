"""`rubricmill triples`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.commands.terminal import RecipeArgument, say


def triples(
    recipe: RecipeArgument,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The JSONL file to write.", show_default=False)
    ],
    marked: Annotated[bool, typer.Option("--marked", help="Include rubrics that failed a test.")] = False,
) -> None:
    """Export (prompt, rubric, preference) triples for training a reward model."""
    from rubricmill.build.lock import build_lock
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.runner.context import Context
    from rubricmill.runner.storage_errors import explained
    from rubricmill.workbench.triples import write_triples

    context = Context(load_recipe(recipe))
    with build_lock(context.workspace.output), explained(context.workspace):
        count = write_triples(context, file, marked=marked)
    say(f"Wrote {count:,} triples to {file}")
    if not count and not marked:
        say("No rubric passed its tests. `--marked` includes those that shipped flagged.", "yellow")
