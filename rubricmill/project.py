"""Where the project folders are, in a checkout and in an installed wheel."""

from pathlib import Path


def project_root() -> Path:
    """The folder that holds `pipelines`, `assets`, `prompts` and `schemas`."""
    package = Path(__file__).resolve().parent
    installed = package / "project"
    return installed if installed.is_dir() else package.parent
