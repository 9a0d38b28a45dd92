"""Train or validation: by a hash of the family, and for good once a family has shipped."""

import polars as pl

from rubricmill.core.errors import RunError
from rubricmill.core.hashing import unit_interval
from rubricmill.runner import ledger
from rubricmill.runner.context import Context

_SCHEMA = {"family": pl.String, "split": pl.String}


class SideUnfinished(RunError):
    """A side of the split is empty only because its prompts are not finished."""

    def __init__(self, split: str) -> None:
        super().__init__(
            f"No {split} row is finished, so dataset/ stays as it was. The ledger has each failed call. "
            "Build again to retry those prompts, or take them out of the sources."
        )
        self.split = split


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
            _require_finished(context, split)
            warnings.append(
                f"The {split} split would be empty, so the family {family} moves there from {shipped}. "
                "Its scores do not compare with those of runs on earlier builds."
            )
    return prompts.join(families.select(*_SCHEMA), on="family", maintain_order="left"), warnings


def sides_of(chosen: pl.DataFrame) -> pl.DataFrame:
    return chosen.select(*_SCHEMA).unique("family")


def keep_splits(context: Context, now: pl.DataFrame) -> None:
    """For the sides of a dataset that ships. One that is refused, or waits, settles nothing."""
    earlier = _shipped(context).join(now, on="family", how="anti")
    context.decisions.keep_frame("splits", pl.concat([earlier, now]).sort("family"))


def _shipped(context: Context) -> pl.DataFrame:
    kept = context.decisions.frame("splits")
    return pl.DataFrame(schema=_SCHEMA) if kept is None else kept.select(*_SCHEMA)


def _require_finished(context: Context, split: str) -> None:
    """No family that has shipped crosses to a side that a later build may fill by itself."""
    records = ledger.assemble(context.store, among=ledger.PROMPT_STAGES[:-1])
    failed = (
        records.filter(reason="model_error")
        .join(context.table("unique_prompts").scan().select("id", "family"), on="id")
        .join(_shipped(context).lazy().filter(split=split), on="family", how="semi")
    )
    if any(rows.head(1).collect().height for rows in (records.filter(status="pending"), failed)):
        raise SideUnfinished(split)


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
