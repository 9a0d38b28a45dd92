"""`report.html`: one page, with all that it needs inside, that says what a build did and why."""

from collections.abc import Callable
from contextlib import suppress

from rubricmill.build import Build, Run
from rubricmill.build.lock import BuildRunning, build_lock
from rubricmill.core.errors import RubricmillError
from rubricmill.runner.storage_errors import explained
from rubricmill.workbench.report.render import write_report

__all__ = ["build_and_report", "report_on", "write_report"]


def report_on(build: Build, error: str | None = None) -> None:
    """After a run of a whole build has let go of its lock."""
    if build.is_whole and build.funnel():
        with build_lock(build.context.workspace.output), explained(build.context.workspace):
            write_report(build.context, error)


def build_and_report(build: Build, finished: Callable[[Run, str], None] = lambda run, stage: None) -> None:
    """Run the stages outside Dagster's assets."""
    try:
        build.run(finished=finished)
    except RubricmillError as error:
        # What stopped the build may stop the report too, and must be the error that is seen.
        with suppress(RubricmillError):
            if not isinstance(error, BuildRunning):
                report_on(build, str(error))
        raise
    report_on(build)
