"""What a build hands over: the shards, the report and the commit on the Hub."""

from collections.abc import Iterator

import dagster as dg
import polars as pl
import polars.selectors as cs

from assets.metadata import usage_metadata
from assets.naming import Names
from assets.stage_asset import run_of, stage_asset
from rubricmill.build import Build
from rubricmill.runner.ledger import funnel
from rubricmill.stages.export import GATES


@stage_asset("dataset", {"parquet"}, gates=GATES)
def shards(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is a training row: selected, split and ordered, with its reward spec.

    `dataset/` is replaced only by a build that passes every gate.
    """
    return rows.select(~cs.nested())


def report(build: Build, names: Names) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key("report"),
        deps=[names.key("shards")],
        description="`report.html`: one page that says what happened and why, and what needs attention.",
        group_name=names.of("dataset"),
        kinds={"duckdb", "plotly"},
        required_resource_keys={names.resource},
    )
    def write(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with run_of(context, names).step(context, "report") as run:
            page = dg.MetadataValue.path(run_of(context, names).write_report(run))
            return dg.MaterializeResult(metadata={"path": page, **usage_metadata(run.context)})

    return write


def hub_dataset(build: Build, names: Names) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key("hub_dataset"),
        deps=[names.key("shards")],
        description="A tagged commit on the Hugging Face Hub that holds the last dataset to pass its gates.",
        group_name=names.of("dataset"),
        kinds={"huggingface"},
        required_resource_keys={names.resource},
        output_required=False,
    )
    def upload(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        from rubricmill.workbench.publish import publish

        with run_of(context, names).step(context, "hub_dataset") as run:
            recipe, workspace = run.context.recipe, run.context.workspace
            pending = any(step.pending for step in funnel(run.context.store))
            if recipe.publish is None:
                context.log.warning("Nothing is published: the recipe has no `publish` section.")
            elif workspace.preview:
                context.log.warning("Nothing is published: a run with a limit makes only a preview.")
            elif run.must_wait("shards") or (pending and not workspace.dataset.exists()):
                context.log.warning("Nothing is published yet: the rows are still pending.")
            else:
                published = publish(recipe)
                yield dg.MaterializeResult(
                    metadata={
                        "dagster/uri": dg.MetadataValue.url(published.url),
                        "commit": published.commit,
                        "tag": published.tag,
                        "new commit": published.changed,
                    },
                    data_version=dg.DataVersion(published.commit or ""),
                )

    return upload
