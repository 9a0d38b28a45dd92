"""Where the project folders are, in a checkout and in an installed wheel."""

import sys
from pathlib import Path


def project_root() -> Path:
    """The folder that holds `pipelines`, `assets`, `prompts` and `schemas`."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "project"
    return installed if installed.is_dir() else package.parent


def use_project_folders() -> None:
    """Make `pipelines` and `assets` importable. An install does not, since the names are common."""
    root = str(project_root())
    if sys.path[:1] != [root]:
        sys.path.insert(0, root)
