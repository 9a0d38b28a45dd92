"""A dataset that is written but not yet in place: its gates, its manifest, and what becomes of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import polars as pl

from rubricmill.core.schema import frame_of
from rubricmill.core.version import __version__
from rubricmill.runner import ledger
from rubricmill.runner.context import Context
from rubricmill.stages.export import changes, folder, gates, provenance
from rubricmill.stages.export.card import write_documents
from rubricmill.stages.export.curriculum import Selection, keep_splits
from rubricmill.stages.export.launch import training_of
from rubricmill.stages.export.manifest import Manifest, RecordCount, ShardFile, read_manifest
from rubricmill.stages.export.reading import contents_of, outline

EARLIER_STAGES = ledger.PROMPT_STAGES[:-1]
State = Literal["exported", "refused", "waiting"]


@dataclass
class Decision:
    state: State
    checked: list[gates.Gate] = field(default_factory=list)
    changed: pl.DataFrame = field(default_factory=lambda: frame_of(changes.Change))
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def decide(context: Context, staged: Path, shards: list[ShardFile], selection: Selection) -> Decision:
    """Swap the staged shards in if they pass every gate."""
    loaded = gates.shards_load(staged, shards)
    if not loaded.passed:
        return Decision("refused", [loaded])
    dataset, limits = context.workspace.dataset, context.recipe.gates
    accounts = ledger.assemble(context.store, selection.left).drop("detail").collect()
    rows, last = outline(staged, shards), read_manifest(dataset)
    # One preview is no measure for the next, whose limit may be lower.
    before = last.rows() if last and not context.workspace.preview else None
    count = gates.row_count_holds(rows.height, before, limits.min_rows_ratio)
    pending = accounts.filter(status="pending").height
    # While rows are pending a small count is no failure, but it is no dataset to swap in either.
    waits = pending > 0 and not count.passed
    checked = [
        gates.ledger_balances(accounts, ledger.funnel(context.store, EARLIER_STAGES)[0].rows_in, rows),
        loaded,
        gates.no_leaks(context, staged, shards),
        gates.splits_disjoint(rows),
        gates.few_model_errors(accounts, limits.max_model_errors),
        gates.junk_scores_low(rows, limits.max_junk_score),
        gates.unchecked(count.name, "rows are pending") if waits else count,
    ]
    manifest = write_documents(staged, _manifest(context, staged, shards, rows, accounts, checked))
    whole = None if folder.damage(dataset) else last
    changed = changes.changed_rows(outline(dataset, whole.shards) if whole else rows.clear(), rows, accounts)
    facts = _facts(manifest) | {"changes": changes.described(changed, whole, manifest)}
    if not all(gate.passed for gate in checked):
        return Decision("refused", checked, changed, facts)
    if waits:
        warning = (
            f"dataset/ stays as it was, with {before:,} rows: only {rows.height:,} are finished, "
            f"and {pending:,} are pending."
        )
        return Decision("waiting", checked, changed, facts, [warning])
    keep_splits(context, selection.sides)
    keep = context.recipe.export.keep_builds
    if whole != manifest:
        if whole and keep:
            folder.keep_build(dataset, whole.version)
        folder.swap_in(staged, dataset)
    folder.prune_builds(dataset, keep)
    return Decision("exported", checked, changed, facts | {"version": manifest.version})


def _manifest(
    context: Context,
    staged: Path,
    shards: list[ShardFile],
    rows: pl.DataFrame,
    accounts: pl.DataFrame,
    checked: list[gates.Gate],
) -> Manifest:
    counts = accounts.group_by("status", "stage", "reason").len("records")
    stage_order = pl.col("stage").cast(pl.Enum(ledger.PROMPT_STAGES))
    funnel = counts.sort(pl.col("status") == "kept", stage_order, "status", "reason")
    return Manifest(
        rubricmill_version=__version__,
        name=context.recipe.name,
        recipe=provenance.recipe_of(context.recipe),
        templates=context.templates.hashes(),
        models=provenance.models_of(context.recipe),
        sources=provenance.sources_of(context),
        benchmarks=provenance.benchmarks_of(context),
        doubtful_leaks=context.store.built("clean_prompts").facts.get("doubtful", 0),
        funnel=[RecordCount(**count) for count in funnel.to_dicts()],
        contents=contents_of(rows, context.table("routed_prompts")),
        training=training_of(context, staged, shards),
        gates={gate.name: gate.passed for gate in checked},
        shards=shards,
    )


def _facts(manifest: Manifest) -> dict[str, Any]:
    return {
        "train_rows": manifest.rows("train"),
        "validation_rows": manifest.rows("validation"),
        "flagged_rows": manifest.contents.flagged,
        "shard_files": len(manifest.shards),
        "shard_bytes": sum(shard.bytes for shard in manifest.shards),
    }
