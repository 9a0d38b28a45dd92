"""JSON and JSON Lines. The content decides which a file is, since people mix up the two endings."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from rubricmill.core.errors import InputError
from rubricmill.core.values import (
    DECODER,
    MAX_RECORD_CHARACTERS,
    TOO_LARGE,
    Fields,
    Numbered,
    Unreadable,
    excerpt,
)
from rubricmill.recipe.sources import Location
from rubricmill.stages.shared.sources import names
from rubricmill.stages.shared.sources.formats.file import NOT_TEXT, File
from rubricmill.stages.shared.sources.formats.json_scanner import TOO_DEEP, Scanner, broken

_NO_RECORD = ("//", "```")
_UNESCAPED_LATEX = re.compile(r"(?<!\\)\\(?:frac\{|boxed\{|begin\{|text\{|times\b|theta\b)")
_PADDING = " \t\r\n\ufeff\x00\x1a"


def read_json(file: File, location: Location, *, lines_expected: bool) -> Iterator[Numbered]:
    stripped = (line.strip(_PADDING) for line in file.lines())
    head = list(islice((line for line in stripped if line and not line.startswith(_NO_RECORD)), 3))
    if any(_UNESCAPED_LATEX.search(line[:10_000]) for line in islice(file.lines(), 200)):
        file.note(
            r"it has LaTeX with single backslashes, which JSON reads as control characters; write `\\frac`"
        )
    if location.key is None and _is_lines(head, lines_expected):
        return _read_lines(file)
    return _read_document(file, location)


def _is_lines(head: list[str], expected: bool) -> bool:
    if len(head) < 2:
        return not head or (expected and not head[0].startswith("["))
    if _is_whole(head[0]):
        return True
    opens_document = head[0].startswith("[") or head[0] == "{" or head[0].endswith(("[", "{"))
    if opens_document:
        return len(head[0]) > 1 and expected and all(map(_is_whole, head[1:]))
    return expected or all(map(_is_whole, head[1:]))


def _is_whole(line: str) -> bool:
    try:
        DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def _read_lines(file: File) -> Iterator[Numbered]:
    decode = DECODER.raw_decode
    for number, line in enumerate(file.lines(), 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            yield number, TOO_LARGE
            continue
        try:
            value, end = decode(line)
        except (ValueError, RecursionError):
            end = -2
        if end + 1 == len(line) and line[-1] == "\n":
            yield number, _record(value)
        else:
            yield from ((number, record) for record in _records_of_odd_line(line))


def _records_of_odd_line(line: str) -> Iterator[Fields | Unreadable]:
    """Blank, padded, broken, or two records that joining files left on one line."""
    text, at = line.strip(_PADDING), 0
    while at < len(text) and not text.startswith(_NO_RECORD, at):
        try:
            value, at = DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            yield broken(error)
            return
        except RecursionError:
            yield TOO_DEEP
            return
        while at < len(text) and text[at] in _PADDING + ",":
            at += 1
        if at < len(text) and not (isinstance(value, dict) and text.startswith(("{", *_NO_RECORD), at)):
            yield Unreadable(f"broken JSON (text after the record: {excerpt(text[at:], 20)})")
            return
        yield _record(value)


def _record(value: Any) -> Fields | Unreadable:
    if type(value) is Unreadable:
        return value
    try:
        # Writing it is the quickest check of both its depth and its text.
        orjson.dumps(value)
    except TypeError as error:
        return TOO_DEEP if "ecursion" in str(error) else Unreadable(NOT_TEXT)
    if type(value) is dict:
        return value
    if type(value) is str:
        return {"prompt": value}
    if isinstance(value, list):
        if value and all(isinstance(turn, dict) for turn in value):
            return {"messages": value}
        return {str(position): cell for position, cell in enumerate(value)}
    return Unreadable(f"expected an object, found {excerpt(value)}")


def _read_document(file: File, location: Location) -> Iterator[Numbered]:
    scanner = Scanner(file.lines(in_pieces=True))
    key = _records_key(file, location) if scanner.peek() == "{" else None
    if key is not None:
        for path, items in _lists(scanner):
            if path == key:
                yield from ((line, _record(value)) for line, value in items)
        if not scanner.peek():
            return
    while token := scanner.peek():
        if token == "[":
            yield from ((line, _record(value)) for line, value in scanner.items())
        else:
            line = scanner.line
            yield from ((line, _record(value)) for value in _records_of_object(scanner.value()))


def _lists(scanner: Scanner, prefix: str = "") -> Iterator[tuple[str, Iterator[tuple[int, Any]]]]:
    """Each key of an object by its dotted path, with the items of the list that it holds, if any."""
    for key in scanner.keys():  # noqa: SIM118
        token = scanner.peek()
        items = scanner.items() if token == "[" else iter(())
        yield prefix + key, items
        for _ in items:
            pass
        if token == "{" and prefix.count(".") < 3:
            yield from _lists(scanner, f"{prefix}{key}.")
        elif token != "[":
            scanner.value()


def _records_key(file: File, location: Location) -> str | None:
    """Where the object at the top keeps its records. None if it is a record itself."""
    firsts: dict[str, Any] = {
        path: next(items, (0, None))[1] for path, items in _lists(Scanner(file.lines(in_pieces=True)))
    }
    lists = [path for path, first in firsts.items() if first is not None]
    if location.key is not None:
        if location.key in firsts:
            return location.key
        raise InputError(
            f"{file.name} has no list under `{location.key}`. Set `key` to one of: {lists[:20]}."
        )
    wanted = names.prompt_names(location.columns)
    with_prompts = [
        path
        for path in lists
        if isinstance(firsts[path], dict)
        and wanted & set(map(names.plain, firsts[path])) - {"content", "text"}
    ]
    own = wanted - set(names.LAST_RESORT_PROMPT) if with_prompts else wanted
    if any(names.plain(path.rpartition(".")[2]) in own for path in firsts if path not in with_prompts):
        return None
    candidates = with_prompts or [path for path in lists if type(firsts[path]) in (dict, Unreadable)] or lists
    if len(candidates) > 1:
        raise InputError(
            f"{file.name} holds several lists. Set `key` to one of: {', '.join(candidates[:20])}."
        )
    return candidates[0] if candidates else None


def _records_of_object(value: Any) -> list[Any]:
    """An object is a record, unless it is a table by columns (as pandas writes one) or records by id."""
    if not isinstance(value, dict) or not value:
        return [value]
    columns = list(value.values())
    if all(isinstance(column, dict) for column in columns):
        if all(list(column) == list(columns[0]) for column in columns) and all(map(str.isdigit, columns[0])):
            return [{name: column[row] for name, column in value.items()} for row in columns[0]]
        return columns
    of_text = all(
        isinstance(column, list) and column and not isinstance(column[0], dict) for column in columns
    )
    if of_text and len({len(column) for column in columns}) == 1 and "turns" not in value:
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return [value]
