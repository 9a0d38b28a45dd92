"""The code location that `workspace.yaml` loads: the recipe named by RUBRICMILL_RECIPE, or the demo's."""

import os
from pathlib import Path

import dagster as dg

from pipelines.factory import definitions_for

DEMO = Path(__file__).parent / "examples" / "demo" / "recipe.yaml"


@dg.definitions
def defs() -> dg.Definitions:
    return definitions_for(Path(os.environ.get("RUBRICMILL_RECIPE", DEMO)))
