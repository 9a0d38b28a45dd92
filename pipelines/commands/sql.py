"""`rubricmill sql`."""

import json
import sys
from decimal import Decimal
from typing import Annotated

import typer

from pipelines.commands.terminal import PreviewOption, RecipeArgument, console, say
from rubricmill.core.errors import InputError


def sql(
    recipe: RecipeArgument,
    query: Annotated[str | None, typer.Argument(help="Left out, the tables are listed.")] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print every row whole, as a line of JSON.")] = False,
    preview: PreviewOption = False,
) -> None:
    """Query every table with DuckDB."""
    import duckdb

    from rubricmill.core.workspace import Workspace
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.runner.tables import offered
    from rubricmill.workbench.database import connect, views_of

    loaded = load_recipe(recipe)
    views = views_of(Workspace(loaded.path(loaded.output), preview))
    names = offered(views)
    try:
        with connect(views) as database:
            if query is None:
                for name in names:
                    say(f"{name}: {', '.join(database.view(name).columns)}")
            elif (result := database.sql(query)) is None:
                return
            elif jsonl:
                for rows in result.to_arrow_reader(1000):
                    for row in rows.to_pylist():
                        sys.stdout.write(json.dumps(row, ensure_ascii=False, default=_as_json) + "\n")
            else:
                result.show(max_rows=100, max_width=console.width if console.is_terminal else 10_000)
    except duckdb.Error as error:
        raise InputError(f"{error}\nThe tables are: {', '.join(names)}.") from None


def _as_json(value: object) -> object:
    # DuckDB gives sums of whole numbers as decimals.
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)
