"""Comparison by math-verify. Only a worker process imports this, so it needs no time limits of its own."""

import logging
import re
import warnings
from dataclasses import replace
from functools import lru_cache
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify
from sympy import Eq, Expr
from sympy.core.evalf import PrecisionExhausted

from rubricmill.verifiers.answers.numbers import NOT_UNITS
from rubricmill.verifiers.answers.symbols import told_apart

logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")

_SIGNS = {
    "−": "-", "×": r"\times ", "·": r"\cdot ", "÷": "/", "π": r"\pi ", "∞": r"\infty ", "²": "^2", "³": "^3",
    "≤": r"\le ", "≥": r"\ge ", "∪": r"\cup ", "±": r"\pm ", "°": r"^\circ", "**": "^", "\n": " ",
    r"\varnothing": r"\emptyset", "∅": r"\emptyset",
}  # fmt: skip


_UNIT = re.compile(
    r"(?<=\S)(?:(?:\s|\\[ ,;]|~)*\\(?:text|mbox|textrm|textnormal|mathrm)"
    r"\s*\{[A-Za-z ./]{2,40}\}(?:\^\{?[23]\}?)?"
    r"|\s(?:square |cubic )?(?:units?|cm|mm|km|meters|inches|feet|degrees|radians))$"
)
_BRACES = re.compile(r"\\\{|\\lbrace|^[\s$]*\{")
# Left to drop units itself, math-verify reads both 5t and "5 \text{ maybe 6}" as 5.
_DEFAULTS = LatexExtractionConfig().normalization_config
_READING = LatexExtractionConfig(boxed_match_priority=0, normalization_config=replace(_DEFAULTS, units=False))


def _as_latex(text: str) -> str:
    text = text.strip().strip("$*").rstrip(".")
    for sign, latex in _SIGNS.items():
        text = text.replace(sign, latex)
    text = re.sub(r"^(-?[\d.]+)[eE]\+?(-?)0*(\d+)$", r"\1 \\times 10^{\2\3}", text)
    text = re.sub(r"(?:(?<![\\a-z])sqrt|√) ?(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}", text)
    text = re.sub(r"(?<![\\a-zA-Z{])(pi|sin|cos|tan|log|ln|exp)(?![a-zA-Z])", r"\\\1 ", text)
    text = re.sub(r"(?<![\\a-zA-Z])(?:infinity|inf|oo)\b", r"\\infty ", text)
    text = re.sub(r"\^\(([^()]*)\)|\^(-?\d+)(?<=\d\d)|\^(-\d)", r"^{\1\2\3}", text)
    text = re.sub(r"\\(?:text|mbox|textrm)\s*\{\s*,?\s*(?:or|and)\b((?:[^{}]|\{[^{}]*\})*)\}", r", \1", text)
    text = re.sub(r",?\s\b(?:or|and)\s|,[\s\\]*,", ", ", text)
    # "2 3" would be read as the mixed number 5.
    text = re.sub(r"^(-?[\d.]+)(?:\s|\\[ ,;]|\\q?quad)+(?=[\d.]+$)", r"\1, ", text)
    unit = _UNIT.search(text)
    return text[: unit.start()] if unit and not NOT_UNITS.search(unit[0]) else text


@lru_cache(maxsize=1024)
def _parsed(latex: str) -> list[Any]:
    # Unboxed, `2\sqrt{3}` would be read as 2.
    boxed = f"\\boxed{{{latex}}}"
    return list(parse(boxed, [_READING], extraction_mode="first_match", parsing_timeout=None))


def _small_and_apart(*parsed: Any) -> bool:
    """math-verify rounds to fixed places, at which all small numbers are equal."""
    first, second = (value.rhs if isinstance(value, Eq) else value for value in parsed)
    if not all(isinstance(value, Expr) and value.is_number for value in (first, second)):
        return False
    try:
        size = max(abs(complex(value.evalf())) for value in (first, second))
        return size < 0.01 and abs(complex((first - second).evalf(strict=True))) > size / 10_000
    except (PrecisionExhausted, TypeError, OverflowError):
        return False


def _items(parsed: Any) -> list[Any]:
    """A list's values as written. The parser makes a set of them, but remembers the repeats."""
    value = parsed.rhs if isinstance(parsed, Eq) else parsed
    return [item.rhs if isinstance(item, Eq) else item for item in getattr(value, "_unsorted_args", [value])]


def _repeats_differ(answer: str, offered: str) -> bool:
    """Whether lists that are equal as sets hold a value a different number of times."""
    expected, given = (_items(_parsed(text)[0]) for text in (answer, offered))
    if len(expected) < 2 or _BRACES.search(answer):
        return False
    if len(set(expected)) == len(expected) and (len(set(given)) == len(given) or _BRACES.search(offered)):
        return False

    def count(value: Any, items: list[Any]) -> int:
        return sum(verify(value, item, timeout_seconds=None) for item in items)

    return any(count(value, expected) != count(value, given) for value in set(expected))


def same(answer: str, offered: str) -> bool:
    try:
        answer, offered = told_apart(_as_latex(answer), _as_latex(offered))
        expected, given = _parsed(answer), _parsed(offered)
        equal = verify(expected, given, timeout_seconds=None, allow_set_relation_comp=True)
        return bool(equal) and not (
            _small_and_apart(expected[0], given[0]) or _repeats_differ(answer, offered)
        )
    except (Exception, MemoryError):
        return False


# The first parse builds the grammar's tables, which must not count against a comparison's time.
same(r"\frac{x+1}{2}", r"\sqrt{2}")
