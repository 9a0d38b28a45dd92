"""Writing rows of edits as CSV or as a workbook, in which every cell stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing_named
from rubricmill.stages.rubrics.inputs.edits import COLUMNS, NEEDS_GUARD, Cells, id_in

_MOST_ROWS = 1_048_575
_WIDTHS = {
    "id": 23,
    "prompt": 60,
    "criterion": 80,
    "note": 30,
    "failed": 30,
    "dropped": 60,
    "why_dropped": 40,
}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def require_writable_format(path: Path) -> None:
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{path} must end in .xlsx or .csv.")


def storable(cell: str) -> str:
    return _NOT_IN_XML.sub(" ", cell)


def write_spreadsheet(path: Path, rows: Iterable[Cells], columns: Sequence[str] = COLUMNS) -> None:
    require_writable_format(path)
    write = _write_csv if path.suffix.lower() == ".csv" else _write_workbook
    with replacing_named(path) as temporary:
        write(temporary, columns, ([storable(row.get(name, "")) for name in columns] for row in rows))


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[list[str]]) -> None:
    # Excel needs the byte order mark to read UTF-8. Quotes hold where a locale splits on semicolons.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(columns)
        # The user's own columns go back as they came.
        ours = [name in COLUMNS for name in columns]
        for row in rows:
            guarded = zip(row, ours, strict=True)
            writer.writerow(
                f"'{cell}" if guard and NEEDS_GUARD.match(cell) else cell for cell, guard in guarded
            )


def _write_workbook(path: Path, columns: Sequence[str], rows: Iterable[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rubrics")
    sheet.freeze_panes = "A2"
    for place, name in enumerate(columns, start=1):
        sheet.column_dimensions[get_column_letter(place)].width = _WIDTHS.get(name, 12)
    alignments = [Alignment(vertical="top", wrap_text=name in _WIDTHS) for name in columns]
    sheet.append(columns)
    for count, row in enumerate(rows, start=1):
        if count > _MOST_ROWS:
            raise InputError("There are more criteria than a workbook has rows. Name a .csv file.")
        cells = [WriteOnlyCell(sheet) for _ in row]
        for cell, text, alignment in zip(cells, row, alignments, strict=True):
            _put(cell, text)
            cell.alignment = alignment
        sheet.append(cells)
    book.save(path)


def _put(cell: Any, text: str) -> None:
    cell.value = text
    cell.data_type, cell.number_format = "s", "@"


def amend_workbook(source: Path, target: Path, prompt_id: str, rows: Sequence[Cells]) -> None:
    """Write over one rubric's cells, so that the user's own sheets, columns, colours and comments stay."""
    from openpyxl import load_workbook

    book = load_workbook(source)
    lines = (
        line for sheet in book.worksheets if sheet.sheet_state == "visible" for line in sheet.iter_rows()
    )
    header = next((line for line in lines if {"id", "criterion", "exported"} <= set(map(_name, line))), None)
    if header is None:
        raise InputError(f"{source} has none of the columns that `rubricmill sheet` writes.")
    sheet, top, columns = header[0].parent, header[0].row, {_name(cell): cell.column for cell in header}
    for name in COLUMNS:
        if name not in columns:
            columns[name] = sheet.cell(top, sheet.max_column + 1, name).column
    end = sheet.max_row + 1
    own = [n for n in range(top + 1, end) if id_in(str(sheet.cell(n, columns["id"]).value)) == prompt_id]
    if more := max(len(rows) - len(own), 0):
        start = own[-1] + 1 if own else end
        sheet.insert_rows(start, more)
        own += range(start, start + more)
    for number, row in zip(own, rows, strict=True):
        for name in COLUMNS:
            _put(sheet.cell(number, columns[name]), storable(row[name]))
    book.save(target)


def _name(cell: Any) -> str:
    return str(cell.value).strip().casefold()
