"""Plain numbers with their signs, separators and units: the common case, decided without sympy."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

from rubricmill.core.number_words import VALUES
from rubricmill.verifiers.answers.units import Unit, leading_unit

_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_SCALES = {
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
    "万": 10**4,
    "亿": 10**8,
}
NUMBER = re.compile(
    rf"(?<![\d.A-Za-z])(?P<sign>-?[$€£¥₹]?-?)(?:(?P<whole>\d+) (?=\d+/\d))?(?P<top>{_DECIMAL})"
    rf"(?:[eE](?P<power>[-+]?\d{{1,3}})(?!\d))?(?: ?/ ?(?P<bottom>{_DECIMAL}))?"
    rf"(?: ?(?P<scale>(?ai:{'|'.join(_SCALES)}))(?![a-z]))?(?P<percent> ?%| percent\b)?"
)
_UNIT_WORD = (
    r"(?:[A-Za-zμµΩ]{2,}\.?|a(?= [a-z]{3})|[ghmsACJKLMNVWΩ](?=$|[/^·]))"
    r"(?:[/·][A-Za-z]+){0,2}(?:\^\{?-?[123]\}?|[²³])?"
)
_UNIT = re.compile(
    rf"(?: ?°(?: ?[CF])?| ?[€£¥₹]| ?[^\x00-\u2fff]{{1,4}}"
    rf"|kg|[kcm]m|m[lL]|st|nd|rd|th|(?: {_UNIT_WORD}){{1,4}})?"
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_TIMES_TEN = re.compile(
    r"(?<=\d) ?(?:\\times|\\cdot|[×x*·]) ?10"
    r"(?:\^(?:[{(]([-+]?\d+)[})]|(-?\d+))|([⁰¹²³⁴-⁹⁻]+))"
)
NOT_UNITS = re.compile(
    r"\b(?:or|oder|ou|and|to|not|pi|sqrt|plus|minus|over|factorial|hundred|dozen|halves|thirds?|than|wrong"
    rf"|maybe|[ap]\.?m|sin|cos|tan|log|ln|(?!(?-i:AD|BC))[a-d][a-d]|[x-z][x-z]+|{'|'.join(VALUES)})\b"
    r"|(?<![a-z] )(?:squared|cubed)|或",
    re.IGNORECASE,
)
_LONGEST_NUMBER = 400
# As in math-verify: a decimal this long may be a rounding.
_ROUNDED_PLACES = 6
# An answer that a program computed may be 3.0000000000000004.
_FLOAT_NOISE = Fraction(1, 10**14)


@dataclass(frozen=True)
class Quantity:
    value: Fraction
    percent: bool = False
    places: int = 0
    unscaled: Fraction | None = None
    """The 3 of "3 million", for a question that asks how many millions."""
    unit: Unit | None = None

    def equals(self, other: "Quantity") -> bool:
        mine, theirs = self._readings(other), other._readings(self)
        if self.unit and other.unit and self.unit != other.unit:
            return (
                self.unit.measure == other.unit.measure
                and self.value * self.unit.size == other.value * other.unit.size
            )
        places = [number.places for number in (self, other) if number.places >= _ROUNDED_PLACES]
        whole = self.value.denominator == 1 or other.value.denominator == 1
        slack = Fraction(1, 2 * 10 ** min(places)) if places and not whole else Fraction(0)
        if places:
            slack = max(slack, abs(self.value) * _FLOAT_NOISE)
        return any(abs(a - b) <= min(slack, abs(a) / 10_000) for a in mine for b in theirs)

    def _readings(self, other: "Quantity") -> list[Fraction]:
        readings = [self.value]
        if self.percent and not other.percent:
            readings.append(self.value / 100)
        if self.unscaled is not None and other.unscaled is None:
            readings.append(self.unscaled)
        return readings


def plain(text: str) -> str:
    """Text in which numbers are written without LaTeX, Markdown or typographic signs."""
    text = (
        text.replace("−", "-").replace("–", "-").replace("{,}", ",").replace("\\$", "$").replace("\\%", "%")
    )
    text = text.replace(">=", "≥").replace("<=", "≤")
    text = re.sub(r"(?<=\d),?(?:\\[,!;]|\\ |[\u202f\u2009\xa0]) ?(?=\d{3}(?!\d))", ",", text)
    text = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3})+(?![\d/])", lambda n: n[0].replace(" ", ","), text)
    text = re.sub(r"\\mu\s*(?:\\, ?)?(\\(?:text|mathrm)\{) ?", r"\1μ", text)
    text = re.sub(r"\\(?:text|math)(?:bf|rm|it|normal)?\s*\{([^{}]*)\}|\\mbox\{([^{}]*)\}", r" \1\2", text)
    text = re.sub(r"\\(?:displaystyle|(?:text)?color\{\w+\})\s*(?:\{([^{}]*)\})?", r"\1", text)
    text = re.sub(r"\^\{? ?(st|nd|rd|th)\b\}?", r"\1", text).replace("\\Omega", " Ω")
    text = re.sub(r"(?<=[a-zA-Z])\s*\\cdot\s+(?=[a-zA-Z])", "·", text)
    text = re.sub(
        "[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]).replace("⁄", "/"), text
    )
    text = re.sub(r"(?:\b[Nn]egative|(?:^|(?<= is ))[Mm]inus) (?=\d)", "-", text)
    text = re.sub(r"\^\s*\{?\\circ\}?|\\degree", "°", text)
    text = re.sub(r"(\d?) ?\\[dt]?frac\s*(?:\{(-?\d+)\}|(\d))\s*(?:\{(\d+)\}|(\d))", _fraction, text)
    text = re.sub(r"\\[()\[\],;!: ]|\$(?![\d.-])|\*\*(?!\d)|(?<![\w)])\*\*|[`~]", " ", text)
    text = _TIMES_TEN.sub(_exponent, " ".join(text.split()))
    return re.sub(r"(?<![\w)] )(?<![\w)])- (?=\d)", "-", text)


def _exponent(found: re.Match[str]) -> str:
    return "e" + (found[1] or found[2] or found[3]).translate(_SUPERSCRIPTS)


def with_decimal_points(text: str) -> str:
    """Where one number is expected, 3,5 and 1.234,5 have a decimal comma, and 1,00,000 is a lakh."""
    text = re.sub(r"(?<![\d,])\d\d?(?:,\d\d)+,\d{3}(?!\d)", lambda n: n[0].replace(",", ""), text)
    return re.sub(
        r"(?<![\d,.])(?:0,\d+|(?:\d{1,3}(?:\.\d{3})+|\d+),(?:\d\d?|\d{4,}))(?![,.]?\d)",
        lambda number: number[0].replace(".", "").replace(",", "."),
        text,
    )


def _fraction(found: re.Match[str]) -> str:
    return f"{found[1]} {found[2] or found[3]}/{found[4] or found[5]}"


def quantity_of(found: re.Match[str]) -> Quantity | None:
    if len(found[0]) > _LONGEST_NUMBER:
        return None
    value = Fraction(found["top"].replace(",", "")) * Fraction(10) ** int(found["power"] or 0)
    bottom = Fraction((found["bottom"] or "1").replace(",", ""))
    if not bottom:
        return None
    value = (value / bottom + int(found["whole"] or 0)) * (-1 if "-" in found["sign"] else 1)
    places = 0 if found["power"] else len(found["top"].partition(".")[2])
    if found["scale"]:
        return Quantity(value * _SCALES[found["scale"].lower()], unscaled=value)
    unit = leading_unit(found.string[found.end() :]) or leading_unit(found["sign"].strip("-"))
    return Quantity(value, bool(found["percent"]), places, unit=unit)


def read_quantity(text: str) -> Quantity | None:
    """The value of a text that is one number, with at most a unit after it."""
    # A contest's answer may carry its option's letter: "(C) 42".
    text = re.sub(r"^(?:\([A-E]\)|\\approx|≈|USD|Rs\.?) ?", "", plain(text)).removesuffix(".").strip()
    found = NUMBER.match(text)
    if not found:
        return None
    unit = text[found.end() :]
    return quantity_of(found) if _UNIT.fullmatch(unit) and not NOT_UNITS.search(unit) else None
