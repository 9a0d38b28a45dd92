"""What the rows at the top of a table show: above all, which is its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rubricmill.core.errors import InputError
from rubricmill.core.values import is_blank
from rubricmill.recipe.sources import Location
from rubricmill.stages.shared.sources import names
from rubricmill.stages.shared.sources.formats.file import File

TOP_ROWS = 60
_MOST_TITLE_ROWS = 25
Row = tuple[int, list[Any]]
"""Cells, after the line on which they start."""

_LIKE_A_NAME = re.compile(r"[^\W\d][\w ]{0,24}")
_DECIMAL_COMMA = re.compile(r"-?\d[\d.\s]{0,20},\d\d?")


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


def note_decimal_commas(top: Sequence[Row], file: File) -> None:
    if any(_DECIMAL_COMMA.fullmatch(str(cell)) for _, cells in top for cell in cells):
        file.note(
            "it has numbers such as `1,5`, which stay as written; if they are decimals, save them as `1.5`"
        )


def recognised_header(top: Sequence[Row], location: Location) -> Row | None:
    """The row that names a prompt column, and more known columns than any other."""
    scores = [_header_score(cells, location) for _, cells in top[:_MOST_TITLE_ROWS]]
    if not any(known for known, *_ in scores):
        return None
    best = scores.index(max(scores))
    # Below full rows, a cell that says "question" is data. A few may be details of the export.
    full_rows = sum(width(cells) >= width(top[best][1]) for _, cells in top[:best])
    allowed = 0 if names.uses_positions(location.columns) else 3
    return top[best] if scores[best][0] > 1 or full_rows <= allowed else None


def _header_score(row: list[Any], location: Location) -> tuple[int, bool, bool]:
    """Its known names; whether it is more than a title; whether its prompt column has a telling name."""
    texts = [cell.strip() for cell in row if isinstance(cell, str) and cell.strip()]
    cells = set(map(names.plain, texts))
    written = names.named_columns(location.columns)
    prompts = cells & names.prompt_names(location.columns)
    known = cells & (names.KNOWN | written)
    telling = bool(prompts - (set(names.LAST_RESORT_PROMPT) - written))
    doubtful = len(known) == 1 and (not telling or names.uses_positions(location.columns))
    if not prompts or (doubtful and not all(map(_LIKE_A_NAME.fullmatch, texts))):
        return 0, False, False
    return len(known), len(cells) > 1, telling


def find_header(top: Sequence[Row], file: File) -> Header:
    """`top` holds the first rows that are not empty."""
    usual = max(Counter(width(cells) for _, cells in top).items(), key=lambda seen: seen[::-1])[0]
    row = _header_row(top, file, usual)
    if row is None:
        count = max(usual, Counter(len(cells) for _, cells in top).most_common(1)[0][0])
        return Header(0, [str(position) for position in range(count)], count)
    columns: list[str] = []
    for position, cell in enumerate(row[1]):
        name = cell.strip(" \t\r\n\xa0\ufeff") if isinstance(cell, str) else ""
        if (
            name in columns
            and names.plain(name) in names.KNOWN
            and not names.uses_positions(file.location.columns)
        ):
            raise InputError(
                f"{file.name}: the header on line {row[0]} has two columns named `{name}`. "
                "Rename one, or give positions in `columns`."
            )
        columns.append(name if name and name not in columns else f"{name}_{position}".lstrip("_"))
    return Header(row[0], columns, width(row[1]))


def _header_row(top: Sequence[Row], file: File, usual: int) -> Row | None:
    location = file.location
    if location.header is False:
        return None
    if type(location.header) is int:
        row = next((row for row in top if row[0] == location.header), None)
        if row is None:
            raise InputError(f"{file.name}: no row starts on line {location.header}. Correct `header`.")
        return row
    if row := recognised_header(top, location):
        return row
    if location.header or not names.uses_positions(location.columns):
        return next(row for row in top if width(row[1]) >= usual)
    like_names = [all(_LIKE_A_NAME.fullmatch(str(cell)) for cell in cells if cell) for _, cells in top]
    if len(top) > 2 and like_names[0] and not any(like_names[1:]):
        raise InputError(
            f"{file.name}: its first row, {top[0][1][:8]}, may be a header or a record. "
            "Set `header: true` or `header: false`."
        )
    return None
