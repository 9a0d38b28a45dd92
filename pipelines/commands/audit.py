"""`rubricmill audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.commands.terminal import RecipeArgument, say
from rubricmill.core.errors import InputError, RunError

if TYPE_CHECKING:
    from rubricmill.runner.context import Context

_SHOWN_A_FINDING = 5


def audit(
    recipe: RecipeArgument,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Read only N records, and write to preview/.")
    ] = None,
) -> None:
    """Test the rubrics that came with your prompts: which criteria are misaligned, redundant or gameable?"""
    from pipelines.commands.build import run_build
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.runner.context import Context

    context = Context(load_recipe(recipe), limit)
    _require_imported(recipe, context)
    try:
        run_build(recipe, "rubrics", limit)
    except RunError as error:
        # Rubrics so poor that they fail the build are what an audit is there to show.
        index = context.store.index("rubrics")
        if index and index.failure == str(error) and "audit" in index.facts:
            _report(context)
        raise
    _report(context)


def _require_imported(recipe: Path, context: "Context") -> None:
    """Before any rubric is paid for."""
    import polars as pl

    from rubricmill.build import Build
    from rubricmill.stages.shared.judging.need import sources_that_import

    build = Build(context.recipe, limit=context.limit)
    build.run(only=["raw_prompts"])
    imported = (pl.col("rubric").list.len() > 0) & pl.col("source").is_in(sources_that_import(context.recipe))
    if not build.context.table("raw_prompts").scan().select(imported.any()).collect().item():
        raise InputError(
            f"No prompt of {recipe} comes with a rubric to audit. Name its column in `columns.rubric`, "
            "and do not set `imported: ignore`."
        )


def _report(context: "Context") -> None:
    from rubricmill.stages.rubrics.audit import SOUND, audit_figures

    figures = audit_figures(context)
    if figures is None:
        raise RunError("Every prompt with a rubric was dropped before the audit. The ledger says why.")
    say(f"\n{figures['criteria']:,} criteria of {figures['rubrics']:,} imported rubrics", "bold")
    rows = context.table("audit").scan()
    for finding, count in figures["findings"].items():
        say(f"\n{finding}: {count:,} ({count / figures['criteria']:.0%})", "bold")
        shown = rows.filter(finding=finding).head(0 if finding == SOUND else _SHOWN_A_FINDING).collect()
        for row in shown.iter_rows(named=True):
            say(f"  {row['id']}  {row['text']}")
            say(f"      {row['detail']}", "dim")
    tests = ", ".join(f"{count:,} {test}" for test, count in figures["failed_tests"].items())
    say(f"\n{figures['rubrics_failed']:,} rubrics fail as a whole" + (f": {tests}." if tests else "."))
    say("Every criterion is in the table `audit`, which `rubricmill sql` reads.")
