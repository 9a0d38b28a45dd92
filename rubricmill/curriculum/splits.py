"""Train or validation: by a hash of the family, and for good once a family has shipped."""

import polars as pl

from rubricmill.hashing import unit_interval
from rubricmill.runner.context import Context

_SCHEMA = {"family": pl.String, "split": pl.String}


def with_splits(
    context: Context, prompts: pl.DataFrame, candidate: pl.Expr
) -> tuple[pl.DataFrame, list[str]]:
    """Adds `split`. Of the `candidate` prompts neither side is left empty, if they have two families."""
    seed, share = context.recipe.seed, context.recipe.export.validation
    families = prompts.group_by("family").agg(candidates=candidate.sum(), rescued=pl.col("rescued").any())
    draws = pl.Series(
        [unit_interval("split", seed, family) for family in families["family"]], dtype=pl.Float64
    )
    by_hash = pl.when(pl.col("draw") < share).then(pl.lit("validation")).otherwise(pl.lit("train"))
    families = (
        families.with_columns(draw=draws)
        .join(_shipped(context).rename({"split": "shipped"}), on="family", how="left")
        .with_columns(split=pl.coalesce("shipped", by_hash))
    )
    warnings = []
    # One family may differ from its hash because it filled an empty side.
    if (unmoved := families.filter(pl.col("split") != by_hash).height) > 2:
        warnings.append(
            f"{unmoved:,} families stay on the side where they shipped before, though "
            "`export.validation` and `seed` would now put them on the other. "
            "Delete decisions/splits.parquet to split afresh."
        )
    if moved := _filling_an_empty_side(families.filter(pl.col("candidates") > 0)):
        family, split, shipped = moved
        side = pl.when(family=family).then(pl.lit(split)).otherwise("split")
        families = families.with_columns(split=side)
        if shipped:
            warnings.append(
                f"The {split} split would be empty, so the family {family} moves there from {shipped}. "
                "Its scores do not compare with those of runs on earlier builds."
            )
    return prompts.join(families.select(*_SCHEMA), on="family", maintain_order="left"), warnings


def keep_splits(context: Context, chosen: pl.DataFrame) -> None:
    now = chosen.select(*_SCHEMA).unique("family")
    earlier = _shipped(context).join(now, on="family", how="anti")
    context.decisions.keep_frame("splits", pl.concat([earlier, now]).sort("family"))


def _shipped(context: Context) -> pl.DataFrame:
    kept = context.decisions.frame("splits")
    return pl.DataFrame(schema=_SCHEMA) if kept is None else kept.select(*_SCHEMA)


def _filling_an_empty_side(families: pl.DataFrame) -> tuple[str, str, str | None] | None:
    """The family to move, where to, and where it shipped before."""
    sides = set(families["split"].unique())
    if "train" in sides and ("validation" in sides or families.height == 1):
        return None
    if families.is_empty():
        return None
    unshipped_first = pl.col("shipped").is_not_null()
    if "train" in sides:
        first = families.sort(unshipped_first, "rescued", "candidates", "draw").row(0, named=True)
        return first["family"], "validation", first["shipped"]
    first = families.sort(unshipped_first, -pl.col("candidates").cast(pl.Int64), "draw").row(0, named=True)
    return first["family"], "train", first["shipped"]
