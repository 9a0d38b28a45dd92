"""What follows the dataset: the report, and the commit on the Hub."""

from collections.abc import Iterator

import dagster as dg

from assets.graph import Graph
from assets.metadata import spending_metadata
from assets.run import run_of
from rubricmill.build import Run
from rubricmill.build.stages import STAGES
from rubricmill.core.version import __version__

Results = Iterator[dg.MaterializeResult[None]]


def report(graph: Graph) -> dg.AssetsDefinition:
    names = graph.names

    @dg.asset(
        key=names.key("report"),
        deps=graph.deps(["shards"], "shards"),
        description=graph.described("`report.html`: one page that says what happened and why."),
        metadata=graph.links(open="/report"),
        group_name=names.of("dataset"),
        kinds={"duckdb", "plotly"},
        code_version=graph.code_version("shards", __version__),
        required_resource_keys={names.resource},
        output_required=False,
    )
    def write(context: dg.AssetExecutionContext) -> Results:
        from rubricmill.workbench.report import write_report

        def results(run: Run) -> Results:
            run.require_current(STAGES, "report")
            page = dg.MetadataValue.path(write_report(run.context))
            yield run_of(context, names).result("report", {"path": page, **spending_metadata(run.context)})

        yield from run_of(context, names).step(context, "report", results)

    return write


def hub_dataset(graph: Graph) -> dg.AssetsDefinition:
    names, settings = graph.names, graph.build.recipe.publish
    spec = dg.AssetSpec(
        names.key("hub_dataset"),
        deps=[names.key("shards")],
        description="With a `publish` section in the recipe, this is a commit on the Hugging Face Hub.",
        group_name=names.of("dataset"),
        kinds={"huggingface"},
    )
    if settings is None:
        # As an asset that can be materialized, it would be unsynced for ever.
        return dg.AssetsDefinition(specs=[spec])
    spec = spec.replace_attributes(
        deps=graph.deps(["shards"], "shards"),
        description="A tagged commit on the Hugging Face Hub that holds the last dataset to pass its gates.",
        code_version=graph.code_version("shards", settings.model_dump(mode="json")),
        skippable=True,
    )

    @dg.multi_asset(name=names.of("hub_dataset"), specs=[spec], required_resource_keys={names.resource})
    def upload(context: dg.AssetExecutionContext) -> Results:
        from rubricmill.workbench.publish import publish

        def results(run: Run) -> Results:
            standing = run.standing()
            if run.must_wait("shards") or (standing.pending() and not run.context.workspace.dataset.exists()):
                context.log.warning("Nothing is published yet: the rows are still pending.")
                return
            run.require_current(STAGES, "hub_dataset")
            published = publish(run.context.recipe)
            metadata = {
                "dagster/uri": dg.MetadataValue.url(published.url),
                "commit": published.commit,
                "tag": published.tag,
                "new commit": published.changed,
            }
            yield run_of(context, names).result("hub_dataset", metadata, published.commit or "")

        yield from run_of(context, names).step(context, "hub_dataset", results)

    return upload
