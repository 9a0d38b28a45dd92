"""What a process sets up before it builds: no telemetry, and the project folders, wherever they are."""

import os
import sys
from pathlib import Path

# Set before any of these libraries is imported, and inherited by the processes that a command starts.
_NO_TELEMETRY = {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def switch_off_telemetry() -> None:
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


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
