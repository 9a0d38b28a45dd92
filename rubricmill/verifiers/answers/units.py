"""The units that can contradict each other, so that 5 minutes are not taken for 5 hours."""

import re
from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    measure: str
    size: Fraction


# Sizes that no ratio relates, such as two currencies, are measures of their own.
_SIZES = {
    "length": {
        "mm|millimet(?:er|re)s?": "0.001", "cm|centimet(?:er|re)s?": "0.01", "m|met(?:er|re)s?": "1",
        "km|kilomet(?:er|re)s?": "1000", "inch(?:es)?": "0.0254", "ft|foot|feet": "0.3048",
        "yd|yards?": "0.9144", "mi|miles?": "1609.344",
    },
    "time": {
        "ms|milliseconds?": "0.001", "s|secs?|seconds?": "1", "mins?|minutes?": "60",
        "h|hrs?|hours?": "3600", "days?": "86400", "weeks?": "604800",
    },
    "calendar": {"months?": "1", "years?": "12"},
    "mass": {
        "mg|milligrams?": "0.001", "g|grams?": "1", "kg|kilograms?": "1000", "oz|ounces?": "28.349523125",
        "lbs?": "453.59237",
    },
    "volume": {"m[lL]|millilit(?:er|re)s?": "0.001", "L|lit(?:er|re)s?": "1"},
    "speed": {"m/s": "1", "km/h": "5/18", "mph": "0.44704"},
    "energy": {"J|joules?": "1", "kJ|kilojoules?": "1000"},
    # Not "$", which also opens maths.
    "dollars": {"dollars?|USD": "1", "cents?": "0.01"},
    "euros": {"€|euros?|EUR": "1"},
    "celsius": {"° ?C|(?:degrees? )?Celsius": "1"},
    "fahrenheit": {"° ?F|(?:degrees? )?Fahrenheit": "1"},
    "era": {"AD|CE": "1", "BCE?": "-1"},
    "change": {"increase|gain|profit": "1", "decrease|loss": "-1"},
}  # fmt: skip
_UNITS = [
    (names, Unit(measure, Fraction(size)))
    for measure, sizes in _SIZES.items()
    for names, size in sizes.items()
]
_ANY = re.compile(
    " ?(?:"
    + "|".join(f"({names})" for names, _ in _UNITS)
    + r")(?![\w/^'·])(?! /| (?:per|an?|s|squared|cubed)\b)"
)


def leading_unit(text: str) -> Unit | None:
    found = _ANY.match(text)
    return _UNITS[found.lastindex - 1][1] if found and found.lastindex else None
