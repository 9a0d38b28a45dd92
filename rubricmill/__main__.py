"""The `rubricmill` command."""

import importlib
import os

from rubricmill.core.project import use_project_folders

# Set before any of these libraries is imported, and inherited by the processes that a command starts.
_NO_TELEMETRY = {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def main() -> None:
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
    use_project_folders()
    importlib.import_module("pipelines.cli").main()


if __name__ == "__main__":
    main()
