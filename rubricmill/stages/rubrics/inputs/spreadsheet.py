"""Writing a table in which every cell stays text, whatever it looks like."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing

_MOST_ROWS = 1_048_575
_WIDTHS = {"id": 23, "prompt": 60, "criterion": 80, "note": 30}
# CSV has no types, so a formula, or an id that reads as a number, is led by an apostrophe.
_NEEDS_GUARD = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[0-9e]{20}$)")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def unguarded(cell: str, path: Path) -> str:
    guarded = path.suffix.lower() != ".xlsx" and cell.startswith("'") and _NEEDS_GUARD.match(cell)
    return cell[1:] if guarded else cell


def write_spreadsheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> None:
    write = {".xlsx": _write_workbook, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path} must end in .xlsx or .csv.")
    try:
        with replacing(path) as temporary:
            write(temporary, columns, ([_NOT_IN_XML.sub(" ", row[name]) for name in columns] for row in rows))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[list[str]]) -> None:
    # Excel needs the byte order mark to read UTF-8. Quotes hold where a locale splits on semicolons.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(columns)
        writer.writerows([f"'{cell}" if _NEEDS_GUARD.match(cell) else cell for cell in row] for row in rows)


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
    sheet.append(list(columns))
    for count, row in enumerate(rows, start=1):
        if count > _MOST_ROWS:
            raise InputError("There are more criteria than a workbook has rows. Name a .csv file.")
        cells = [WriteOnlyCell(sheet, text) for text in row]
        for cell, alignment in zip(cells, alignments, strict=True):
            cell.data_type, cell.number_format, cell.alignment = "s", "@", alignment
        sheet.append(cells)
    book.save(path)
