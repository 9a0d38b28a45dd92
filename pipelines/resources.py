"""The resource through which a run reaches its build, and what the Launchpad can set on it."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import Field

from assets.naming import Names
from assets.run import BuildRun, Watcher
from rubricmill.recipe import Recipe
from rubricmill.recipe.loading import load_recipe, recipe_of


class RunSettings(dg.Config):
    limit: int | None = Field(None, gt=0, description="Read only this many records, and write to preview/.")
    budget_dollars: float | None = Field(None, description="In place of the recipe's budget, for this run.")
    budget_tokens: int | None = Field(None, description="In place of the recipe's budget, for this run.")
    budget_calls: int | None = Field(None, description="In place of the recipe's budget, for this run.")
    until: str | None = Field(None, description="Write the ledger as if the build ended at this asset.")

    def applied_to(self, recipe: Recipe) -> Recipe:
        caps = {"dollars": self.budget_dollars, "tokens": self.budget_tokens, "calls": self.budget_calls}
        budget = {unit: cap for unit, cap in caps.items() if cap is not None}
        if not budget:
            return recipe
        return recipe_of(dict(recipe) | {"budget": budget}, recipe.folder, "The run's budget")


def build_resource(recipe_file: Path, names: Names, watcher: Watcher | None) -> dg.ResourceDefinition:
    @dg.resource(
        config_schema=RunSettings.to_config_schema(), description=f"The build of {recipe_file.name}."
    )
    def resource(context: dg.InitResourceContext) -> Iterator[BuildRun]:
        settings = RunSettings(**context.resource_config)
        # Read for each run, so that an edit counts at once.
        run = BuildRun(
            lambda: settings.applied_to(load_recipe(recipe_file)),
            names,
            watcher,
            settings.limit,
            settings.until,
        )
        try:
            yield run
        finally:
            run.close()

    return resource
