"""What a run shows while it goes, in its log and its tags, and the account that closes it."""

import time
from collections.abc import Callable

import dagster as dg

from assets.graph import Graph
from rubricmill.build import Build, Run
from rubricmill.build.standing import bill_of
from rubricmill.core.text import counted
from rubricmill.models.spending import Spending
from rubricmill.workbench.glossary import REASONS

SECONDS_BETWEEN_PROGRESS_LINES = 10


class RunLog:
    context: dg.OpExecutionContext
    """Of the step that is under way."""

    def __init__(
        self, graph: Graph, log: Callable[[str], None], progress: Callable[[str, int, int | None], None]
    ) -> None:
        self.build: Build | None = None
        self._graph = graph
        self._also_log = log
        self._also_progress = progress
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        self.context.log.info(message)
        self._also_log(message)

    def begin(self, stage: str) -> None:
        assert self.build
        self._tag(f"at {stage}", bill_of(self.build.context)[0].total())

    def progress(self, label: str, done: int, total: int | None) -> None:
        self._also_progress(label, done, total)
        if self.build and total and time.monotonic() - self._last_line > SECONDS_BETWEEN_PROGRESS_LINES:
            self._last_line = time.monotonic()
            spent, reached = bill_of(self.build.context)[0].total(), f"{label}: {done:,} of {total:,}"
            self.context.log.info(f"{reached}. This build so far: {spent}.")
            self._tag(reached, spent)

    def close(self, run: Run | None) -> None:
        if self.build is None or (not run.selected if run else not self.build.context.workspace.preview):
            return
        context = self.build.context
        standing = (run or self.build).standing()
        (bill, to_date), pending, outcome = bill_of(context), standing.pending(), standing.outcome()
        spent = bill.total()
        page, review = "/preview/report" if context.workspace.preview else "/report", self._graph.review_url
        lines = [
            f"{outcome}.",
            *(f"{count:,} pending as {why}. {REASONS.get(why, '')}" for why, count in pending.items()),
            f"This build: {spent}. {spent.doubt or ''}".strip(),
            f"To date: {to_date}.",
        ]
        if context.workspace.dataset.exists():
            lines.append(f"Dataset: {context.workspace.dataset}")
        if context.workspace.report.exists():
            lines.append(f"Report: {review + page if review else context.workspace.report}")
        (self.context.log.warning if pending else self.context.log.info)("\n".join(lines))
        self._tag(outcome, spent)

    def _tag(self, rows: str, spent: Spending) -> None:
        """Tags show in the list of runs, where a run that left rows pending is as green as any other."""
        cost = ", ".join(filter(None, [spent.price, counted(spent.calls, "call")]))
        tags = {self._graph.names.of("rows"): rows, self._graph.names.of("spent"): cost}
        self.context.instance.add_run_tags(self.context.run.run_id, tags)
