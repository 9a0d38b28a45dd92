"""A recipe's Dagster definitions, for a deployment of your own."""

import importlib
import sys
from pathlib import Path
from typing import Any

from rubricmill.core.errors import InputError
from rubricmill.core.project import project_root, use_project_folders


def definitions(recipe: str | Path, *, prefix: str | None = None) -> Any:
    """A `dagster.Definitions`. Give each recipe a `prefix` to load several side by side."""
    for name in ("assets", "pipelines"):
        origin = getattr(sys.modules.get(name), "__file__", None)
        if name in sys.modules and not (origin and Path(origin).resolve().is_relative_to(project_root())):
            raise InputError(
                f"This code location has its own top-level module `{name}`, a name that rubricmill's "
                "definitions use too. Load them in a code location of their own."
            )
    use_project_folders()
    return importlib.import_module("pipelines.factory").definitions_for(Path(recipe), prefix)
