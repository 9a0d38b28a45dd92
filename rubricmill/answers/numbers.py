"""Plain numbers with their signs, separators and units: the common case, decided without sympy."""

import re
from dataclasses import dataclass
from fractions import Fraction

_DECIMAL = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
NUMBER = re.compile(
    rf"(?<![\d.A-Za-z])(?P<sign>-?[$€£¥₹]?-?)(?:(?P<whole>\d+) (?=\d+/\d))?(?P<top>{_DECIMAL})"
    rf"(?:[eE](?P<power>[-+]?\d{{1,3}})(?!\d))?(?: ?/ ?(?P<bottom>{_DECIMAL}))?"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?(?P<percent> ?%| percent\b)?"
)
_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen"
    "|seventeen|eighteen|nineteen|twenty"
)
_UNIT_WORD = r"(?:[A-Za-z]{2,}|[gmsL](?=$|[/^]))(?:/[a-z]+)?(?:\^\{?[23]\}?|[²³])?"
_UNIT = re.compile(rf"(?:°[CF]?| ?[^\x00-\u2fff]{{1,4}}|(?: {_UNIT_WORD}){{1,4}})?")
NOT_UNITS = re.compile(
    r"\b(?:or|and|to|not|pi|sqrt|plus|minus|times|over|squared|cubed|factorial|hundred|dozen|halves|thirds?"
    r"|wrong|maybe|less|more|[ap]m|sin|cos|tan|log|ln|[a-d][a-d]|[x-z][x-z]+)\b",
    re.IGNORECASE,
)
_LONGEST_NUMBER = 400
# As in math-verify: a decimal this long may be a rounding.
_ROUNDED_PLACES = 6


@dataclass(frozen=True)
class Quantity:
    value: Fraction
    percent: bool = False
    places: int = 0
    unscaled: Fraction | None = None
    """The 3 of "3 million", for a question that asks how many millions."""

    def equals(self, other: "Quantity") -> bool:
        mine, theirs = self._readings(other), other._readings(self)
        places = [number.places for number in (self, other) if number.places >= _ROUNDED_PLACES]
        whole = self.value.denominator == 1 or other.value.denominator == 1
        slack = Fraction(1, 2 * 10 ** min(places)) if places and not whole else Fraction(0)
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
    text = re.sub(r"(?<=\d),?(?:\\[,!;]|\\ |[\u202f\u2009\xa0]) ?(?=\d{3}(?!\d))", ",", text)
    text = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3})+(?![\d/])", lambda n: n[0].replace(" ", ","), text)
    text = re.sub(r"\\(?:text|math)(?:bf|rm|it|normal)?\s*\{([^{}]*)\}|\\mbox\{([^{}]*)\}", r" \1\2", text)
    text = re.sub(r"\^\s*\{?\\circ\}?|\\degree", "°", text)
    text = re.sub(r"(\d?) ?\\[dt]?frac\s*(?:\{(-?\d+)\}|(\d))\s*(?:\{(\d+)\}|(\d))", _fraction, text)
    text = re.sub(r"\\[()\[\],;!: ]|\$(?![\d.-])|\*\*(?!\d)|(?<![\w)])\*\*|[`~]", " ", text)
    return re.sub(r"(?<![\w)] )(?<![\w)])- (?=\d)", "-", " ".join(text.split()))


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
        return Quantity(value * _SCALES[found["scale"]], unscaled=value)
    return Quantity(value, bool(found["percent"]), places)


def read_quantity(text: str) -> Quantity | None:
    """The value of a text that is one number, with at most a unit after it."""
    # A contest's answer may carry its option's letter: "(C) 42".
    text = re.sub(r"^\([A-E]\) ?", "", plain(text)).removesuffix(".").strip()
    found = NUMBER.match(text)
    if not found:
        return None
    unit = text[found.end() :]
    return quantity_of(found) if _UNIT.fullmatch(unit) and not NOT_UNITS.search(unit) else None


def with_digits(text: str) -> str:
    """The text in lower case, with "7" for "seven"."""
    pattern = rf"(?<![\w-])({_SMALL})(?![\w-])(?! (?:hundred|of|half|third|{_SMALL})\b)"
    return re.sub(pattern, lambda word: str(_SMALL.split("|").index(word[1])), text.lower())
