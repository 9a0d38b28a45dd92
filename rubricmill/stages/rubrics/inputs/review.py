"""Rubrics out to people, and what became of their edits."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing
from rubricmill.core.records import Criterion, Record
from rubricmill.core.schema import frame_of
from rubricmill.runner import ledger
from rubricmill.runner.context import Context
from rubricmill.runner.stage import Summary
from rubricmill.runner.tables import Span
from rubricmill.stages.rubrics.inputs.edits import COLUMNS, Cells, Edit, read_edits, rows_of
from rubricmill.stages.rubrics.inputs.spreadsheet import write_spreadsheet

LAST_WRITTEN = "written_rubric"
"""The kept decision that holds the hash of a prompt's latest rubric that was no person's."""
REJECTED = "rubric_rejected"
_PROMPT_CHARACTERS = 4_000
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


def write_sheet(context: Context, path: Path) -> int:
    """Write every rubric, with the edits that the recipe already names, and return their number."""
    if context.store.index("rubrics") is None:
        raise InputError("No rubrics have been built. Run `rubricmill build` first.")
    if path.exists():
        raise InputError(f"{path} exists, and may hold someone's edits. Name a new file.")
    named = context.recipe.rubrics.edits
    edits = read_edits(context.recipe.path(named)) if named else {}
    built = context.table("rubric_results").scan().filter(~pl.col("id").is_in(list(edits)))
    count: int = built.select(pl.len()).collect().item() + len(edits)
    if not count:
        raise InputError(
            "The build has no rubric. Under `rubrics: {on_fail: mark}` it keeps failed ones too."
        )
    write_spreadsheet(path, COLUMNS, _rows(context, edits))
    return count


def _rows(context: Context, edits: Mapping[str, Edit]) -> Iterator[Cells]:
    yield from (row for edit in edits.values() for row in edit.rows)
    prompts = context.table("routed_prompts")
    for span in Span.covering(prompts.rows, prompts.text_bytes):
        rubrics = context.table("rubrics").read(span).rows_by_key("id", named=True)
        results = context.table("rubric_results").read(span).select("id", "failed")
        chosen = prompts.read(span).select("id", "rendered").join(results, on="id").sort("id")
        for prompt_id, turns, failed in chosen.iter_rows():
            if prompt_id not in edits:
                asked = "\n\n".join(f"{t['role']}: " * (len(turns) > 1) + t["content"] for t in turns)
                shown = asked if len(asked) <= _PROMPT_CHARACTERS else "…" + asked[-_PROMPT_CHARACTERS:]
                criteria = [Criterion.model_validate(row) for row in rubrics.get(prompt_id, [])]
                yield from rows_of(prompt_id, shown, criteria, f"Failed: {', '.join(failed)}." * bool(failed))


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
    fates = {entry["id"]: entry for entry in last}
    tested = set(context.table("rubric_results").scan().filter(edited).collect()["id"])
    for edit in edits.values():
        fate, detail = fates.get(edit.id), None
        if fate is None:
            status = "unknown_id"
        elif edit.id in tested or fate["reason"] == REJECTED:
            written = context.decisions.get(LAST_WRITTEN, edit.id)
            status = "superseded" if edit.exported and written not in (None, edit.exported) else "applied"
        elif fate["status"] == "pending":
            status = "pending"
        elif fate["status"] == "dropped":
            status, detail = "not_applied", f"{fate['stage']} dropped the prompt as {fate['reason']}"
        else:
            status, detail = "not_applied", "the prompt gets no rubric; see its source's `verifiable`"
        yield EditOutcome(id=edit.id, decision=edit.decision, status=status, detail=detail)
