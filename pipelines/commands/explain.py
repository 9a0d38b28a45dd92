"""`rubricmill explain`."""

import textwrap
from typing import Annotated

import typer

from pipelines.commands.terminal import PreviewOption, RecipeArgument, say


def explain(
    recipe: RecipeArgument,
    wanted: Annotated[
        str, typer.Argument(metavar="ID_OR_TEXT", help="An id, its start, or words of the prompt.")
    ],
    preview: PreviewOption = False,
) -> None:
    """Tell one prompt's whole story, from its source line to its shard."""
    from rubricmill.core.workspace import Workspace
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.runner.storage_errors import explained
    from rubricmill.runner.tables import TableStore
    from rubricmill.workbench.explain.search import find_prompt
    from rubricmill.workbench.explain.story import Story

    loaded = load_recipe(recipe)
    workspace = Workspace(loaded.path(loaded.output), preview)
    with explained(workspace):
        for chapter in Story(workspace, find_prompt(TableStore(workspace.tables), wanted)).chapters():
            say(chapter.title, "bold")
            say(textwrap.indent("\n".join(filter(None, chapter.lines)), "  ") + "\n")
