"""The Dagster definitions of one recipe."""

from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from assets import ASSETS
from assets.graph import Graph
from assets.naming import Names
from assets.outside import outside_asset
from assets.preview import USUAL_LIMIT, preview_job
from assets.run import Terminal
from pipelines.automation import batch_sensor, cohort_sensor, input_sensor, nightly, source_sensor
from pipelines.resources import build_resource, launchpad
from rubricmill.build import Build
from rubricmill.build.outside import outside_of
from rubricmill.recipe.loading import load_recipe


def definitions_for(
    recipe_file: Path,
    prefix: str | None = None,
    terminal: Terminal | None = None,
    review_url: str | None = None,
) -> dg.Definitions:
    recipe_file = recipe_file.resolve()
    recipe = load_recipe(recipe_file)
    build, names = Build(recipe), Names(prefix)
    graph = Graph(build, names, review_url)
    assets = [define(graph) for define in ASSETS]
    outside = [outside_asset(each, partial(load_recipe, recipe_file), names) for each in outside_of(recipe)]
    everything = dg.AssetSelection.assets(*(asset for asset in assets if asset.is_executable))
    # One process: the stages form a chain, and they share a budget and the loaded models.
    jobs: list[Any] = [
        dg.define_asset_job(
            names.of(name),
            selection,
            description=description,
            config=launchpad(graph),
            executor_def=dg.in_process_executor,
        )
        for name, selection, description in [
            (
                "build",
                everything - dg.AssetSelection.assets(names.key("hub_dataset")),
                "Everything up to the report.",
            ),
            ("build_and_publish", everything, "Everything, then a commit on the Hugging Face Hub."),
        ]
    ]
    unattended = jobs[recipe.schedule.publish]
    return dg.Definitions(
        assets=[*outside, *assets],
        jobs=[*jobs, preview_job(graph, launchpad(graph, limit=USUAL_LIMIT))],
        schedules=[nightly(recipe, names, unattended)] if recipe.schedule.cron else [],
        sensors=[
            input_sensor(recipe_file, names),
            source_sensor(recipe_file, recipe, names, unattended),
            batch_sensor(recipe_file, build, names, jobs),
            cohort_sensor(recipe, names, jobs),
        ],
        resources={names.resource: build_resource(recipe_file, graph, terminal)},
        executor=dg.in_process_executor,
    )
