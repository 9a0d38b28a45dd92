"""Which run last failed, was cancelled or was killed, and so may have left the output folder half way."""

from contextlib import suppress
from pathlib import Path

from rubricmill.build.lock import is_building
from rubricmill.core.files import write_text
from rubricmill.core.workspace import Workspace


def note_begun(workspace: Workspace, run_id: str) -> None:
    begun, failed = _marks(workspace)
    if begun.exists():
        begun.replace(failed)
    write_text(begun, run_id)


def note_ended_well(workspace: Workspace) -> None:
    _marks(workspace)[0].unlink(missing_ok=True)


def last_failure(workspace: Workspace) -> str | None:
    begun, failed = _marks(workspace)
    for mark in (begun, failed) if begun.exists() and not is_building(workspace.output) else (failed,):
        with suppress(FileNotFoundError):
            return mark.read_text("ascii", errors="replace")
    return None


def _marks(workspace: Workspace) -> tuple[Path, Path]:
    return workspace.cache / "run.begun", workspace.cache / "run.failed"
