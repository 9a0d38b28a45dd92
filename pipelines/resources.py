"""The resource through which a run reaches its build, and what the Launchpad can set on it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, ValidationError

from assets.graph import Graph
from assets.run import BuildRun, Terminal
from rubricmill.recipe import Recipe
from rubricmill.recipe.loading import explain_errors, load_recipe, recipe_of

_IN_PLACE = "in this run. Any cap that is set here takes the place of the recipe's whole budget."


class RunSettings(dg.ConfigurableResource[BuildRun]):
    limit: int | None = Field(
        None, gt=0, description="Make a preview of this many records, in preview/. It materializes no asset."
    )
    budget_dollars: float | None = Field(None, ge=0, description=f"The most dollars to spend {_IN_PLACE}")
    budget_tokens: int | None = Field(None, ge=0, description=f"The most tokens to use {_IN_PLACE}")
    budget_calls: int | None = Field(None, ge=0, description=f"The most model calls to make {_IN_PLACE}")

    def applied_to(self, recipe: Recipe) -> Recipe:
        caps = {"dollars": self.budget_dollars, "tokens": self.budget_tokens, "calls": self.budget_calls}
        budget = {unit: cap for unit, cap in caps.items() if cap is not None}
        if not budget:
            return recipe
        return recipe_of(dict(recipe) | {"budget": budget}, recipe.folder, "The run's budget")


def launchpad(graph: Graph, **settings: object) -> dict[str, Any]:
    """Run config that shows every setting."""
    return {
        "resources": {graph.names.resource: {"config": dict.fromkeys(RunSettings.model_fields) | settings}}
    }


def build_resource(recipe_file: Path, graph: Graph, terminal: Terminal | None) -> dg.ResourceDefinition:
    class Rubricmill(RunSettings):
        @contextmanager
        def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[BuildRun]:
            # Read for each run, so that an edit counts at once.
            run = BuildRun(lambda: self.applied_to(load_recipe(recipe_file)), graph, terminal, self.limit)
            with closing(run):
                yield run

    def checked(config: dict[str, Any]) -> dict[str, Any]:
        """Dagster's schemas know only types. It calls this before it starts a run."""
        settings = {name: value for name, value in config.items() if name != "recipe"}
        try:
            RunSettings(**settings)
        except ValidationError as error:
            # The Launchpad would bury any other kind of error under Dagster's own.
            problems = explain_errors(RunSettings, error)
            raise dg.DagsterInvalidInvocationError(f"The run cannot start:\n{problems}") from None
        return settings

    # The Launchpad leaves out a section whose defaults are all null, and with it the help on its keys.
    name = dg.Enum(graph.names.of("Recipe"), [dg.EnumValue(recipe_file.name)])
    schema = {
        "recipe": dg.Field(
            name, recipe_file.name, description="The recipe that these assets are built from."
        ),
        **RunSettings.to_fields_dict(),
    }
    definition = Rubricmill.configure_at_launch().get_resource_definition()
    return definition.configured(checked, schema, f"The build of {recipe_file.name}.")
