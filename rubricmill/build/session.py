"""One run of a build. Dagster's assets call `run_stage`; all else that a run needs happens here."""

import asyncio
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import polars as pl

from rubricmill.build.admission import Admission, next_cohort
from rubricmill.build.lock import build_lock
from rubricmill.build.stages import PAID_STAGES, STAGES, ancestors, stage_class, stages_until
from rubricmill.core.errors import RunError
from rubricmill.core.files import replacing
from rubricmill.recipe import Recipe
from rubricmill.recipe.models import ROLES
from rubricmill.runner import ledger
from rubricmill.runner.context import Context
from rubricmill.runner.engine import Engine, LocalEngine
from rubricmill.runner.memo import ALL, Attempt
from rubricmill.runner.pieces import fingerprint_of, input_versions
from rubricmill.runner.run import run_stage, summarize
from rubricmill.runner.stage import RowStage, Stage
from rubricmill.runner.tables import StageIndex

MOST_ROUNDS = 8
_DISK_FULL = ("No space left on device", "disk is full", "Disk quota exceeded")


class Build:
    def __init__(
        self,
        recipe: Recipe,
        *,
        limit: int | None = None,
        log: Callable[[str], None] = lambda message: None,
        progress: Callable[[str, int, int | None], None] = lambda label, done, total: None,
    ) -> None:
        self.recipe = recipe
        self.context = Context(recipe, limit, log, progress)
        self.selected: Sequence[str] = STAGES
        self.ledger_covers: Sequence[str] = STAGES
        self._run_id: str | None = None
        self._engine: Engine | None = None
        self._reset()

    def _reset(self) -> None:
        self._stages: dict[str, Stage] = {}
        self._started = self._spending = self._ledger_outdated = self._crashed = False

    def stage(self, name: str) -> Stage:
        if name not in self._stages:
            self._stages[name] = stage_class(name)(self.context)
        return self._stages[name]

    @contextmanager
    def running(
        self, selected: Sequence[str] = STAGES, *, run_id: str | None = None, until: str | None = None
    ) -> Iterator["Build"]:
        """Hold the output folder while the selected stages run, and leave a true ledger however they end."""
        self._reset()
        self.selected, self.ledger_covers = selected, stages_until(until)
        with build_lock(self.context.workspace.output):
            self._run_id = run_id or uuid.uuid4().hex
            try:
                yield self
            finally:
                self._close()

    def run(self, until: str | None = None) -> "Build":
        """The stages that the Dagster job runs, without Dagster: for tests and benchmarks of the library."""
        with self.running(stages_until(until), until=until):
            for name in self.selected:
                if not self.must_wait(name):
                    self.checked(self.run_stage(name))
        return self

    def run_stage(self, name: str) -> StageIndex:
        """Bring one stage up to date. A result that should fail the build says so in its `failure`."""
        if self._run_id is None:
            with self.running([name]):
                return self.run_stage(name)
        self._crashed = True
        with self.naming_a_full_disk():
            self._start()
            self._require_current_inputs(name)
            if name in PAID_STAGES and not self._spending:
                self._begin_spending(name)
            index = summarize(self.stage(name), self._run(name))
        self._crashed = False
        if index.failure is None and (nothing_left := self._nothing_left(name)):
            index.failure = nothing_left
            self.context.store.commit(index)
        return index

    @staticmethod
    def checked(index: StageIndex) -> StageIndex:
        if index.failure:
            raise RunError(index.failure)
        return index

    def must_wait(self, name: str) -> bool:
        """Shards wait for a batch, but not past the last round: stragglers must not hold up all rows."""
        if name != "shards" or not self.pending().get("batch"):
            return False
        last = Admission.load(self._admission_file)
        answered = last.rounds if last and last.preview == self.context.workspace.preview else 0
        return answered < max(MOST_ROUNDS, sum(cast(RowStage, self.stage(s)).rounds() for s in PAID_STAGES))

    def funnel(self) -> list[ledger.FunnelStep]:
        return ledger.funnel(self.context.store, self.ledger_covers)

    def pending(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for step in self.funnel():
            for reason, count in step.pending.items():
                counts[reason] = counts.get(reason, 0) + count
        return counts

    def ledger(self) -> pl.DataFrame:
        self.write_ledger()
        return pl.read_parquet(self.context.workspace.ledger, glob=False)

    def write_ledger(self) -> None:
        reached = {index.stage for index in ledger.current_stages(self.context.store)}
        if not (self._ledger_outdated and reached):
            return
        accounts = ledger.assemble(self.context.store, among=self.ledger_covers)
        if (set(self.selected) & set(ledger.PROMPT_STAGES)) - reached and not self._waits_for_a_batch():
            accounts = ledger.left_unfinished(accounts)
        with self.naming_a_full_disk(), replacing(self.context.workspace.ledger) as temporary:
            accounts.sink_parquet(temporary)
        self._ledger_outdated = False

    @property
    def batched(self) -> bool:
        return any(self.context.models.batched(role) for role in ROLES)

    @property
    def engine(self) -> Engine:
        if self._engine is None and self.recipe.engine == "ray":
            from rubricmill.runner.ray_engine import RayEngine

            self._engine = RayEngine(self.recipe.ray.address)
        self._engine = self._engine or LocalEngine()
        return self._engine

    def _start(self) -> None:
        if self._started:
            return
        for name in self.selected:
            self.stage(name).validate()
        self._join_or_begin_a_build()
        if set(self.selected) & set(PAID_STAGES[PAID_STAGES.index("responses") :]):
            roles = self.recipe.models
            self.context.models.needed |= {
                role for role in ROLES if roles.covers(role) and (role != "teacher" or roles.teacher)
            }
        if set(self.selected) & set(PAID_STAGES):
            asyncio.run(self.collect_batches())
        # Only a run of every paid stage will ask again for all that is still needed.
        if set(PAID_STAGES) <= set(self.selected) and self._waits_for_a_batch():
            self._count_a_round()
        self._started = True

    def _count_a_round(self) -> None:
        models = self.context.models
        indexes = [index for name in PAID_STAGES if (index := self.context.store.index(name))]
        if any(index.fingerprint != fingerprint_of(self.stage(index.stage)) for index in indexes):
            self._admission.rounds = 0
            if not self.context.workspace.preview:
                models.withdraw_files()
        elif not models.waiting():
            self._admission.rounds += 1
        self._save_admission()

    def _join_or_begin_a_build(self) -> None:
        preview = self.context.workspace.preview
        last = Admission.load(self._admission_file)
        if last and last.ended_in_run not in (None, self._run_id):
            self.context.models.end_build()
            last = None
        # To end the whole build would withdraw its batches and forget what it has spent.
        self._is_guest = bool(last and preview and not last.preview)
        if self._is_guest and self.context.models.capped:
            self.context.log("A whole build is unfinished, so this preview spends from its budget.")
        self._admission = last if last and last.preview == preview else Admission(preview=preview)
        self._admission.ended_in_run = None
        self._save_admission()

    @property
    def _admission_file(self) -> Path:
        return self.context.workspace.cache / "admission.json"

    def _save_admission(self) -> None:
        if not self._is_guest:
            self._admission.save(self._admission_file)

    def _waits_for_a_batch(self) -> bool:
        """In any stage, also one that this run stopped short of."""
        return any(index.pending.get("batch") for index in self.context.store.indexes())

    async def collect_batches(self) -> int:
        async with self.context.models.session():
            if replies := await self.context.models.collect_batches():
                self.context.log(f"Took in {replies:,} replies from batches.")
        return replies

    def _run(self, name: str) -> StageIndex:
        assert self._run_id is not None
        admitted_below = self._admission.admitted_below if self.context.models.capped else ALL
        self._ledger_outdated = True
        return run_stage(self.stage(name), Attempt(self._run_id, admitted_below), self.engine)

    def _begin_spending(self, first: str) -> None:
        names = [name for name in PAID_STAGES[PAID_STAGES.index(first) :] if name in self.selected]
        for name in names:
            self.stage(name).validate_with_benchmarks()
        self._spending = True
        if self.context.models.capped:
            self._admit(names)

    def _admit(self, names: Sequence[str]) -> None:
        """Take cohort after cohort through all the paid stages, until the rest fits or nothing more does."""
        # Stages picked one by one in the UI may leave a gap that no prompt can cross.
        names = [
            name
            for name in names
            if ancestors(name) & set(PAID_STAGES[PAID_STAGES.index(names[0]) :]) <= set(names)
        ]
        stages = [cast(RowStage, self.stage(name)) for name in names]
        while self._admission.admitted_below != ALL:
            if self.batched and self._admission.admitted_below:
                return  # A second cohort would double the rounds.
            for name in names:
                self._run(name)
            below, count = next_cohort(self.context, stages, self._admission.admitted_below)
            if below == self._admission.admitted_below:
                return
            self.context.log(f"Prompts admitted under the budget: {count:,} more.")
            self._admission.admitted_below = below
            self._save_admission()

    def _require_current_inputs(self, name: str) -> None:
        for earlier in (stage for stage in STAGES if stage in ancestors(name)):
            index, stage = self.context.store.built(earlier), self.stage(earlier)
            if index.failure:
                raise RunError(f"`{name}` needs `{earlier}`, which failed: {index.failure}")
            if index.inputs != input_versions(stage) or index.fingerprint != fingerprint_of(stage):
                raise RunError(
                    f"`{name}` needs `{earlier}`, which is older than the recipe or than its own inputs. "
                    f"Materialize `{earlier}` and what follows it, or run `rubricmill build`."
                )

    def _nothing_left(self, name: str) -> str | None:
        steps = ledger.funnel(self.context.store, stages_until(name))
        if not steps or steps[-1].rows_out or any(step.pending for step in steps):
            return None
        lines = [
            f"  {step.stage} dropped "
            + ", ".join(f"{count:,} as {reason}" for reason, count in step.dropped.items())
            for step in steps
            if step.dropped
        ]
        where = f"Each row's reason and evidence is in {self.context.workspace.ledger}."
        return "\n".join([f"No row is left of {steps[0].rows_in:,}:", *lines, where])

    def _close(self) -> None:
        try:
            if self._started and not self._crashed and not self._waits_for_a_batch():
                self._admission.ended_in_run = self._run_id
                self._save_admission()
            self.write_ledger()
        finally:
            self._run_id = None
            self.context.decisions.close()
            if self._engine is not None:
                self._engine.close()
                self._engine = None

    @contextmanager
    def naming_a_full_disk(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # polars, Arrow, DuckDB and SQLite each have their own error for it.
            if not any(words in str(error) for words in _DISK_FULL):
                raise
            raise RunError(
                f"The disk that holds {self.context.workspace.output} is full. "
                "Free some space and run the same command; finished work is kept."
            ) from None
