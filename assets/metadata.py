"""What an asset shows of its result. Users' text goes in tables and JSON, never in Markdown."""

from typing import Any

import dagster as dg
import polars as pl

from rubricmill.core.records import Record
from rubricmill.core.schema import frame_of
from rubricmill.runner.context import Context
from rubricmill.runner.ledger import funnel
from rubricmill.runner.tables import StageIndex, left_table

PREVIEW_ROWS = 8
PREVIEW_CHARACTERS = 240

last_turn = pl.col("messages").list.last().struct.field("content").alias("prompt")


def column_schema(record: type[Record]) -> dg.TableSchema:
    fields, kinds = record.model_fields, frame_of(record).schema
    return dg.TableSchema(
        [dg.TableColumn(name, _type_name(kinds[name]), fields[name].description) for name in fields]
    )


def _type_name(kind: Any) -> str:
    if isinstance(kind, pl.List):
        return f"list of {_type_name(kind.inner)}"
    if isinstance(kind, pl.Struct):
        return "{" + ", ".join(field.name for field in kind.fields) + "}"
    return str(kind).lower()


def table_value(frame: pl.DataFrame) -> dg.TableMetadataValue:
    shown = frame.with_columns(pl.col(pl.String).str.slice(0, PREVIEW_CHARACTERS))
    return dg.MetadataValue.table(
        [dg.TableRecord(row) for row in shown.iter_rows(named=True)],
        dg.TableSchema([dg.TableColumn(name, _type_name(kind)) for name, kind in frame.schema.items()]),
    )


def stage_metadata(context: Context, index: StageIndex, preview: pl.LazyFrame) -> dict[str, Any]:
    table = context.table(index.stage)
    metadata: dict[str, Any] = {"dagster/row_count": table.rows}
    for step in funnel(context.store):
        if step.stage == index.stage:
            metadata |= {"rows_in": step.rows_in, "rows_out": step.rows_out}
            metadata |= {"dropped": sum(step.dropped.values()), "pending": sum(step.pending.values())}
    metadata |= {f"dropped: {reason}": count for reason, count in index.dropped.items()}
    metadata |= {f"pending: {reason}": count for reason, count in index.pending.items()}
    if index.warnings:
        metadata["warnings"] = table_value(pl.DataFrame({"warning": index.warnings}))
    metadata["preview"] = table_value(preview.head(PREVIEW_ROWS).collect())
    if index.dropped:
        left = context.table(left_table(index.stage)).scan().filter(status="dropped")
        examples = (
            left.group_by("reason", maintain_order=True)
            .head(3)
            .select("reason", "file", "source_row", "detail")
        )
        metadata["dropped rows"] = table_value(examples.collect())
    metadata |= usage_metadata(context, index.stage)
    for name, fact in index.facts.items():
        if fact is not None:
            metadata[name] = dg.MetadataValue.json(fact) if isinstance(fact, dict | list) else fact
    return metadata | {"path": dg.MetadataValue.path(table.folder)}


def usage_metadata(context: Context, stage: str | None = None) -> dict[str, Any]:
    """This build's spending, in one stage or in all."""
    rows = [usage for usage in context.models.usage() if stage in (None, usage.stage)]
    metadata: dict[str, Any] = {
        "calls": sum(usage.calls for usage in rows),
        "tokens": sum(usage.prompt_tokens + usage.reply_tokens for usage in rows),
    }
    if rows:
        metadata["usage"] = table_value(pl.DataFrame(rows))
    if rows and all(usage.dollars is not None for usage in rows):
        metadata["dollars"] = sum(usage.dollars or 0.0 for usage in rows)
    return metadata
