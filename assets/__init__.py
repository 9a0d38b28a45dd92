"""The Dagster assets. Each calls the library and reports what it did."""

from assets.curate import difficulty, routed_prompts
from assets.decontaminate import benchmark_index, clean_prompts
from assets.deliver import hub_dataset, report, shards
from assets.ingest import raw_prompts, unique_prompts
from assets.rubric import draft_rubrics, responses, rubrics

ASSETS = (
    raw_prompts,
    unique_prompts,
    benchmark_index,
    clean_prompts,
    routed_prompts,
    responses,
    draft_rubrics,
    rubrics,
    difficulty,
    shards,
    report,
    hub_dataset,
)
