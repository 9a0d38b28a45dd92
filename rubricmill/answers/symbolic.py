"""Comparison by math-verify. Only a worker process imports this, so it needs no time limits of its own."""

import logging
import re
import warnings
from functools import lru_cache
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify

logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")

_SIGNS = {
    "−": "-", "×": r"\times ", "·": r"\cdot ", "÷": "/", "π": r"\pi ", "∞": r"\infty ", "²": "^2", "³": "^3",
    "≤": r"\le ", "≥": r"\ge ", "∪": r"\cup ", "±": r"\pm ", "°": r"^\circ", "**": "^", "\n": " ",
}  # fmt: skip


def _as_latex(text: str) -> str:
    text = text.strip().strip("$*").rstrip(".")
    for sign, latex in _SIGNS.items():
        text = text.replace(sign, latex)
    text = re.sub(r"(?:(?<![\\a-z])sqrt|√) ?(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}", text)
    text = re.sub(r"(?<![\\a-zA-Z{])(pi|sin|cos|tan|log|ln|exp)(?![a-zA-Z])", r"\\\1 ", text)
    text = re.sub(r"(?<![\\a-zA-Z])(?:infinity|inf|oo)\b", r"\\infty ", text)
    text = re.sub(r"\^\(([^()]*)\)|\^(-?\d+)(?<=\d\d)|\^(-\d)", r"^{\1\2\3}", text)
    # math-verify takes trailing words for a unit, and would read "5 \text{ or 6}" as 5.
    return re.sub(
        r"\\(?:text|mbox|textrm)\s*\{\s*,?\s*(?:or|and)\b((?:[^{}]|\{[^{}]*\})*)\}|,?\s\b(?:or|and)\s",
        r", \1",
        text,
    )


@lru_cache(maxsize=1024)
def _parsed(text: str) -> list[Any]:
    # Unboxed, `2\sqrt{3}` would be read as 2.
    boxed = f"\\boxed{{{_as_latex(text)}}}"
    config = [LatexExtractionConfig(boxed_match_priority=0)]
    return list(parse(boxed, config, extraction_mode="first_match", parsing_timeout=None))


def same(answer: str, offered: str) -> bool:
    try:
        return bool(
            verify(_parsed(answer), _parsed(offered), timeout_seconds=None, allow_set_relation_comp=True)
        )
    except (Exception, MemoryError):
        return False


# The first parse builds the grammar's tables, which must not count against a comparison's time.
same(r"\frac{x+1}{2}", r"\sqrt{2}")
