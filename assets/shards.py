"""The dataset, and the gates as its checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import polars as pl

from assets.graph import Graph
from assets.metadata import PREVIEW_ROWS, account_metadata, column_schema, fact_metadata, table_value
from assets.run import run_of
from assets.stage_asset import run_stage, stage_spec
from rubricmill.build import Run
from rubricmill.build.run import checked
from rubricmill.build.standing import Standing, standing_after
from rubricmill.reward.manifest import read_manifest
from rubricmill.runner.context import Context
from rubricmill.runner.tables import StageIndex
from rubricmill.stages.export import GATES
from rubricmill.stages.export.gates import Gate
from rubricmill.stages.export.row import ShardRow
from rubricmill.workbench.glossary import REASONS

NAME = "shards"
NOTHING_PENDING = "nothing_pending"
# These facts are told by the checks, by the report, or by there being a materialization.
_TOLD = ("gates", "last_change", "exported")
_DESCRIPTION = """The folder `dataset/`, which only a build that passes every gate replaces.

One row is a training row: selected, split and ordered, with its reward spec."""


def shards(graph: Graph) -> dg.AssetsDefinition:
    names, key = graph.names, graph.names.key(NAME)
    metadata = {
        "dagster/column_schema": column_schema(ShardRow),
        **graph.links(report="/report", review="/"),
        "folder": dg.MetadataValue.path(graph.build.context.workspace.dataset),
    }
    checks = [
        *(
            dg.AssetCheckSpec(gate, asset=key, description=text, blocking=True)
            for gate, text in GATES.items()
        ),
        dg.AssetCheckSpec(NOTHING_PENDING, asset=key, description="No record waits for a budget or a batch."),
    ]

    @dg.multi_asset(
        name=names.of(NAME),
        specs=[
            stage_spec(
                graph,
                NAME,
                "dataset",
                description=graph.described(_DESCRIPTION),
                kinds={"parquet"},
                metadata=metadata,
            )
        ],
        check_specs=checks,
        can_subset=True,
        required_resource_keys={names.resource},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        def rechecked(run: Run) -> Iterator[dg.AssetCheckResult]:
            from rubricmill.workbench.recheck import recheck

            yield from _check_results(context, recheck(run.context), standing_after(run.context, NAME))

        def exported(run: Run) -> Iterator[Any]:
            index = run_stage(context, run, NAME)
            standing = run.standing()
            if index and index.facts["exported"]:
                shown = dataset_metadata(run.context) | {
                    "all records": standing.outcome(),
                    "what changed": index.facts["changes"]["summary"],
                }
                facts = {name: fact for name, fact in fact_metadata(index).items() if name not in _TOLD}
                yield run_of(context, names).result(
                    NAME, shown | account_metadata(standing, NAME) | facts, index.facts["version"]
                )
            else:
                context.log.warning(why := _why_not_exported(run, index))
                yield dg.AssetObservation(
                    key, metadata={"not exported": why, **account_metadata(standing, NAME)}
                )
            gates = [Gate(name=name, **gate) for name, gate in index.facts["gates"].items()] if index else []
            yield from _check_results(context, gates, standing)
            checked(index)

        results = exported if key in context.selected_asset_keys else rechecked
        yield from run_of(context, names).step(context, NAME, results)

    return materialize


def dataset_metadata(context: Context) -> dict[str, Any]:
    """Read from the files, so that it shows what a trainer gets."""
    folder = context.workspace.dataset
    if (manifest := read_manifest(folder)) is None:
        return {}
    first = pl.scan_parquet(folder / manifest.shards[0].path, glob=False).head(PREVIEW_ROWS)
    shown = first.select(
        id=pl.col("extra_info").struct["id"],
        prompt=pl.col("prompt").list.last().struct["content"],
        answer=pl.col("reward_model").struct["ground_truth"],
        criteria=pl.col("rubric").list.len(),
    )
    return {
        "dagster/row_count": manifest.rows(),
        "path": dg.MetadataValue.path(folder),
        "preview": table_value(shown.collect()),
    }


def _why_not_exported(run: Run, index: StageIndex | None) -> str:
    if index:
        return index.failure or index.warnings[0]
    if run.goes_on:
        return "The budget has room for more prompts. Another run takes them, and then exports."
    return "\n".join(["Waiting for batches:", *run.context.models.waiting()])


def _check_results(
    context: dg.AssetExecutionContext, gates: list[Gate], standing: Standing
) -> Iterator[dg.AssetCheckResult]:
    """A gate that had nothing to check gives no result, which Dagster shows as skipped."""
    pending = standing.pending()
    waiting = [f"{count:,} records are pending. {REASONS.get(why, why)}" for why, count in pending.items()]
    finished = Gate(
        name=NOTHING_PENDING, passed=not pending, detail=" ".join(waiting) or "No record is pending."
    )
    wanted = {check.name: check for check in context.selected_asset_check_keys}
    for gate in (finished, *gates):
        if gate.checked and gate.name in wanted:
            yield dg.AssetCheckResult(
                check_name=gate.name,
                asset_key=wanted[gate.name].asset_key,
                passed=gate.passed,
                severity=dg.AssetCheckSeverity.WARN if gate is finished else dg.AssetCheckSeverity.ERROR,
                metadata={"detail": gate.detail},
            )
