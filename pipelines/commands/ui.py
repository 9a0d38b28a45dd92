"""`rubricmill ui`."""

from typing import Annotated

import typer

from pipelines.commands.terminal import RecipeArgument


def ui(
    recipe: RecipeArgument,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
    review_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="That of the review page; 0 is any.", show_default="the next"),
    ] = None,
) -> None:
    """Start Dagster's UI and daemon, and the review page. Schedules run while it does."""
    from pipelines.server import serve

    raise typer.Exit(serve(recipe, port, review_port))
