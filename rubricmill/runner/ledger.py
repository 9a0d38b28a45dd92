"""The ledger: one row for each input record, put together from what each stage left behind."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from rubricmill.runner.stage import LedgerRow
from rubricmill.runner.tables import StageIndex, TableStore, left_table

RECORD = ["source", "file", "source_row"]
PROMPT_STAGES = (
    "raw_prompts",
    "unique_prompts",
    "clean_prompts",
    "routed_prompts",
    "responses",
    "draft_rubrics",
    "rubrics",
    "difficulty",
    "shards",
)


def current_stages(store: TableStore, among: Collection[str] = PROMPT_STAGES) -> list[StageIndex]:
    """The results that follow from the present input, up to the first that is missing or older."""
    versions = {index.stage: index.version for index in store.indexes()}
    current = []
    for name in PROMPT_STAGES:
        index = store.index(name) if name in among else None
        if index is None or any(versions.get(stage) != version for stage, version in index.inputs.items()):
            break
        current.append(index)
    return current


def assemble(
    store: TableStore, extra_left: pl.DataFrame | None = None, among: Collection[str] = PROMPT_STAGES
) -> pl.LazyFrame:
    """`extra_left` is what the `shards` stage is about to leave, in place of what it left before."""
    first, *later = current_stages(store, [name for name in among if extra_left is None or name != "shards"])
    columns = list(LedgerRow.model_fields)
    unread = store.table_of(first, left_table(first.stage)).scan()
    left = [unread.clear(), *(store.table_of(index, left_table(index.stage)).scan() for index in later)]
    last = (later or [first])[-1].stage
    if extra_left is not None:
        left.append(extra_left.lazy().with_columns(stage=pl.lit("shards")).select(columns))
        last = "shards"
    read = (
        store.table_of(first, first.stage)
        .scan()
        .select(*RECORD, "id")
        .join(pl.concat(left).drop("id").unique(RECORD, keep="last"), on=RECORD, how="left")
        .with_columns(pl.col("status").fill_null("kept"), pl.col("stage").fill_null(last))
    )
    return pl.concat([read.select(columns), unread]).sort(RECORD)


def left_unfinished(accounts: pl.LazyFrame) -> pl.LazyFrame:
    """After a run that failed on its way, a row that still stands has not been kept."""
    stands = pl.col("status") == "kept"
    return accounts.with_columns(
        status=pl.when(stands).then(pl.lit("pending")).otherwise("status"),
        reason=pl.when(stands).then(pl.lit("unfinished")).otherwise("reason"),
    )


@dataclass(frozen=True)
class FunnelStep:
    stage: str
    rows_in: int
    dropped: dict[str, int]
    pending: dict[str, int]
    restored: dict[str, int]

    @property
    def rows_out(self) -> int:
        return (
            self.rows_in
            - sum(self.dropped.values())
            - sum(self.pending.values())
            + sum(self.restored.values())
        )


def funnel(store: TableStore, among: Collection[str] = PROMPT_STAGES) -> list[FunnelStep]:
    """How many records reach each stage, and why the others go no further."""
    steps: list[FunnelStep] = []
    for index in current_stages(store, among):
        records = sum(store.table_of(index, name).rows for name in (index.stage, left_table(index.stage)))
        rows_in = steps[-1].rows_out if steps else records
        steps.append(FunnelStep(index.stage, rows_in, index.dropped, index.pending, index.restored))
    return steps
