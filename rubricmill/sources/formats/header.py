"""Finding a table's header among the rows at its top."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rubricmill.errors import InputError
from rubricmill.recipe.sources import Location
from rubricmill.sources import names
from rubricmill.sources.values import is_blank

TOP_ROWS = 60
Row = tuple[int, list[Any]]
"""Cells, after the line on which they start."""

_LIKE_A_NAME = re.compile(r"[^\W\d][\w ]{0,24}")


@dataclass(frozen=True)
class Header:
    line: int
    """0 where there is none."""
    columns: list[str]
    named: int
    """How many columns there are, less those at the end that have no name."""


def width(cells: Sequence[Any]) -> int:
    """How many cells there are, less the empty ones at the end."""
    count = len(cells)
    while count and is_blank(cells[count - 1]):
        count -= 1
    return count


def recognised_header(top: Sequence[Row], location: Location) -> Row | None:
    """The row that names a prompt column, and more known columns than any other."""
    prompts = names.prompt_names(location.columns)
    known = names.KNOWN | names.written_names(location.columns)
    best, most = None, (0, 0)
    for row in top[:25]:
        cells = {names.plain(cell) for cell in row[1] if isinstance(cell, str)} - {""}
        score = (len(cells & known), len(cells))
        if cells & prompts and (score[0] > most[0] or (score > most and most[1] == 1)):
            best, most = row, score
    # Far down a table of full rows, a cell that says "question" is data.
    above = [cells for line, cells in top if best and line < best[0]]
    if best and most[0] == 1 and sum(width(cells) >= width(best[1]) for cells in above) > 3:
        return None
    return best


def find_header(top: Sequence[Row], location: Location, file_name: str) -> Header:
    """`top` holds the first rows that are not empty."""
    usual = max(Counter(width(cells) for _, cells in top).items(), key=lambda seen: seen[::-1])[0]
    row = _header_row(top, location, usual, file_name)
    if row is None:
        count = max(usual, Counter(len(cells) for _, cells in top).most_common(1)[0][0])
        return Header(0, [str(position) for position in range(count)], count)
    columns: list[str] = []
    for position, cell in enumerate(row[1]):
        name = cell.strip(" \t\r\n\xa0\ufeff") if isinstance(cell, str) else ""
        if (
            name in columns
            and names.plain(name) in names.KNOWN
            and not names.uses_positions(location.columns)
        ):
            raise InputError(
                f"{file_name}: the header on line {row[0]} has two columns named `{name}`. "
                "Rename one, or give positions in `columns`."
            )
        columns.append(name if name and name not in columns else f"{name}_{position}".lstrip("_"))
    return Header(row[0], columns, width(row[1]))


def _header_row(top: Sequence[Row], location: Location, usual: int, file_name: str) -> Row | None:
    if location.header is False:
        return None
    if type(location.header) is int:
        row = next((row for row in top if row[0] == location.header), None)
        if row is None:
            raise InputError(f"{file_name}: no row starts on line {location.header}. Correct `header`.")
        return row
    if row := recognised_header(top, location):
        return row
    if location.header or not names.uses_positions(location.columns):
        return next(row for row in top if width(row[1]) >= usual)
    like_names = [all(_LIKE_A_NAME.fullmatch(str(cell)) for cell in cells if cell) for _, cells in top]
    if len(top) > 2 and like_names[0] and not any(like_names[1:]):
        raise InputError(
            f"{file_name}: its first row, {top[0][1][:8]}, may be a header or a record. "
            "Set `header: true` or `header: false`."
        )
    return None
