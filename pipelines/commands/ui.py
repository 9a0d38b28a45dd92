"""`rubricmill ui`."""

from typing import Annotated

import typer

from pipelines.commands.terminal import RecipeArgument


def ui(
    recipe: RecipeArgument,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Start Dagster's UI and daemon, with history that lasts. Schedules run while it does."""
    from pipelines.server import serve

    raise typer.Exit(serve(recipe, port))
