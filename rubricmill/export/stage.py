"""The last stage: write the dataset beside the old one, check it, and swap it in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

import orjson
import polars as pl
from pydantic import Field

from rubricmill import __version__, curriculum
from rubricmill.export import changes, folder, gates, provenance
from rubricmill.export.assembly import expected_bytes, placed, training_rows
from rubricmill.export.card import write_documents
from rubricmill.export.launch import training_of
from rubricmill.export.manifest import FunnelStep, Manifest, ShardFile, read_manifest
from rubricmill.export.reading import contents_of, outline
from rubricmill.export.row import SHARD_FORMAT
from rubricmill.export.writer import in_order, write_shards
from rubricmill.records import Record
from rubricmill.runner import ledger
from rubricmill.runner.stage import Part, Summary, WholeStage
from rubricmill.schema import frame_of, records_of
from rubricmill.scoring import scorer_fingerprint

_EARLIER = ledger.PROMPT_STAGES[:-1]
_NO_CHANGES = frame_of(changes.Change)


class Selected(Record):
    id: str
    variant: str
    split: str
    stage: int | None
    position: int


class Outcome(Record):
    """What became of the last run, kept so that a run that is skipped can say it again."""

    state: Literal["exported", "refused", "waiting", "empty"]
    version: str | None = None
    facts: str = "{}"
    warnings: list[str] = Field(default_factory=list)


class Shards(WholeStage):
    name = "shards"
    tables: ClassVar = {
        "shards": Selected,
        "gates": gates.Gate,
        "changes": changes.Change,
        "flat_criteria": curriculum.FlatCriterion,
        "export_outcome": Outcome,
    }
    inputs = (*_EARLIER, "benchmark_index")
    _ran = False

    @property
    def _dataset(self) -> Path:
        return self.context.workspace.dataset

    def fingerprint(self) -> object:
        context = self.context
        return {
            "versions": [__version__, SHARD_FORMAT],
            "recipe": provenance.recipe_of(self.recipe),
            "gates": self.recipe.gates.model_dump(),
            "keep_builds": self.recipe.export.keep_builds,
            "models": provenance.models_of(self.recipe),
            "templates": context.templates.hashes(),
            "scorer": scorer_fingerprint(self.recipe.reward, context.models, context.templates),
            "curriculum": curriculum.fingerprint(context),
        }

    def validate(self) -> None:
        folder.recover(self._dataset)
        folder.refuse_foreign(self._dataset)

    def is_intact(self) -> bool:
        manifest = read_manifest(self._dataset)
        return (
            manifest is not None
            and manifest.version == self._outcome().version
            # A source can change and give the same rows, which the tables' versions do not show.
            and manifest.sources == provenance.sources_of(self.context)
            and manifest.benchmarks == provenance.benchmarks_of(self.context)
            # Deleting the kept splits is how a user asks for new ones.
            and self.context.decisions.frame("splits") is not None
            and folder.damage(self._dataset) is None
        )

    def run(self) -> Iterator[Part]:
        self._ran = True
        steps = ledger.funnel(self.context.store, _EARLIER)
        pending = sum(sum(step.pending.values()) for step in steps)
        if pending and not steps[-1].rows_out:
            warning = f"Nothing was exported: no row is finished, and {pending:,} are pending."
            yield Part({"export_outcome": frame_of(Outcome, [Outcome(state="waiting", warnings=[warning])])})
            return
        selection = curriculum.choose(self.context)
        rows, sets = placed(selection.rows)
        tables = {
            "shards": rows.select(list(Selected.model_fields)),
            "flat_criteria": selection.flat_criteria,
        }
        outcome, facts = Outcome(state="empty"), dict(selection.facts)
        if rows.height:
            with folder.staging(self._dataset) as staged:
                size = expected_bytes(self.context, rows.height)
                ordered = in_order(training_rows(self.context, rows), rows.height, size, staged)
                shards = write_shards(
                    ordered, sets, staged, int(self.recipe.export.shard_megabytes * 1e6) or 1
                )
                outcome = self._admit(staged, shards, selection.left, pending, tables, facts)
        outcome = outcome.model_copy(
            update={
                "facts": orjson.dumps(facts).decode(),
                "warnings": [*outcome.warnings, *selection.warnings],
            }
        )
        yield Part(tables | {"export_outcome": frame_of(Outcome, [outcome])}, selection.left)

    def _admit(
        self,
        staged: Path,
        shards: list[ShardFile],
        left: pl.DataFrame,
        pending: int,
        tables: dict[str, pl.DataFrame],
        facts: dict[str, Any],
    ) -> Outcome:
        """Gate the staged shards and swap them in. What it learns is added to `tables` and `facts`."""
        loaded = gates.shards_load(staged, shards)
        if not loaded.passed:
            tables["gates"] = frame_of(gates.Gate, [loaded])
            return Outcome(state="refused")
        accounts = ledger.assemble(self.context.store, left).drop("detail").collect()
        rows, last, limits = outline(staged, shards), read_manifest(self._dataset), self.recipe.gates
        before = last.rows() if last and not self.context.workspace.preview else None
        # Until the pending rows are in, a small count is no collapse; but it is no dataset to swap in either.
        waits = not gates.row_count_holds(rows.height, before, limits.min_rows_ratio).passed and pending > 0
        results = [
            gates.ledger_balances(accounts, ledger.funnel(self.context.store, _EARLIER)[0].rows_in, rows),
            loaded,
            gates.no_leaks(self.context, staged, shards),
            gates.splits_disjoint(rows),
            gates.few_model_errors(accounts, limits.max_model_errors),
            gates.junk_scores_low(rows, limits.max_junk_score),
            *([] if waits else [gates.row_count_holds(rows.height, before, limits.min_rows_ratio)]),
        ]
        manifest = write_documents(staged, self._manifest(staged, shards, rows, accounts, results))
        last_is_whole = last is not None and folder.damage(self._dataset) is None
        old_rows = outline(self._dataset, last.shards) if last and last_is_whole else rows.clear()
        tables["gates"] = frame_of(gates.Gate, results)
        tables["changes"] = changes.changed_rows(old_rows, rows, accounts.lazy())
        facts.update(_facts_of(manifest))
        facts["changes"] = changes.counted(tables["changes"]) | {
            "previous_version": last.version if last and last_is_whole else None,
            "settings": changes.changed_settings(last, manifest) if last else [],
        }
        if not all(result.passed for result in results):
            return Outcome(state="refused")
        if waits:
            warning = (
                f"dataset/ stays as it was, with {before:,} rows: only {rows.height:,} are finished, "
                f"and {pending:,} are pending."
            )
            return Outcome(state="waiting", warnings=[warning])
        self._replace(staged, manifest, last if last_is_whole else None)
        return Outcome(state="exported", version=manifest.version, warnings=_warnings_of(manifest))

    def _manifest(
        self,
        staged: Path,
        shards: list[ShardFile],
        rows: pl.DataFrame,
        accounts: pl.DataFrame,
        results: list[gates.Gate],
    ) -> Manifest:
        contents = contents_of(rows)
        order = pl.col("stage").cast(pl.Enum(ledger.PROMPT_STAGES))
        counts = accounts.group_by("status", "stage", "reason").len("records")
        return Manifest(
            rubricmill_version=__version__,
            name=self.recipe.name,
            recipe=provenance.recipe_of(self.recipe),
            templates=self.context.templates.hashes(),
            models=provenance.models_of(self.recipe),
            sources=provenance.sources_of(self.context),
            benchmarks=provenance.benchmarks_of(self.context),
            funnel=[
                FunnelStep(**step)
                for step in counts.sort(pl.col("status") == "kept", order, "status", "reason").to_dicts()
            ],
            contents=contents,
            training=training_of(self.context, staged, shards, judged=contents.judged > 0),
            gates={result.name: result.passed for result in results},
            shards=shards,
        )

    def _replace(self, staged: Path, manifest: Manifest, last: Manifest | None) -> None:
        keep = self.recipe.export.keep_builds
        if last != manifest:
            if last and keep:
                folder.keep_build(self._dataset, last.version)
            folder.swap_in(staged, self._dataset)
        folder.prune_builds(self._dataset, keep)

    def _outcome(self) -> Outcome:
        return next(records_of(Outcome, self.context.table("export_outcome").scan().collect()))

    def summarize(self) -> Summary:
        outcome = self._outcome()
        facts = orjson.loads(outcome.facts) | {
            "exported": outcome.state == "exported",
            "version": outcome.version,
        }
        if "changes" in facts:
            if not self._ran:
                facts["changes"] = changes.counted(_NO_CHANGES) | {
                    "previous_version": outcome.version,
                    "settings": [],
                }
            facts["changes"]["summary"] = changes.in_words(facts["changes"])
        ran = {
            gate.name: gate for gate in records_of(gates.Gate, self.context.table("gates").scan().collect())
        }
        why = "rows are pending" if outcome.state == "waiting" else "there are no shards to check"
        facts["gates"] = {
            name: ran.get(name, gates.unchecked(name, why)).model_dump(exclude={"name"})
            for name in gates.GATES
        }
        failed = [f"  {gate.name}: {gate.detail}" for gate in ran.values() if not gate.passed]
        kept = "dataset/ stays as it was" if self._dataset.exists() else "no dataset was written"
        failure = "\n".join([f"A gate failed, so {kept}:", *failed]) if failed else None
        return Summary(facts, outcome.warnings, failure)


def _facts_of(manifest: Manifest) -> dict[str, Any]:
    return {
        "train_rows": manifest.rows("train"),
        "validation_rows": manifest.rows("validation"),
        "flagged_rows": manifest.contents.flagged,
        "shard_files": len(manifest.shards),
        "shard_bytes": sum(shard.bytes for shard in manifest.shards),
    }


def _warnings_of(manifest: Manifest) -> list[str]:
    warnings = [
        f"The {split} split has no row: the dataset has too few families to fill both."
        for split in ("train", "validation")
        if not manifest.rows(split)
    ]
    if flagged := manifest.contents.flagged:
        warnings.append(
            f"{flagged:,} of {manifest.rows():,} rows ship with a rubric that failed a test; "
            "`evidence.failed` says which."
        )
    return warnings
