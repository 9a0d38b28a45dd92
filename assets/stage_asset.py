"""The shape that the assets of all stages share."""

from collections.abc import Callable, Iterator, Mapping
from inspect import cleandoc
from typing import Any

import dagster as dg
import polars as pl

from assets.metadata import column_schema, stage_metadata
from assets.naming import Names
from assets.run import BuildRun
from rubricmill.build import Build, Run
from rubricmill.build.run import checked
from rubricmill.build.stages import nearest_inputs
from rubricmill.runner.pieces import fingerprint_of
from rubricmill.runner.tables import StageIndex

Preview = Callable[[pl.LazyFrame], pl.LazyFrame]
AssetFactory = Callable[[Build, Names], dg.AssetsDefinition]


def run_of(context: dg.AssetExecutionContext, names: Names) -> BuildRun:
    run: BuildRun = getattr(context.resources, names.resource)
    return run


def stage_asset(
    group: str, kinds: set[str], gates: Mapping[str, str] | None = None
) -> Callable[[Preview], AssetFactory]:
    """Decorate a function named after a stage. Its docstring describes the asset; it picks the preview."""

    def decorate(preview: Preview) -> AssetFactory:
        name = preview.__name__

        def define(build: Build, names: Names) -> dg.AssetsDefinition:
            stage, key = build.stage(name), names.key(name)
            spec = dg.AssetSpec(
                key,
                deps=[names.key(earlier) for earlier in nearest_inputs(name)],
                description=cleandoc(preview.__doc__ or ""),
                group_name=names.of(group),
                kinds=kinds,
                code_version=fingerprint_of(stage),
                metadata={"dagster/column_schema": column_schema(stage.tables[name])},
                skippable=True,
            )
            checks = [
                dg.AssetCheckSpec(gate, asset=key, description=description, blocking=True)
                for gate, description in (gates or {}).items()
            ]

            @dg.multi_asset(
                name=names.of(name),
                specs=[spec],
                check_specs=checks,
                can_subset=bool(checks),
                required_resource_keys={names.resource},
            )
            def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
                with run_of(context, names).step(context, name) as run:
                    yield from _results(context, run, name, key, preview)

            return materialize

        return define

    return decorate


def _results(
    context: dg.AssetExecutionContext, run: Run, name: str, key: dg.AssetKey, preview: Preview
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    wanted = key in context.selected_asset_keys
    index = run.run_stage(name) if wanted else run.context.store.built(name)
    if index is None:
        waiting = ["Waiting for batches:", *run.context.models.waiting()]
        context.log.warning(
            "The budget has room for more prompts. Another run takes them, and then exports."
            if run.goes_on
            else "\n".join(waiting)
        )
        return
    for warning in index.warnings:
        context.log.warning(warning)
    if index.pending:
        context.log.warning(
            f"{sum(index.pending.values()):,} rows are pending. The next run goes on with them."
        )
    if wanted and not index.failure:
        yield dg.MaterializeResult(
            asset_key=key,
            metadata=stage_metadata(run.context, index, preview(run.context.table(name).scan())),
            data_version=dg.DataVersion(index.version),
        )
    yield from _gate_results(context, index)
    checked(index)


def _gate_results(context: dg.AssetExecutionContext, index: StageIndex) -> Iterator[dg.AssetCheckResult]:
    for check in sorted(context.selected_asset_check_keys):
        result = index.facts.get("gates", {}).get(check.name)
        if result and result["checked"]:
            yield dg.AssetCheckResult(
                check_name=check.name,
                asset_key=check.asset_key,
                passed=result["passed"],
                metadata={"detail": result["detail"]},
            )
