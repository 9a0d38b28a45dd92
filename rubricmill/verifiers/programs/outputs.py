"""Whether a program printed what was expected."""

import math
import re

_DECIMAL = re.compile(r"-?\d+\.\d+(?:[eE][-+]?\d+)?")


def same_output(wanted: str, output: str) -> bool:
    """Line by line and word by word, with decimals equal to within a millionth."""
    expected, given = ([line.split() for line in text.strip().splitlines()] for text in (wanted, output))
    return [len(line) for line in expected] == [len(line) for line in given] and all(
        _same_word(a, b)
        for first, second in zip(expected, given, strict=True)
        for a, b in zip(first, second, strict=True)
    )


def _same_word(expected: str, given: str) -> bool:
    if expected == given or not _DECIMAL.fullmatch(expected):
        return expected == given
    try:
        return math.isclose(float(expected), float(given), rel_tol=1e-6, abs_tol=1e-6)
    except ValueError:
        return False
