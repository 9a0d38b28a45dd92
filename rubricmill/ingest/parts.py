"""Drafts gathered into parts, column by column, since a model for each row would cost more than all else."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
import polars as pl
import pyarrow as pa

from rubricmill.records import Prompt
from rubricmill.runner.stage import LedgerRow, Part
from rubricmill.runner.tables import BYTES_A_PART, ROWS_A_PART
from rubricmill.schema import arrow_schema, frame_of_dicts
from rubricmill.sources import Skipped
from rubricmill.sources.shapes.layout import Draft


def parts_of(drafts: Iterable[Draft | Skipped], source: str, file: str, domain: str | None) -> Iterator[Part]:
    columns = _Columns()
    for draft in drafts:
        if type(draft) is dict:
            columns.add(draft)
        else:
            columns.skipped.append(cast(Skipped, draft))
        if columns.rows + len(columns.skipped) >= ROWS_A_PART or columns.characters >= BYTES_A_PART // 2:
            yield columns.part(source, file, domain)
            columns = _Columns()
    if columns.rows or columns.skipped:
        yield columns.part(source, file, domain)


def _characters(value: Any) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict | list):
        return sum(map(_characters, value.values() if isinstance(value, dict) else value))
    return 0


class _Columns:
    def __init__(self) -> None:
        self.rows = 0
        self.characters = 0
        self.skipped: list[Skipped] = []
        self._ids: list[str] = []
        self._source_rows: list[int] = []
        self._turns: list[str] = []
        self._turn_ends = [0]
        self._sparse: defaultdict[str, dict[int, Any]] = defaultdict(dict)

    def add(self, draft: Draft) -> None:
        self._ids.append(draft.pop("id"))
        self._source_rows.append(draft.pop("source_row"))
        for turn in draft.pop("messages"):
            self._turns += turn
            self.characters += len(turn[1])
        self._turn_ends.append(len(self._turns))
        for name, value in draft.items():
            self._sparse[name][self.rows] = value
            self.characters += len(value) if type(value) is str else _characters(value)
        self.rows += 1

    def part(self, source: str, file: str, domain: str | None) -> Part:
        schema = arrow_schema(Prompt)
        text = pa.large_string()
        turns = pa.StructArray.from_arrays(
            [pa.array(self._turns[0::2], text), pa.array(self._turns[1::2], text)], ["role", "content"]
        )
        known = {
            "id": pa.array(self._ids, text),
            "source": pa.repeat(pa.scalar(source, text), self.rows),
            "file": pa.repeat(pa.scalar(file, text), self.rows),
            "source_row": pa.array(self._source_rows, pa.int64()),
            "messages": pa.LargeListArray.from_arrays(np.array(self._turn_ends) // 2, turns),
        }
        arrays = [
            known[field.name]
            if field.name in known
            else self._column(field, domain if field.name == "domain" else None)
            for field in schema
        ]
        prompts = cast(pl.DataFrame, pl.from_arrow(pa.Table.from_arrays(arrays, schema=schema)))
        place = {"source": source, "file": file, "status": "dropped"}
        return Part(
            {"raw_prompts": prompts}, frame_of_dicts(LedgerRow, [place | vars(row) for row in self.skipped])
        )

    def _column(self, field: pa.Field, default: Any) -> pa.Array:
        default = [] if pa.types.is_large_list(field.type) else default
        if values := self._sparse.get(field.name):
            return pa.array([values.get(row, default) for row in range(self.rows)], field.type)
        if default is None:
            return pa.nulls(self.rows, field.type)
        return pa.repeat(pa.scalar(default, field.type), self.rows)
