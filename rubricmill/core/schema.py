"""Records as columns: one explicit schema for each record type, and the ways in and out of a frame."""

import types
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

import polars as pl
import pyarrow as pa

from rubricmill.core.records import Record

R = TypeVar("R", bound=Record)

_SCALARS = {str: pa.large_string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def _arrow_type(annotation: Any) -> pa.DataType:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, types.UnionType):
        (present,) = (argument for argument in arguments if argument is not type(None))
        return _arrow_type(present)
    if origin is Literal:
        return _SCALARS[type(arguments[0])]
    if origin is list:
        return pa.large_list(_arrow_type(arguments[0]))
    if issubclass(annotation, Record):
        return pa.struct(arrow_schema(annotation))
    return _SCALARS[annotation]


@cache
def arrow_schema(record: type[Record]) -> pa.Schema:
    return pa.schema([(name, _arrow_type(field.annotation)) for name, field in record.model_fields.items()])


def frame_of_dicts(record: type[Record], rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
    """A frame with the record's schema. A key that a row lacks is null, whatever the field's default."""
    return cast(pl.DataFrame, pl.from_arrow(pa.Table.from_pylist(rows, schema=arrow_schema(record))))


def frame_of(record: type[R], rows: Iterable[R] = ()) -> pl.DataFrame:
    return frame_of_dicts(record, [row.model_dump() for row in rows])


def records_of(record: type[R], frame: pl.DataFrame) -> Iterator[R]:
    for row in frame.iter_rows(named=True):
        yield record.model_validate(row)
