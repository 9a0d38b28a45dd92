"""`rubricmill sheet`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.commands.terminal import RecipeArgument, say


def sheet(
    recipe: RecipeArgument,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The .xlsx or .csv file to write.", show_default=False)
    ],
) -> None:
    """Export the rubrics to a spreadsheet, for people to edit, approve or reject."""
    from rubricmill.build.lock import build_lock
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.runner.context import Context
    from rubricmill.runner.storage_errors import explained
    from rubricmill.workbench.sheet import write_sheet

    context = Context(load_recipe(recipe))
    with build_lock(context.workspace.output), explained(context.workspace):
        count = write_sheet(context, file)
    say(f"Wrote {count:,} rubrics to {file}")
    say("Change, add or delete rows, or write approve or reject under `decision`.")
    say("Then name the file in `rubrics.edits`, and build again.")
