"""The build behind one Dagster run. Its first asset opens it, and the end of the run closes it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from assets.naming import Names
from rubricmill.build import Build, Run
from rubricmill.build.stages import STAGES
from rubricmill.core.errors import RubricmillError
from rubricmill.recipe import Recipe
from rubricmill.runner.ledger import current_stages
from rubricmill.runner.storage_errors import explained

SECONDS_BETWEEN_PROGRESS_LINES = 10


@dataclass
class Watcher:
    """How the command line follows a run in its own process."""

    log: Callable[[str], None] = lambda message: None
    progress: Callable[[str, int, int | None], None] = lambda label, done, total: None
    finished: Callable[[Run, str], None] = lambda run, asset: None
    build: Build | None = None
    run: Run | None = None
    error: RubricmillError | None = None


class BuildRun:
    def __init__(
        self,
        recipe: Callable[[], Recipe],
        names: Names,
        watcher: Watcher | None,
        limit: int | None,
        until: str | None,
    ) -> None:
        self._recipe = recipe
        self._names = names
        self._watcher = watcher or Watcher()
        self._from_command_line = watcher is not None
        self._limit = limit
        self._until = until
        self._run: Run | None = None
        self._open = ExitStack()
        self._unfinished: set[str] = set()
        self._error: str | None = None
        self._last_line = 0.0

    @contextmanager
    def step(self, context: dg.AssetExecutionContext, asset: str) -> Iterator[Run]:
        self._context = context
        try:
            run = self._run or self._begin(context)
            with explained(run.context.workspace):
                yield run
        except RubricmillError as error:
            self._watcher.error = self._watcher.error or error
            self._error = self._error or str(error)
            raise dg.Failure(str(error), allow_retries=False) from None
        except (Exception, KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as error:
            self._error = self._error or f"`{asset}` did not finish: {error!r}"
            raise
        self._unfinished.discard(asset)
        self._watcher.finished(run, asset)

    def close(self) -> None:
        try:
            with self._open:
                # The page matters most when the run stopped short of it.
                run = self._run if "report" in self._unfinished else None
                if run and current_stages(run.context.store) and (self._error or not run.goes_on):
                    run.write_ledger()
                    self.write_report(run)
        except RubricmillError as error:
            # Often what stopped the run, such as a full disk. Dagster would only log it.
            self._watcher.error = self._watcher.error or error

    def write_report(self, run: Run) -> Path:
        from rubricmill.workbench.report import write_report

        return write_report(run.context, self._error)

    def _begin(self, context: dg.AssetExecutionContext) -> Run:
        keys = context.job_def.asset_layer.selected_asset_keys
        build = Build(
            self._recipe(), until=self._until, limit=self._limit, log=self._log, progress=self._progress
        )
        if self._names.key("hub_dataset") in keys and build.recipe.publish and self._limit is None:
            from rubricmill.workbench.publish import check_access

            check_access(build.recipe)
        selected = [name for name in STAGES if self._names.key(name) in keys]
        # A run that a script executes in its own process has no sensor to follow it up.
        can_go_on = self._from_command_line or context.run.remote_job_origin is not None
        running = build.running(selected, run_id=context.run.run_id, can_go_on=can_go_on)
        self._run = self._watcher.run = self._open.enter_context(running)
        self._watcher.build = build
        self._unfinished = {key.path[-1] for key in keys}
        return self._run

    def _log(self, message: str) -> None:
        self._context.log.info(message)
        self._watcher.log(message)

    def _progress(self, label: str, done: int, total: int | None) -> None:
        self._watcher.progress(label, done, total)
        if total and time.monotonic() - self._last_line > SECONDS_BETWEEN_PROGRESS_LINES:
            self._last_line = time.monotonic()
            self._context.log.info(f"{label}: {done:,} of {total:,}")
