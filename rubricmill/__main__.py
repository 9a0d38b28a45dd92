"""The `rubricmill` command."""

import importlib

from rubricmill.core.project import switch_off_telemetry, use_project_folders


def main() -> None:
    switch_off_telemetry()
    use_project_folders()
    importlib.import_module("pipelines.cli").main()


if __name__ == "__main__":
    main()
