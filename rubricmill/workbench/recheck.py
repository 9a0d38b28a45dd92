"""The gates, run again on the files that stand in `dataset/` now."""

from collections.abc import Iterator

import polars as pl

from rubricmill.build.stages import STAGES
from rubricmill.reward.manifest import Manifest, damage, read_manifest
from rubricmill.runner import ledger
from rubricmill.runner.context import Context
from rubricmill.stages.export import gates
from rubricmill.stages.export.gates import Gate
from rubricmill.stages.export.provenance import benchmarks_of
from rubricmill.stages.export.shards import row_summaries


def recheck(context: Context) -> list[Gate]:
    """A gate that the last build failed stays failed, though `dataset/` holds the one before."""
    index = context.store.index("shards")
    refused = [
        Gate(name=name, passed=False, detail=f"The last build failed it. {result['detail']}")
        for name, result in (index.facts.get("gates", {}) if index else {}).items()
        if not result["passed"]
    ]
    found = {gate.name: gate for gate in [*_on_disk(context), *refused]}
    unreadable = f"The dataset cannot be read. {found['shards_load'].detail}"
    return [found.get(name, Gate(name=name, passed=False, detail=unreadable)) for name in gates.GATES]


def gates_on_shards(context: Context, manifest: Manifest, *, with_ledger: bool = False) -> Iterator[Gate]:
    """Those that need nothing but the dataset and the benchmarks; or all of them."""
    dataset = context.workspace.dataset
    yield (loaded := gates.shards_load(dataset, manifest.shards))
    if not loaded.passed:
        return
    rows = row_summaries(dataset, manifest.shards)
    yield gates.splits_disjoint(rows)
    yield gates.junk_scores_low(rows, context.recipe.gates.max_junk_score)
    if names := [each["name"] for each in benchmarks_of(context) if each not in manifest.benchmarks]:
        detail = f"It was not checked against {', '.join(names)} as it is now."
        yield Gate(name="no_leaks", passed=False, detail=detail)
    else:
        yield gates.no_leaks(context, dataset, manifest.shards)
    if with_ledger:
        yield from _on_ledger(context, manifest, rows)
        yield _on_row_count(context, manifest)


def _on_disk(context: Context) -> Iterator[Gate]:
    dataset = context.workspace.dataset
    manifest, wrong = read_manifest(dataset), damage(dataset)
    if manifest is None or wrong:
        yield Gate(name="shards_load", passed=False, detail=f"{wrong}. Materialize `shards`.")
    else:
        yield from gates_on_shards(context, manifest, with_ledger=True)


def _on_ledger(context: Context, manifest: Manifest, rows: pl.DataFrame) -> Iterator[Gate]:
    names, path = ("ledger_balances", "few_model_errors"), context.workspace.ledger
    current = ledger.current_stages(context.store)
    try:
        records = pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError):
        detail = f"{path} is missing or damaged. Materialize `shards`."
        yield from (Gate(name=name, passed=False, detail=detail) for name in names)
        return
    if not current or current[-1].facts.get("version") != manifest.version:
        yield from (
            gates.unchecked(name, "the ledger is of a later build than the dataset") for name in names
        )
    elif not records.filter(pl.col("stage") != "shards", status="kept").is_empty():
        yield from (gates.unchecked(name, "the ledger is of a build that stopped early") for name in names)
    else:
        yield gates.ledger_balances(records, ledger.funnel(context.store)[0].rows_in, rows)
        yield gates.few_model_errors(records, list(STAGES), context.recipe.gates.max_model_errors)


def _on_row_count(context: Context, manifest: Manifest) -> Gate:
    index = context.store.index("shards")
    change = index.facts.get("last_change", {}) if index else {}
    is_known = change.get("version") == manifest.version and change["previous_version"]
    before = manifest.rows() - change["added"] + change["removed"] if is_known else None
    return gates.row_count_holds(manifest.rows(), before, context.recipe.gates.min_rows_ratio)
