"""`rubricmill publish`."""

from typing import Annotated

import typer

from pipelines.commands.terminal import RecipeArgument, say


def publish(
    recipe: RecipeArgument,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Make every check and show the commit, but change nothing.")
    ] = False,
) -> None:
    """Push the last good dataset to the Hugging Face Hub in one commit, and tag it."""
    from rubricmill.build.lock import build_lock
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.workbench import publish as publishing

    loaded = load_recipe(recipe)
    with build_lock(loaded.path(loaded.output)):
        result = publishing.publish(loaded, dry_run=dry_run)
    where = f"{result.url} ({'private' if result.private else 'public'})"
    if not result.changed:
        say(f"{where} already holds this dataset, so there is nothing to commit.")
    else:
        say(f"Would publish to {where}:" if dry_run else f"Published to {where}:")
    for verb, paths in (("upload", result.uploaded), ("remove", result.removed)):
        for path in paths:
            say(f"  {verb}  {path}")
    if loaded.publish and result.private != loaded.publish.private:
        say("The repository stays private. Its visibility is changed in its settings on the Hub.")
    if dry_run:
        say(f"The tag would be {result.tag}. Nothing was changed.")
    else:
        say(f'Load it with load_dataset("{result.repo}", revision="{result.tag}").')
