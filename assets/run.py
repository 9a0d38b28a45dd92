"""The build behind one Dagster run. Its first asset opens it, and the end of the run closes it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from assets.naming import Names
from rubricmill.build import Build
from rubricmill.build.stages import STAGES
from rubricmill.core.errors import RubricmillError
from rubricmill.recipe import Recipe

SECONDS_BETWEEN_PROGRESS_LINES = 10


@dataclass
class Watcher:
    """How the command line follows a run in its own process."""

    log: Callable[[str], None] = lambda message: None
    progress: Callable[[str, int, int | None], None] = lambda label, done, total: None
    finished: Callable[[Build, str], None] = lambda build, asset: None
    build: Build | None = None
    error: RubricmillError | None = None


class BuildRun:
    def __init__(
        self,
        recipe: Callable[[], Recipe],
        names: Names,
        watcher: Watcher,
        limit: int | None,
        until: str | None,
    ) -> None:
        self._recipe = recipe
        self._names = names
        self._watcher = watcher
        self._limit = limit
        self._until = until
        self._build: Build | None = None
        self._open = ExitStack()
        self._report_is_owed = False
        self._error: str | None = None
        self._last_line = 0.0

    @contextmanager
    def step(self, context: dg.AssetExecutionContext, asset: str) -> Iterator[Build]:
        self._context = context
        try:
            build = self._build or self._begin(context)
            yield build
        except RubricmillError as error:
            self._watcher.error = self._watcher.error or error
            self._error = self._error or str(error)
            raise dg.Failure(str(error), allow_retries=False) from None
        except (Exception, KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as error:
            self._error = self._error or f"`{asset}` did not finish: {error!r}"
            raise
        self._report_is_owed &= asset != "report"
        self._watcher.finished(build, asset)

    def close(self) -> None:
        with self._open:
            # The page matters most when the run stopped short of it.
            if self._build and self._report_is_owed and self._build.funnel():
                self.write_report()

    def write_report(self) -> Path:
        from rubricmill.workbench.report import write_report

        assert self._build
        self._build.write_ledger()
        with self._build.naming_a_full_disk():
            return write_report(self._build.context, self._error)

    def _begin(self, context: dg.AssetExecutionContext) -> Build:
        keys = context.job_def.asset_layer.selected_asset_keys
        build = Build(self._recipe(), limit=self._limit, log=self._log, progress=self._progress)
        if self._names.key("hub_dataset") in keys and build.recipe.publish and self._limit is None:
            from rubricmill.workbench.publish import check_access

            check_access(build.recipe)
        selected = [name for name in STAGES if self._names.key(name) in keys]
        self._open.enter_context(build.running(selected, run_id=context.run.run_id, until=self._until))
        self._report_is_owed = self._names.key("report") in keys
        self._build = self._watcher.build = build
        return build

    def _log(self, message: str) -> None:
        self._context.log.info(message)
        self._watcher.log(message)

    def _progress(self, label: str, done: int, total: int | None) -> None:
        self._watcher.progress(label, done, total)
        if total and time.monotonic() - self._last_line > SECONDS_BETWEEN_PROGRESS_LINES:
            self._last_line = time.monotonic()
            self._context.log.info(f"{label}: {done:,} of {total:,}")
