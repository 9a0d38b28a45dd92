"""Whether a prompt prints a test as one of its examples."""

import re
from collections.abc import Iterator
from typing import Any

from rubricmill.core.values import texts_in
from rubricmill.verifiers.programs.examples import Example

_LEFT_OUT = re.compile(r"[\[\](){},:=$]")
_WORD = re.compile(r"""-?\d+(?:\.\d+)?(?!\w)|\w+|\[\s*\]|''|""|[^\w\s\[\](){},'"`:=$]""")
_NUMBER = re.compile(r"-?\d+\.\d+")
# Only in a call and its result do quotation marks make a string. Elsewhere they may hold a whole example.
_CALL_WITH_STRING = re.compile(r"""\w\([^()"'\n]*["'].*""")
_STRING = re.compile(r"""(?<![\w"'])(["'])(?:(?!\1).)+\1(?!\w)""")
_SPELLINGS = {"none": "null", "''": "[]", '""': "[]"}
# Between a printed input and its output stand words like "Output" or "the result should be".
_MOST_WORDS_BETWEEN = 8


class Printed:
    """The examples that a prompt shows, however it spaces, quotes and labels them."""

    def __init__(self, prompt: str) -> None:
        self._length = len(prompt)
        self._text, self._in_strings = _words_and_strings(prompt)
        self._squeezed = _squeezed(prompt)

    def __contains__(self, example: Example) -> bool:
        texts = [
            each if isinstance(each, str) else repr(each) for each in (*example.arguments, example.result)
        ]
        if sum(map(len, texts)) > 3 * self._length:
            return False
        if not all(self._spells(text, example.is_read) for text in texts_in(example.arguments)):
            return False
        ends: set[int] | None = None
        for piece in (_words(text or "[]") for text in texts):
            ends = {start + len(piece) - 1 for start in self._starts(piece) if self._follows(start, ends)}
        return bool(ends)

    def mentions(self, result: Any) -> bool:
        text = result if isinstance(result, str) else repr(result)
        return len(text) <= 3 * self._length and _words(text) in self._text

    def _spells(self, text: str, is_read: bool) -> bool:
        """Words leave out brackets and commas, which inside a string may be all that there is."""
        text = _squeezed(text)
        if is_read or not _LEFT_OUT.search(text):
            return text in self._squeezed
        return any(f"{quote}{text}{quote}" in self._squeezed for quote in "'\"`")

    def _starts(self, piece: str) -> Iterator[int]:
        """A part of a string is no value: `"2,3"` shows neither 2 nor 3."""
        at = -1
        while (at := self._text.find(piece, at + 1)) >= 0:
            if self._in_strings.isdisjoint((at, at + len(piece) - 1)):
                yield at

    def _follows(self, start: int, ends: set[int] | None) -> bool:
        if ends is None:
            return True
        end = max((end for end in ends if end <= start), default=None)
        return end is not None and self._text.count(" ", end, start) <= _MOST_WORDS_BETWEEN


def _words(text: str) -> str:
    words = ("".join(word.split()) for word in _WORD.findall(text.lower()))
    plain = (word.rstrip("0").rstrip(".") if _NUMBER.fullmatch(word) else word for word in words)
    return "".join(f" {_SPELLINGS.get(word, word)}" for word in plain) + " "


def _words_and_strings(prompt: str) -> tuple[str, set[int]]:
    """Its `_words`, and the places of the spaces between two words of one string."""
    text, inside, done = "", set[int](), 0
    calls = _CALL_WITH_STRING.finditer(prompt)
    for string in (each for call in calls for each in _STRING.finditer(prompt, *call.span())):
        text += _words(prompt[done : string.start()])[:-1]
        words = _words(string[0])[:-1]
        inside.update(len(text) + at for at, letter in enumerate(words) if at and letter == " ")
        text, done = text + words, string.end()
    return text + _words(prompt[done:]), inside


def _squeezed(text: str) -> str:
    return "".join(text.split())
