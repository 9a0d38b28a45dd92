"""The order of the rows."""

import polars as pl

from rubricmill.core.hashing import unit_interval
from rubricmill.recipe.difficulty import Curriculum

# A prompt that was not measured stands in the middle.
_EASE = pl.col("ease").fill_null(0.5)


def draws(ids: pl.Series, seed: int) -> pl.Series:
    """The shuffle. A row's draw is its own, so appended rows leave the others in their order."""
    return pl.Series("draw", [unit_interval("order", seed, each) for each in ids], dtype=pl.Float64)


def in_order(rows: pl.DataFrame, settings: Curriculum) -> pl.DataFrame:
    train, validation = rows.filter(split="train"), rows.filter(split="validation")
    train = train.sort("draw") if settings.order == "shuffled" else train.sort(-_EASE, "draw")
    train = train.with_columns(stage=pl.lit(0, pl.Int64))
    if settings.order == "stages":
        stages = min(settings.stages, train.height)
        train = train.with_columns(stage=pl.int_range(pl.len()) * stages // train.height + 1).sort(
            "stage", "draw"
        )
    validation = validation.sort("draw").with_columns(stage=pl.lit(0, pl.Int64))
    return pl.concat(
        side.select("id", "variant", "split", "stage", position=pl.int_range(pl.len()))
        for side in (train, validation)
    )
