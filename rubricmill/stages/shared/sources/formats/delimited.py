"""CSV and TSV."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from rubricmill.core.errors import InputError
from rubricmill.core.values import (
    MAX_RECORD_CHARACTERS,
    TOO_LARGE,
    Fields,
    Numbered,
    Unreadable,
)
from rubricmill.recipe.sources import Location
from rubricmill.stages.shared.sources.formats.file import NOT_TEXT, File, is_text
from rubricmill.stages.shared.sources.formats.header import (
    TOP_ROWS,
    Header,
    find_header,
    recognised_header,
    width,
)

_DELIMITERS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")
_DECIMAL_COMMA = re.compile(r"-?\d[\d.\s]{0,20},\d\d?")
_OPEN_QUOTE = Unreadable("a quoted cell is not closed, or text follows its closing quote")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    text: str
    failure: Unreadable | None = None
    suspect: bool = False
    """It follows a quote that was left open, so it may be the rest of that cell."""


class _Lines:
    """Feeds the CSV parser, and takes back the lines that an open quote swallowed."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self.returned: deque[str] = deque()
        self.taken: list[str] = []
        self.size = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self.returned.popleft() if self.returned else next(self._lines)
        self.taken.append(line)
        self.size += len(line)
        # The second test keeps a file in which every line opens a quote from being scanned once a line.
        if self.size > MAX_RECORD_CHARACTERS or (self.returned and len(self.taken) > 20):
            raise csv.Error
        return line


def _rows(file: File, delimiter: str, padded: bool = False) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = _Lines(file.lines(newline=""))
    parser = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    number, suspect, cells_before = 1, False, 0
    while True:
        lines.taken, lines.size, failure = [], 0, None
        suspect = suspect and bool(lines.returned)
        try:
            cells = next(parser)
        except StopIteration:
            return
        except csv.Error as error:
            suspect = True
            if "end of data" in str(error) and _is_cut_cell(lines.taken, delimiter, cells_before):
                cells, failure = [], Unreadable("the file is cut off inside a quoted cell")
            else:
                cells, failure = _first_line_alone(lines, delimiter)
        text = "".join(lines.taken)
        if len(lines.taken) > 1:
            cells = _with_plain_line_breaks(cells, lines.taken)
        if failure or (width(cells) and not (text[0] == "`" and _FENCE.fullmatch(text))):
            yield _Row(number, cells, text, failure, suspect)
            cells_before = cells_before if failure else len(cells)
        number += len(lines.taken)


def _is_cut_cell(taken: list[str], delimiter: str, cells: int) -> bool:
    """A quote is open at the end of the file. Is the rest one cell, or whole rows after a stray quote?"""
    whole = [line.count(delimiter) + 1 == cells for line in taken[1:] if line.strip()]
    return not taken[-1].endswith(("\n", "\r")) and (len(whole) < 2 or not all(whole[:-1]))


def _first_line_alone(lines: _Lines, delimiter: str) -> tuple[list[str], Unreadable | None]:
    first, *swallowed = lines.taken
    lines.returned.extendleft(reversed(swallowed))
    lines.taken = [first]
    if len(first) > MAX_RECORD_CHARACTERS:
        return [], TOO_LARGE
    cells = first.rstrip("\r\n").split(delimiter)
    # Much TSV is written with no quoting at all, and then a quote is only text.
    literal = (delimiter == "\t" and len(cells) > 1) or not any(cell.count('"') % 2 for cell in cells)
    return cells, None if literal else _OPEN_QUOTE


def _with_plain_line_breaks(cells: list[str], lines: list[str]) -> list[str]:
    """Where a cell's lines end as its row does, that ending is the file's habit and not part of the text."""
    endings = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}
    return [cell.replace(min(endings), "\n") for cell in cells] if len(endings) == 1 else cells


def _top(file: File, delimiter: str, location: Location) -> list[tuple[int, list[Any]]]:
    rows = islice(_rows(file, delimiter), TOP_ROWS + int(location.header or 0))
    return [(row.line, row.cells) for row in rows if not row.failure and not _DECLARED.fullmatch(row.text)]


def _delimiter(file: File, location: Location, usual: str) -> str:
    if location.delimiter:
        return location.delimiter
    if declared := _DECLARED.fullmatch(next(file.lines(), "")):
        return declared[1]
    evidence = {}
    for delimiter in dict.fromkeys(usual + _DELIMITERS):
        top = _top(file, delimiter, location)
        header = recognised_header(top, location)
        cells, rows = max(Counter(len(row) for _, row in top).items(), key=lambda n: n[::-1], default=(0, 0))
        regular = cells > 1 and rows >= 0.8 * len(top)
        named = width(header[1]) if header else 0
        evidence[delimiter] = (named, regular and named != 1)
    best = [delimiter for delimiter in evidence if evidence[delimiter] == max(evidence.values())]
    if len(best) > 1 and usual not in best and evidence[best[0]][1]:
        raise InputError(f"{file.name} could be split at {best[0]!r} or at {best[1]!r}. Set `delimiter`.")
    return best[0]


def read_delimited(file: File, location: Location, *, usual: str) -> Iterator[Numbered]:
    delimiter = _delimiter(file, location, usual)
    top = _top(file, delimiter, location)
    header = find_header(top, location, file.name) if top else Header(0, ["0"], 1)
    first = next((cells for line, cells in top if line >= header.line), [])
    padded = width(first) > 1 and all(cell.startswith(" ") for cell in first[1 : width(first)])
    if delimiter != "," and any(_DECIMAL_COMMA.fullmatch(cell) for _, cells in top for cell in cells):
        file.note(
            "it has numbers such as `1,5`, which stay as written; if they are decimals, save them as `1.5`"
        )
    # Some writers leave out the empty cells at the end of a row; otherwise a short last row is a cut one.
    ragged = False
    for row in _rows(file, delimiter, padded):
        if row.line <= header.line or (row.line == 1 and _DECLARED.fullmatch(row.text)):
            continue
        if header.line and row.cells == first:
            file.note("its header is repeated further down, and the repeats were passed over")
            continue
        record = _record(row, header, ragged)
        ragged = ragged or (len(row.cells) < header.named and isinstance(record, dict))
        yield row.line, record


def _record(row: _Row, header: Header, ragged: bool) -> Fields | Unreadable:
    cells, count = row.cells, len(header.columns)
    if row.failure:
        return row.failure
    if not row.text.isascii() and not is_text(row.text):
        return Unreadable(NOT_TEXT)
    if count == 1 and header.line and not row.text.startswith('"'):
        cells = [row.text.rstrip("\r\n")]
    may_be_short = header.line and not row.suspect and (ragged or row.text.endswith(("\n", "\r")))
    if (len(cells) < header.named and not may_be_short) or (
        len(cells) > count and width(cells) > header.named
    ):
        return Unreadable(f"it has {len(cells)} cells where the table has {count}; check its quotes")
    return dict(zip(header.columns, cells + [""] * (count - len(cells)), strict=False))
