"""Drafts gathered into parts. They go straight to Arrow: a model for each would cost more than all else."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, cast

import polars as pl
import pyarrow as pa

from rubricmill.core.records import Prompt
from rubricmill.core.schema import arrow_schema, frame_of_dicts
from rubricmill.runner.stage import LedgerRow, Part
from rubricmill.runner.tables import BYTES_A_PART, ROWS_A_PART
from rubricmill.stages.shared.sources import Skipped
from rubricmill.stages.shared.sources.shapes.layout import Draft

# Few enough that their objects die young, before the garbage collector walks them.
_DRAFTS_A_STEP = 100


def parts_of(drafts: Iterator[Draft | Skipped], source: str, file: str, domain: str | None) -> Iterator[Part]:
    schema = arrow_schema(Prompt)
    row_type = pa.struct(schema)
    defaults: Draft = {field.name: [] for field in schema if pa.types.is_large_list(field.type)}
    defaults |= {"source": source, "file": file, "domain": domain}
    dropped = {"source": source, "file": file, "status": "dropped"}
    while True:
        batches: list[pa.RecordBatch] = []
        left: list[dict[str, Any]] = []
        size = 0
        of_part = islice(drafts, ROWS_A_PART)
        # The batches and their joined copy are both in memory while a part is made.
        while size < BYTES_A_PART // 2 and (step := list(islice(of_part, _DRAFTS_A_STEP))):
            rows = pa.array([defaults | draft for draft in step if isinstance(draft, dict)], row_type)
            batches.append(pa.RecordBatch.from_struct_array(rows))
            left += [dropped | vars(draft) for draft in step if isinstance(draft, Skipped)]
            size += rows.nbytes
        if not batches:
            return
        prompts = cast(pl.DataFrame, pl.from_arrow(pa.Table.from_batches(batches).combine_chunks()))
        yield Part({"raw_prompts": prompts}, frame_of_dicts(LedgerRow, left))
