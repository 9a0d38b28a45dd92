"""`rubricmill evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from pipelines.commands.terminal import RecipeArgument, console, exiting_if_pending, say

if TYPE_CHECKING:
    from rubricmill.workbench.evaluate import ArmResult


def evaluate(
    recipe: RecipeArgument,
    prompts: Annotated[int, typer.Option(metavar="N", min=1, help="How many prompts to evaluate on.")] = 100,
    offset: Annotated[
        int, typer.Option(metavar="N", min=0, help="Skip the first N, to confirm on prompts not tuned on.")
    ] = 0,
    arm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only this arm: length, rating, prompt, untested, tested. Repeatable."
        ),
    ] = None,
) -> None:
    """Measure how well the judge and the rubrics agree with held-out labelled pairs."""
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.workbench import evaluate as evaluation

    loaded = load_recipe(recipe)
    with exiting_if_pending():
        result = evaluation.evaluate(loaded, prompts, offset, arm or ())

    say(f"{result.pairs:,} held-out pairs of {result.prompts:,} prompts. A tie counts half.\n")
    table = Table("", box=None, pad_edge=False)
    for each in result.arms:
        table.add_column(each.arm, justify="right")
    columns = [_cells(each) for each in result.arms]
    for heading in columns[0]:
        table.add_row(heading, *(cells[heading] for cells in columns))
    console.print(table)
    say("\n" + "\n".join(f"{each.arm}: {evaluation.ARMS[each.arm]}" for each in result.arms), "dim")
    if not arm and len(result.arms) < len(evaluation.ARMS):
        say(
            "No prompt has four labelled responses, so none can spare a pair for a contrastive rubric.",
            "yellow",
        )
    if result.failed_prompts:
        say(
            f"{result.failed_prompts:,} prompts are left out because a call failed; run again to retry.",
            "yellow",
        )
    say(f"Every rubric and score is in {evaluation.result_file(loaded)}")


def _cells(arm: "ArmResult") -> dict[str, str]:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else form.format(value)

    return {
        "Agreement": f"{arm.agreement:.1%}",
        "95% interval": "{:.0%}–{:.0%}".format(*arm.interval),
        "Over rating": shown(arm.over_rating, "{:+.1%}") + shown(arm.over_rating_margin, " ±{:.0%}"),
        "Ties": f"{arm.ties:.1%}",
        "Junk, mean": shown(arm.junk_mean, "{:.2f}"),
        "Junk, highest": shown(arm.junk_max, "{:.2f}"),
        "Calls a prompt": f"{arm.calls_a_prompt:.1f}",
        "Tokens paid": f"{arm.tokens:,}",
        "Dollars paid": shown(arm.dollars, "${:,.2f}") or "unknown",
    }
