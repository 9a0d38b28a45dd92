"""What became of people's edits in a build."""

from collections.abc import Iterator, Mapping

import polars as pl

from rubricmill.core.files import replacing
from rubricmill.core.records import Record
from rubricmill.core.schema import frame_of
from rubricmill.runner import ledger
from rubricmill.runner.context import Context
from rubricmill.runner.stage import Summary
from rubricmill.stages.rubrics.inputs.edits import Edit

LAST_WRITTEN = "written_rubric"
"""The kept decision that holds the hash of a prompt's latest rubric that was no person's."""
REJECTED = "rubric_rejected"
_TROUBLES = {
    "superseded": "were made on a rubric that a build has since changed; the person's word stands",
    "unknown_id": "name an id that no prompt has, and were not applied",
    "not_applied": "were not applied",
}


class EditOutcome(Record):
    id: str
    decision: str
    status: str
    """`applied`, `pending`, or a key of `_TROUBLES`."""
    detail: str | None = None


def report_edits(context: Context, edits: Mapping[str, Edit], summary: Summary) -> None:
    """Write the table `edits`, and warn of each kind that did not simply apply."""
    table = context.workspace.edits
    if not edits:
        table.unlink(missing_ok=True)
        if context.recipe.rubrics.edits:
            summary.warnings.append(f"{context.recipe.rubrics.edits} changes, approves and rejects nothing.")
        return
    outcomes = frame_of(EditOutcome, list(_outcomes(context, edits)))
    with replacing(table) as temporary:
        outcomes.write_parquet(temporary)
    summary.facts["edits"] = dict(outcomes["status"].value_counts().sort("status").iter_rows())
    for status, trouble in _TROUBLES.items():
        if ids := outcomes.filter(status=status)["id"].to_list():
            summary.warnings.append(
                f"{len(ids):,} of {len(edits):,} edits {trouble} ({', '.join(ids[:3])}). "
                "The table `edits` lists them."
            )


def _outcomes(context: Context, edits: Mapping[str, Edit]) -> Iterator[EditOutcome]:
    edited = pl.col("id").is_in(list(edits))
    stages = [index.stage for index in ledger.current_stages(context.store)]
    entries = ledger.assemble(context.store, without=stages[stages.index("rubrics") + 1 :]).filter(edited)
    # Exact copies share an id, and the survivor speaks for them.
    last = entries.sort(pl.col("reason").ne_missing("duplicate")).collect().iter_rows(named=True)
    by_id = {entry["id"]: entry for entry in last}
    results = context.table("rubric_results").scan().filter(edited).select("id", "evidence_level")
    levels = dict(results.collect().iter_rows())
    for edit in edits.values():
        entry, detail = by_id.get(edit.id), None
        if entry is None:
            status = "unknown_id"
        elif levels.get(edit.id) == f"person_{edit.decision}" or entry["reason"] == REJECTED:
            written = context.decisions.get(LAST_WRITTEN, edit.id)
            status = "superseded" if edit.exported and written not in (None, edit.exported) else "applied"
        elif entry["status"] == "pending" or edit.id in levels:
            status = "pending"
        elif entry["status"] == "dropped":
            status, detail = "not_applied", f"{entry['stage']} dropped the prompt as {entry['reason']}"
        else:
            status, detail = "not_applied", "the prompt gets no rubric; see its source's `verifiable`"
        yield EditOutcome(id=edit.id, decision=edit.decision, status=status, detail=detail)
