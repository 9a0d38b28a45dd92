"""One JSON document, walked value by value, so that neither its size nor one broken record stops it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rubricmill.core.values import DECODER, MAX_RECORD_CHARACTERS, TOO_LARGE, Unreadable

TOO_DEEP = Unreadable("the record is nested more than 250 levels deep")

# Between values: spaces, separators, and the comments and code fences of a pasted file.
_BETWEEN = re.compile(r"(?:[\s,:\ufeff\x1a]+|(?://|#|```)[^\n]*|/\*[\s\S]*?\*/)*")
_FIRST_KEY = re.compile(r'\{\s*("[^"\n]{1,200}")')
_AHEAD = 1_000_000


def broken(error: json.JSONDecodeError) -> Unreadable:
    cut_off = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
    return Unreadable("the JSON is cut off" if cut_off else f"broken JSON ({error.msg})")


class Scanner:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._ended = False
        self.line = 1

    def peek(self) -> str:
        """The first character of the next token; empty at the end."""
        while True:
            self._fill(_AHEAD)
            between = _BETWEEN.match(self._text, self._at)
            self._move(between.end() if between else self._at)
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        """The next value, or Unreadable, after which the scanner stands at the next record."""
        self.peek()
        failure = TOO_LARGE
        for ahead in (_AHEAD, MAX_RECORD_CHARACTERS):
            self._fill(ahead)
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - 8
                if ran_out and not self._ended:
                    continue
                failure = broken(error)
            except RecursionError:
                failure = TOO_DEEP
            else:
                size = end - self._at
                self._move(end)
                return value if size <= MAX_RECORD_CHARACTERS else TOO_LARGE
            break
        self._skip_record()
        return failure

    def items(self) -> Iterator[tuple[int, Any]]:
        """The values of the list that starts here, each after its line."""
        self._move(self._at + 1)
        last = None
        while (token := self.peek()) not in ("]", ""):
            line, last = self.line, self.value()
            yield line, last
        if token:
            self._move(self._at + 1)
        elif not isinstance(last, Unreadable):
            yield self.line, Unreadable("the file ends before its list does, so records may be missing")

    def keys(self) -> Iterator[str]:
        """The keys of the object that starts here. The caller takes each one's value."""
        self.peek()
        self._move(self._at + 1)
        while self.peek() == '"':
            yield str(self.value())
        if self.peek() == "}":
            self._move(self._at + 1)

    def _skip_record(self) -> None:
        """The next record starts a line with the same indent or, on one line, with the same key."""
        before = self._text[max(self._at - 200, 0) : self._at]
        _, newline, indent = before.rpartition("\n")
        if (newline or self._at == len(before)) and not indent.strip():
            start = re.compile(rf'\n{indent}(?=[{{"])' if indent else r"\n(?=\{)")
        else:
            key = _FIRST_KEY.match(self._text, self._at)
            start = re.compile(rf",\s*(?=\{{\s*{re.escape(key[1]) if key else ''})")
        while not (found := start.search(self._text, self._at + 1)) and not self._ended:
            self._move(max(len(self._text) - 500, self._at))
            self._fill(_AHEAD)
        self._move(found.end() if found else len(self._text))

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self, ahead: int) -> None:
        if self._ended or len(self._text) - self._at >= ahead:
            return
        kept = min(self._at, 201)
        parts = [self._text[self._at - kept :]]
        size = len(parts[0])
        for piece in self._pieces:
            parts.append(piece)
            size += len(piece)
            if size > ahead + _AHEAD:
                break
        else:
            self._ended = True
        self._text, self._at = "".join(parts), kept
