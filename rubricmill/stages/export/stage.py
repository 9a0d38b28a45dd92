"""The last stage: write the dataset beside the old one, check it, and swap it in."""

from collections.abc import Iterator
from typing import Any, ClassVar

import orjson
import polars as pl

from rubricmill.core.errors import RunError
from rubricmill.core.records import Record
from rubricmill.core.schema import frame_of, records_of
from rubricmill.reward.spec import scorer_fingerprint
from rubricmill.runner import ledger
from rubricmill.runner.stage import Part, Summary, WholeStage
from rubricmill.stages.export import changes, curriculum, folder, gates, provenance
from rubricmill.stages.export.assembly import expected_bytes, placed, training_rows
from rubricmill.stages.export.candidate import EARLIER_STAGES, Decision, State, decide
from rubricmill.stages.export.manifest import read_manifest
from rubricmill.stages.export.writer import in_order, write_shards


class Selected(Record):
    id: str
    variant: str
    """Empty for the plain prompt; else the id of its hinted form."""
    split: str
    stage: int | None
    """The curriculum stage, where there are stages."""
    position: int
    """The row's place in its split, from 0."""


class Outcome(Record):
    """What became of the last run, kept so that a run that is skipped can say it again."""

    state: State
    facts: str
    warnings: list[str]


class Shards(WholeStage):
    name = "shards"
    tables: ClassVar = {
        "shards": Selected,
        "gates": gates.Gate,
        "changes": changes.Change,
        "flat_criteria": curriculum.FlatCriterion,
        "export_outcome": Outcome,
    }
    inputs = (*EARLIER_STAGES, "benchmark_index")
    _ran = False

    def fingerprint(self) -> object:
        context = self.context
        return {
            "recipe": provenance.recipe_of(self.recipe),
            "gates": self.recipe.gates.model_dump(),
            "keep_builds": self.recipe.export.keep_builds,
            "models": provenance.models_of(self.recipe),
            "templates": context.templates.hashes(),
            "scorer": scorer_fingerprint(self.recipe.reward, context.models, context.templates),
            "curriculum": curriculum.fingerprint(context),
        }

    def validate(self) -> None:
        folder.recover(self.context.workspace.dataset)
        folder.refuse_foreign(self.context.workspace.dataset)

    def is_intact(self) -> bool:
        dataset = self.context.workspace.dataset
        manifest = read_manifest(dataset)
        return (
            manifest is not None
            and manifest.version == orjson.loads(self._outcome().facts).get("version")
            # A source can change and give the same rows, which the tables' versions do not show.
            and manifest.sources == provenance.sources_of(self.context)
            and manifest.benchmarks == provenance.benchmarks_of(self.context)
            # Deleting the kept splits is how a user asks for new ones.
            and self.context.decisions.frame("splits") is not None
            and folder.damage(dataset) is None
        )

    def run(self) -> Iterator[Part]:
        self._ran = True
        context = self.context
        try:
            selection = curriculum.choose(context)
        except RunError as error:
            pending = sum(sum(step.pending.values()) for step in ledger.funnel(context.store, EARLIER_STAGES))
            if not pending:
                raise
            side = error.split if isinstance(error, curriculum.SideUnfinished) else "training"
            result = (
                "dataset/ stays as it was" if context.workspace.dataset.exists() else "Nothing was exported"
            )
            warning = f"{result}: no {side} row is finished, and {pending:,} rows are pending."
            yield Part(_tables_of(Decision("waiting"), {}, [warning]))
            return
        rows, sets = placed(selection.rows)
        with folder.staging(context.workspace.dataset) as staged:
            size = expected_bytes(context, rows.height)
            ordered = in_order(training_rows(context, rows), rows.height, size, staged)
            shards = write_shards(ordered, sets, staged, int(self.recipe.export.shard_megabytes * 1e6) or 1)
            decision = decide(context, staged, shards, selection)
        selected = {"shards": rows.select(*Selected.model_fields), "flat_criteria": selection.flat_criteria}
        yield Part(selected | _tables_of(decision, selection.facts, selection.warnings), selection.left)

    def summarize(self) -> Summary:
        outcome = self._outcome()
        facts = orjson.loads(outcome.facts) | {"exported": outcome.state == "exported"}
        if facts["exported"] and not self._ran:
            manifest = read_manifest(self.context.workspace.dataset)
            assert manifest is not None
            facts["changes"] = changes.described(frame_of(changes.Change), manifest, manifest)
        ran = {gate.name: gate for gate in records_of(gates.Gate, self._table("gates"))}
        why = "rows are pending" if outcome.state == "waiting" else "the shards do not load"
        facts["gates"] = {
            name: ran.get(name, gates.unchecked(name, why)).model_dump(exclude={"name"})
            for name in gates.GATES
        }
        failed = [f"  {gate.name}: {gate.detail}" for gate in ran.values() if not gate.passed]
        exists = self.context.workspace.dataset.exists()
        heading = f"A gate failed, so {'dataset/ stays as it was' if exists else 'no dataset was written'}:"
        return Summary(facts, outcome.warnings, "\n".join([heading, *failed]) if failed else None)

    def _table(self, name: str) -> pl.DataFrame:
        return self.context.table(name).scan().collect()

    def _outcome(self) -> Outcome:
        return next(records_of(Outcome, self._table("export_outcome")))


def _tables_of(decision: Decision, facts: dict[str, Any], warnings: list[str]) -> dict[str, pl.DataFrame]:
    outcome = Outcome(
        state=decision.state,
        facts=orjson.dumps(facts | decision.facts).decode(),
        warnings=decision.warnings + warnings,
    )
    return {
        "gates": frame_of(gates.Gate, decision.checked),
        "changes": decision.changed,
        "export_outcome": frame_of(Outcome, [outcome]),
    }
