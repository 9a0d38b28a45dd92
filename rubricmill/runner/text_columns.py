"""Where a table has marks for long texts: in its column `text`, and in the `text` of its `responses`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import polars as pl

from rubricmill.core.long_texts import MARK, LongTexts

_NO_MARKS = pl.LazyFrame(schema={"text": pl.String})


def with_texts(row: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """The row with each such text changed."""
    if row.get("text"):
        row = row | {"text": change(row["text"])}
    if isinstance(row.get("responses"), list):
        row = row | {"responses": [with_texts(each, change) for each in row["responses"]]}
    return row


def texts_of(row: dict[str, Any]) -> list[str]:
    responses = row["responses"] if isinstance(row.get("responses"), list) else []
    return [each["text"] for each in (row, *responses) if each.get("text")]


def columns_in(schema: pl.Schema) -> list[str]:
    kinds = {"text": pl.String, "responses": pl.List}
    return [name for name, kind in kinds.items() if isinstance(schema.get(name), kind)]


def marks_in(frames: Iterable[pl.LazyFrame]) -> pl.DataFrame:
    """The `name` and `size` of each mark's file, and the `length` in bytes that it stands for."""
    texts = {"text": pl.col("text"), "responses": pl.col("responses").explode().struct["text"]}
    found = [rows.select(texts[name]) for rows in frames for name in columns_in(rows.collect_schema())]
    marks = pl.concat([_NO_MARKS, *found]).select(pl.col("text").str.extract_all(MARK.pattern).explode())
    groups = pl.col("text").str.extract_groups(MARK.pattern)
    size, start, end = (groups.struct[place].cast(pl.Int64) for place in (1, 2, 3))
    length = pl.coalesce(end - start, size)
    return marks.drop_nulls().select(name=groups.struct[0], size=size, length=length).collect()


def restored(rows: pl.LazyFrame, texts: LongTexts) -> pl.LazyFrame:
    """A query reads the texts only of the rows and columns that it keeps."""
    schema = rows.collect_schema()
    return rows.with_columns(
        pl.col(name).map_batches(partial(_restored, name, texts), schema[name], is_elementwise=True)
        for name in columns_in(schema)
    )


def _restored(name: str, texts: LongTexts, column: pl.Series) -> pl.Series:
    values = [with_texts({name: value}, texts.restored)[name] for value in column.to_list()]
    return pl.Series(name, values, column.dtype)
