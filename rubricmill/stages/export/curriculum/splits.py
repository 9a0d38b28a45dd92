"""Train or validation: by a hash of the family, and for good once a family has shipped."""

import polars as pl

from rubricmill.core.errors import RunError
from rubricmill.core.hashing import unit_interval
from rubricmill.runner import ledger
from rubricmill.runner.context import Context

_SCHEMA = {"family": pl.String, "split": pl.String}


class EmptySplit(RunError):
    """A split has no row to ship. While rows are pending, that is no failure."""

    def __init__(self, split: str, message: str) -> None:
        super().__init__(message)
        self.split = split


def with_splits(context: Context, prompts: pl.DataFrame, eligible: pl.Expr) -> tuple[pl.DataFrame, list[str]]:
    """Adds `split`. Of the `eligible` prompts neither side is left empty, if they have two families."""
    seed, share = context.recipe.seed, context.recipe.export.validation
    families = prompts.group_by("family").agg(eligible=eligible.sum(), rescued=pl.col("rescued").any())
    hashes = pl.Series([unit_interval("split", seed, each) for each in families["family"]], dtype=pl.Float64)
    by_hash = pl.when(pl.col("hash") < share).then(pl.lit("validation")).otherwise(pl.lit("train"))
    families = (
        families.with_columns(hash=hashes)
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
    movable = families.filter(pl.col("eligible") > 0)
    if split := _empty_split(movable):
        # Validation takes a small family, and training the largest.
        size = pl.col("eligible").cast(pl.Int64)
        first = ["rescued", size] if split == "validation" else [-size]
        ranked = movable.sort(pl.col("shipped").is_not_null(), *first, "hash")
        family, shipped = ranked.select("family", "shipped").row(0)
        families = families.with_columns(split=pl.when(family=family).then(pl.lit(split)).otherwise("split"))
        if shipped:
            _require_finished(context, split)
            warnings.append(
                f"The {split} split would be empty, so the family {family} moves there from {shipped}. "
                "Its scores do not compare with those of runs on earlier builds."
            )
    return prompts.join(families.select(*_SCHEMA), on="family", maintain_order="left"), warnings


def keep_splits(context: Context, rows: pl.DataFrame) -> None:
    """Only for a dataset that ships: one that is refused, or waits, binds no family to a side."""
    sides = pl.concat([rows.select(*_SCHEMA), _shipped(context)]).unique("family", keep="first")
    context.decisions.keep_frame("splits", sides.sort("family"))


def _shipped(context: Context) -> pl.DataFrame:
    kept = context.decisions.frame("splits")
    return pl.DataFrame(schema=_SCHEMA) if kept is None else kept.select(*_SCHEMA)


def _empty_split(families: pl.DataFrame) -> str | None:
    """The split that needs one of these families. A single family is all for training."""
    wanted = ["train", "validation"][: families.height]
    return next((split for split in wanted if split not in families["split"]), None)


def _require_finished(context: Context, split: str) -> None:
    """No family that has shipped crosses to a side that a later build may fill by itself."""
    records = ledger.assemble(context.store, without=["shards"])
    failed = (
        records.filter(reason="model_error")
        .join(context.table("unique_prompts").scan().select("id", "family"), on="id")
        .join(_shipped(context).lazy().filter(split=split), on="family", how="semi")
    )
    if any(rows.head(1).collect().height for rows in (records.filter(status="pending"), failed)):
        raise EmptySplit(
            split,
            f"No {split} row is finished, so dataset/ stays as it was. The ledger has each failed call. "
            "Build again to retry those prompts, or take them out of the sources.",
        )
