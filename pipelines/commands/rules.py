"""`rubricmill rules`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.commands.terminal import RecipeArgument, exiting_if_pending, say
from rubricmill.core.errors import InputError


def rules(
    recipe: RecipeArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The YAML file to write.", show_default=False)],
    pairs: Annotated[
        int, typer.Option(metavar="N", min=4, max=1000, help="How many pairs to use. Half are held out.")
    ] = 200,
) -> None:
    """Draft house rules from your preference pairs, and measure each on pairs held out."""
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.workbench.house_rules import draft_rules, write_rules

    if file.exists():
        raise InputError(f"{file} exists, and may hold someone's rules. Name a new file.")
    with exiting_if_pending():
        drafted = draft_rules(load_recipe(recipe), pairs)
    write_rules(drafted, file)
    for rule in drafted.rules:
        say(f"{rule.text}\n    {rule.evidence}", "" if rule.holds else "dim")
    baseline = drafted.longer_wins
    say(f"\nThe longer response wins {baseline.share:.0%} of the {baseline.pairs:,} held-out pairs.")
    if drafted.failed_pairs:
        say(f"{drafted.failed_pairs:,} pairs are left out because a call failed.", "yellow")
    held = sum(rule.holds for rule in drafted.rules)
    say(f"Wrote {file}, where {held} of {len(drafted.rules)} rules hold. Name it in `rubrics.house_rules`.")
