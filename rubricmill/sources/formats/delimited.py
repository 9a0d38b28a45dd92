"""CSV and TSV."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rubricmill.errors import InputError
from rubricmill.recipe.sources import Location
from rubricmill.sources.formats.file import NOT_TEXT, File, is_text
from rubricmill.sources.formats.header import TOP_ROWS, Header, find_header, recognised_header, width
from rubricmill.sources.values import MAX_RECORD_CHARACTERS, TOO_LARGE, Fields, Numbered, Unreadable

_DELIMITERS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")
_OPEN_QUOTE = Unreadable("a quoted cell is not closed, or text follows its closing quote")


@dataclass(frozen=True)
class _Row:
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
        if self.size > MAX_RECORD_CHARACTERS:
            raise csv.Error
        return line


def _rows(file: File, delimiter: str, padded: bool = False) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = _Lines(file.lines(newline=""))
    parser = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    number, suspect = 1, False
    while True:
        lines.taken, lines.size, failure = [], 0, None
        suspect = suspect and bool(lines.returned)
        try:
            cells = next(parser)
        except StopIteration:
            return
        except csv.Error:
            first, *swallowed = lines.taken
            lines.returned.extendleft(reversed(swallowed))
            lines.taken = [first]
            # Much TSV is written with no quoting at all, and then a quote is only text.
            cells = first.rstrip("\r\n").split(delimiter)
            if len(first) > MAX_RECORD_CHARACTERS:
                failure = TOO_LARGE
            elif (delimiter != "\t" or len(cells) == 1) and any(cell.count('"') % 2 for cell in cells):
                failure = _OPEN_QUOTE
            suspect = True
        text = "".join(lines.taken)
        if len(lines.taken) > 1:
            cells = _with_plain_line_breaks(cells, lines.taken)
        if failure or (width(cells) and not (text[0] == "`" and _FENCE.fullmatch(text))):
            yield _Row(number, cells, text, failure, suspect)
        number += len(lines.taken)


def _with_plain_line_breaks(cells: list[str], lines: list[str]) -> list[str]:
    """Where a cell's lines end as its row does, the break is the file's way of writing one, not the text's."""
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
    header = find_header(top, location, file.name) if top else Header(0, ["0"])
    first = next((cells for line, cells in top if line >= header.line), [])
    padded = width(first) > 1 and all(cell.startswith(" ") for cell in first[1 : width(first)])
    # Some writers leave out the empty cells at the end of a row; otherwise a short last row is a cut one.
    ragged = False
    for row in _rows(file, delimiter, padded):
        if row.line <= header.line or (row.line == 1 and _DECLARED.fullmatch(row.text)):
            continue
        if header.line and row.cells == first:
            file.note("its header is repeated further down, and the repeats were passed over")
            continue
        record = _record(row, header, ragged)
        ragged = ragged or (len(row.cells) < len(header.columns) and isinstance(record, dict))
        yield row.line, record


def _record(row: _Row, header: Header, ragged: bool) -> Fields | Unreadable:
    cells, expected = row.cells, len(header.columns)
    if row.failure:
        return row.failure
    if not row.text.isascii() and not is_text(row.text):
        return Unreadable(NOT_TEXT)
    if len(cells) > expected and expected == 1 and header.line and not row.text.startswith('"'):
        cells = [row.text.rstrip("\r\n")] if width(cells) > 1 else cells
    too_few = len(cells) < expected and (
        row.suspect or not header.line or not (ragged or row.text.endswith(("\n", "\r")))
    )
    if too_few or (len(cells) > expected and width(cells) > expected):
        return Unreadable(f"it has {len(cells)} cells where the table has {expected}; check its quotes")
    if len(cells) < expected:
        cells = cells + [""] * (expected - len(cells))
    return dict(zip(header.columns, cells, strict=False))
