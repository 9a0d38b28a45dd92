"""The order of the rows."""

import polars as pl

from rubricmill.core.hashing import unit_interval
from rubricmill.recipe.difficulty import Curriculum


def shuffle_keys(ids: pl.Series, seed: int) -> pl.Series:
    """A row's key is its own, so appended rows leave the others in their order."""
    return pl.Series("shuffle", [unit_interval("order", seed, each) for each in ids], dtype=pl.Float64)


def in_order(rows: pl.DataFrame, settings: Curriculum) -> pl.DataFrame:
    """The training rows, then the validation rows, each with its `stage` and its `position` in its split."""
    # A prompt that was not measured stands in the middle.
    rows = rows.with_columns(pl.col("ease").fill_null(0.5), stage=pl.lit(None, pl.Int64))
    train, validation = (rows.filter(split=split).sort("shuffle") for split in ("train", "validation"))
    if settings.order != "shuffled":
        train = train.sort(-pl.col("ease"), "shuffle")
    if settings.order == "stages":
        stage = pl.int_range(pl.len()) * min(settings.stages, train.height) // train.height + 1
        train = train.with_columns(stage=stage).sort("stage", "shuffle")
    return pl.concat(
        side.select("id", "variant", "family", "split", "stage", position=pl.int_range(pl.len()))
        for side in (train, validation)
    )
