"""Rubrics: written from the contrast between responses, then tested on others."""

import polars as pl

from assets.stage_asset import stage_asset


@stage_asset("rewards", {"openai"})
def responses(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is a response to a prompt: given with it, its reference, the teacher's, or a policy rollout."""
    return rows.select("id", "origin", "sample", "text", "cut_off")


@stage_asset("rewards", {"openai"})
def draft_rubrics(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is an untested criterion, written from the contrast between better and worse responses."""
    return rows.select("id", "kind", "tier", "text")


@stage_asset("rewards", {"openai"})
def rubrics(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One row is a criterion that passed its tests, with its weight and its evidence."""
    return rows.select("id", "kind", "text", "weight", "evidence")
