"""Running the `build` job in this process, for the command line."""

import logging
from pathlib import Path

import dagster as dg

from assets.naming import Names
from assets.run import Watcher
from pipelines.factory import definitions_for
from pipelines.instance import dagster_home
from rubricmill.build import Build
from rubricmill.build.lock import build_lock
from rubricmill.build.stages import stages_until
from rubricmill.core.errors import RunError
from rubricmill.recipe.loading import load_recipe

# Dagster would capture each step's output in a file, and no progress bar would show.
_TERMINAL_STAYS_OURS = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def launch(recipe_file: Path, watcher: Watcher, until: str | None, limit: int | None) -> Build:
    recipe, names = load_recipe(recipe_file), Names()
    selection = [names.key(name) for name in stages_until(until)] if until not in (None, "report") else None
    job = definitions_for(recipe_file, watcher=watcher).resolve_job_def(names.of("build"))
    with build_lock(recipe.path(recipe.output)):
        instance = dg.DagsterInstance.local_temp(str(dagster_home(recipe)), overrides=_TERMINAL_STAYS_OURS)
    # Dagster warns of each gate that a build has not reached while it waits for a batch.
    logging.getLogger("dagster._core").setLevel(logging.ERROR)
    with instance:
        result = job.execute_in_process(
            instance=instance,
            asset_selection=selection,
            raise_on_error=False,
            run_config={
                "resources": {names.resource: {"config": {"limit": limit, "until": until}}},
                # The command prints its own account. The run's log still goes to the history.
                "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            },
        )
    if watcher.error:
        raise watcher.error
    if not result.success or watcher.build is None:
        raise _unexpected_failure(result)
    return watcher.build


def _unexpected_failure(result: dg.ExecuteInProcessResult) -> RunError:
    errors = [getattr(event.event_specific_data, "error", None) for event in result.all_events]
    first = next((error for error in errors if error), None)
    if first is None or first.cls_name == "DagsterExecutionInterruptedError":
        return RunError("The build was interrupted. The same command goes on from here.")
    return RunError(
        f"The build failed in a way that rubricmill did not expect:\n{(first.cause or first).to_string()}"
    )
