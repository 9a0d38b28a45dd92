"""From the user's files to one row for each distinct prompt."""

import polars as pl

from assets.metadata import last_turn
from assets.stage_asset import stage_asset


@stage_asset("prompts", {"polars"})
def raw_prompts(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is a conversation as a source had it, with any answer, responses, preferences or rubric."""
    return rows.select("source", "source_row", last_turn, "answer", responses=pl.col("responses").list.len())


@stage_asset("prompts", {"polars"})
def unique_prompts(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is a prompt that is no copy of another, with the id of its family of near twins.

    It inherits the responses and preferences of its copies.
    """
    return rows.select("id", last_turn, "family", preferences=pl.col("preferences").list.len())
