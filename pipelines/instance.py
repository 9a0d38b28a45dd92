"""Dagster's history of a recipe, which the command line and the UI share."""

from pathlib import Path

import yaml

from rubricmill.core.files import write_text
from rubricmill.recipe import Recipe

_SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    # Nothing is queued: a second build of the recipe meets the lock and says so.
    "run_coordinator": {"module": "dagster.core.run_coordinator", "class": "DefaultRunCoordinator"},
    "retention": {"sensor": {"purge_after_days": {"skipped": 7}}},
}


def dagster_home(recipe: Recipe) -> Path:
    """Its `dagster.yaml` is written once, and is then the user's to edit."""
    home = recipe.path(recipe.output) / "dagster"
    if not (home / "dagster.yaml").exists():
        write_text(home / "dagster.yaml", yaml.safe_dump(_SETTINGS))
    return home
