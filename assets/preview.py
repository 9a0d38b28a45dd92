"""The job `preview`. It is made of an op, so nothing that it does counts as a materialization."""

from typing import Any

import dagster as dg

from assets.graph import Graph
from assets.metadata import account_metadata, figures_first
from assets.run import run_of
from assets.shards import dataset_metadata
from rubricmill.build.stages import STAGES

USUAL_LIMIT = 20


def preview_job(graph: Graph, config: dict[str, Any]) -> dg.JobDefinition:
    names = graph.names
    last = dg.Enum(names.of("Asset"), [dg.EnumValue(name) for name in (*STAGES, "report")])

    @dg.op(
        name=names.of("build_preview"),
        config_schema={"until": dg.Field(last, "report", description="Stop after this asset.")},
        required_resource_keys={names.resource},
        out=dg.Out(dg.Nothing),
    )
    def build_preview(context: dg.OpExecutionContext) -> None:
        build = run_of(context, names).preview(context, context.op_config["until"], USUAL_LIMIT)
        shown = account_metadata(build.standing(), None)
        if build.is_whole:
            shown = graph.links(report="/preview/report") | dataset_metadata(build.context) | shown
        context.add_output_metadata(figures_first(shown))

    @dg.job(
        name=names.of("preview"),
        description="Builds a few records into `preview/`. It shares the cache, and changes no asset.",
        config=config | {"ops": {build_preview.name: {"config": {"until": "report"}}}},
        executor_def=dg.in_process_executor,
    )
    def preview() -> None:
        build_preview()

    return preview
