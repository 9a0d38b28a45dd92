"""The built rubrics as a spreadsheet for people to edit, in which every cell stays text."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing_named
from rubricmill.core.records import Criterion
from rubricmill.runner.context import Context
from rubricmill.runner.tables import Span
from rubricmill.stages.rubrics.inputs.edits import COLUMNS, NEEDS_GUARD, Cells, Edit, read_edits, rows_of

_MOST_ROWS = 1_048_575
_WIDTHS = {"id": 23, "prompt": 60, "criterion": 80, "note": 30}
_PROMPT_CHARACTERS = 4_000
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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
    write_spreadsheet(path, _rows(context, edits))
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


def write_spreadsheet(path: Path, rows: Iterable[Cells]) -> None:
    write = {".xlsx": _write_workbook, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path} must end in .xlsx or .csv.")
    with replacing_named(path) as temporary:
        write(temporary, ([_NOT_IN_XML.sub(" ", row[name]) for name in COLUMNS] for row in rows))


def _write_csv(path: Path, rows: Iterable[list[str]]) -> None:
    # Excel needs the byte order mark to read UTF-8. Quotes hold where a locale splits on semicolons.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(COLUMNS)
        writer.writerows([f"'{cell}" if NEEDS_GUARD.match(cell) else cell for cell in row] for row in rows)


def _write_workbook(path: Path, rows: Iterable[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rubrics")
    sheet.freeze_panes = "A2"
    for place, name in enumerate(COLUMNS, start=1):
        sheet.column_dimensions[get_column_letter(place)].width = _WIDTHS.get(name, 12)
    alignments = [Alignment(vertical="top", wrap_text=name in _WIDTHS) for name in COLUMNS]
    sheet.append(COLUMNS)
    for count, row in enumerate(rows, start=1):
        if count > _MOST_ROWS:
            raise InputError("There are more criteria than a workbook has rows. Name a .csv file.")
        cells = [WriteOnlyCell(sheet, text) for text in row]
        for cell, alignment in zip(cells, alignments, strict=True):
            cell.data_type, cell.number_format, cell.alignment = "s", "@", alignment
        sheet.append(cells)
    book.save(path)
