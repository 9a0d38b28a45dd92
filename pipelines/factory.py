"""The Dagster definitions of one recipe."""

from pathlib import Path
from typing import Any

import dagster as dg

from assets import ASSETS
from assets.naming import Names
from assets.run import Watcher
from pipelines.automation import batch_sensor, cohort_sensor, nightly, source_sensor
from pipelines.resources import build_resource
from rubricmill.build import Build
from rubricmill.recipe.loading import load_recipe


def definitions_for(
    recipe_file: Path, prefix: str | None = None, watcher: Watcher | None = None
) -> dg.Definitions:
    recipe_file = recipe_file.resolve()
    recipe = load_recipe(recipe_file)
    build, names = Build(recipe), Names(prefix)
    assets = [define(build, names) for define in ASSETS]
    everything = dg.AssetSelection.assets(*assets)
    # One process: the stages form a chain, and they share a budget and the loaded models.
    jobs: list[Any] = [
        dg.define_asset_job(
            names.of(name), selection, description=description, executor_def=dg.in_process_executor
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
        assets=assets,
        jobs=jobs,
        schedules=[nightly(recipe, names, unattended)] if recipe.schedule.cron else [],
        sensors=[
            source_sensor(recipe_file, recipe, names, unattended),
            batch_sensor(recipe_file, build, names, jobs),
            cohort_sensor(recipe, names, jobs),
        ],
        resources={names.resource: build_resource(recipe_file, names, watcher)},
        executor=dg.in_process_executor,
    )
