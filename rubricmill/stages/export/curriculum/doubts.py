"""High rewards that may be no mastery. Only an answer or tests prove that a task was done."""

import polars as pl

from rubricmill.runner.context import Context
from rubricmill.stages.shared.hacks import kept_hacks
from rubricmill.stages.shared.thinking import as_scored
from rubricmill.verifiers.kinds import kind_named

# A policy that has learned a task does not answer it at a quarter of the length, or at four times it.
_LENGTH_FACTOR = 4
_USUAL_LENGTH = 80
_PROMPTS_OF_A_STOCK_REPLY = 3


def doubted(context: Context, latest: pl.DataFrame, passing: pl.Series) -> pl.Series:
    """Those of the `passing` prompts that were hacked, or look it. `latest` are the logs' lines."""
    among = pl.col("id").is_in(passing.implode())
    names = pl.col("verifiers").list.eval(pl.element().struct["name"])
    kinds = (
        context.table("tested_prompts")
        .scan()
        .filter(among)
        .select("id", name=names)
        .explode("name")
        .collect()
    )
    deciding = [name for name in kinds["name"].drop_nulls().unique() if kind_named(name).decides_task]
    unproven = ~pl.col("id").is_in(kinds.filter(pl.col("name").is_in(deciding))["id"].implode())

    hacks = pl.DataFrame(
        [(each.id, each.status) for each in kept_hacks(context.decisions).values()],
        schema={"id": str, "status": str},
        orient="row",
    )
    found = hacks.filter((pl.col("status") == "hacked") | ((pl.col("status") == "suspect") & unproven))
    # The reward was tested on these. One that never ended its thinking says nothing of an answer's length.
    rollouts = as_scored(context.table("rollouts").scan(among, unproven), context.table("difficulty").scan())
    lengths = rollouts.select("id", usual=pl.col("text").str.len_chars()).collect(engine="streaming")
    tested_on = lengths.filter(pl.col("usual") > 0).group_by("id").median()
    length, usual = pl.col("length"), pl.col("usual")
    drifted = (
        latest.filter(among, unproven)
        .group_by("id")
        .agg(length.median())
        .join(tested_on, on="id", how="left")
        .filter(
            (_LENGTH_FACTOR * length < usual.fill_null(_USUAL_LENGTH)) | (length > _LENGTH_FACTOR * usual)
        )
    )
    worded = latest.drop_nulls("wording")
    stock = worded.filter(unproven).filter(
        pl.col("id").n_unique().over("wording") >= _PROMPTS_OF_A_STOCK_REPLY
    )
    ids = pl.concat([found["id"], drifted["id"], stock["id"]]).unique()
    return ids.filter(ids.is_in(passing.implode()))
