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
    from rubricmill.workbench.explain.database import connect, view_names

    loaded = load_recipe(recipe)
    with connect(Workspace(loaded.path(loaded.output), preview)) as database:
        if query is None:
            for name in view_names(database):
                say(f"{name}: {', '.join(database.view(name).columns)}")
            return
        try:
            result = database.sql(query)
            if result is None:
                return
            if not jsonl:
                result.show(max_rows=100, max_width=console.width if console.is_terminal else 10_000)
                return
            for rows in result.to_arrow_reader(1000):
                for row in rows.to_pylist():
                    sys.stdout.write(json.dumps(row, ensure_ascii=False, default=_as_json) + "\n")
        except duckdb.Error as error:
            raise InputError(f"{error}\nThe tables are: {', '.join(view_names(database))}.") from None


def _as_json(value: object) -> object:
    # DuckDB gives sums of whole numbers as decimals.
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)
