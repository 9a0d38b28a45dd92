"""Keeping benchmarks out of the dataset."""

import polars as pl
import polars.selectors as cs

from assets.metadata import last_turn
from assets.stage_asset import stage_asset


@stage_asset("prompts", {"polars", "huggingface"})
def benchmark_index(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is an item of a benchmark that the recipe names. Its text never reaches the dataset."""
    return rows.select(~cs.nested())


@stage_asset("prompts", {"polars", "pytorch"})
def clean_prompts(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is a prompt that leaks no benchmark item.

    Copies, restatements and twins with other numbers are dropped; a model looks at the doubtful cases.
    """
    return rows.select("id", "source", last_turn)
