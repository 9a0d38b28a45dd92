"""Whether a final statement gives a value: a number, an expression, a set or an interval."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from rubricmill.core.number_words import with_digits
from rubricmill.verifiers.answers.final import DOUBT, Statement
from rubricmill.verifiers.answers.numbers import (
    NUMBER,
    Quantity,
    plain,
    quantity_of,
    read_quantity,
    with_decimal_points,
)
from rubricmill.verifiers.answers.units import leading_unit
from rubricmill.verifiers.workers import Overran, Workers

_workers = Workers("rubricmill.verifiers.answers.symbolic:same", seconds=5)

_MATHS_SPAN = re.compile(r"\$\$(.+?)\$\$|\$([^$]+)\$(?!\d)|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
_WORD = re.compile(
    r"(?<![\\A-Za-z{])(?!(?:sqrt|sin|cos|tan|log|exp|pi|ln|inf|or|and)\b)[A-Za-z]{3,}|[^\x00-\u2fff]"
)
_ALGEBRA = re.compile(
    r"\\[a-zA-Z]|[\^√π²³±<>≤≥]|\d!|\d[a-z]\b|\bsqrt|\bpi\b|[\w)] ?[-+*/×] ?[\w(]|^[(\[{].*[)\]}]\.?$"
)
_DENIAL = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|≠|\\neq?|(?:more|less|greater|fewer) than|anything but|<|≤|≥"
    r"|(?<![-=])(?<![a-z]{2})>)"
    r"(?: (?:be|equal|equals|to|exactly))*[\s$*\\(\[]*$",
    re.IGNORECASE,
)
# The 3 of "she makes $18 in 3 days" repeats the question.
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|over|during|among|across|every|all|the|first) $", re.IGNORECASE
)
_OPERATOR = r"(?:times|plus|minus|over|(?:divided|multiplied) by|to the power(?: of)?)"
_OPERATOR_BEFORE = re.compile(
    rf"(?:\b(?:(?:log|ln|sin|cos|tan) ?\(?|(?:root|half|third|quarter) of |twice )"
    rf"|\d {_OPERATOR} |^(?:over|under) )$",
    re.IGNORECASE,
)
_OPERATOR_AFTER = re.compile(
    rf" (?:squared|cubed|factorial|hundred|halves|thirds|and a half)\b| {_OPERATOR} \d+(?!\d| ?[a-z])|\.\d"
)
_DANGLING = re.compile(r"(?:[=+×/,:(]| [-*]| (?:a|an|the|of|to|from|for|by|with|and|is|are|has|have|so))$")
_LIST_GAP = re.compile(r"[\s,;/&|]*(?:and|to|-)?\s*")
_CLOCK = re.compile(r"(?:at |[a-z] ?= ?)?([01]?\d|2[0-4]) ?: ?([0-5]\d)(?::([0-5]\d))?")


@lru_cache(maxsize=16_384)
def same_value(answer: str, offered: str) -> bool:
    """A comparison that does not end in time is a mismatch."""
    written = plain(offered)
    if (spelled := with_digits(written)).isdigit():
        offered = written = spelled
    expected, given = read_quantity(answer), read_quantity(offered)
    if expected and (given := given or read_quantity(with_decimal_points(written))):
        return expected.equals(given)
    if _without_layout(answer) == _without_layout(offered):
        return True
    # math-verify divides, so 10:30 would equal 1:3. Only in lowest terms, as 9:16 is, may it be a ratio.
    if time := _time(answer):
        if other := _time(offered):
            return time == other
        if math.gcd(*time) > 1 or ":0" in answer:
            return False
    # math-verify drops the base of 101_2.
    bases = [re.fullmatch(r"\w+_\{?(\d+)\}?", text) for text in (answer, offered)]
    if bases[0] and bases[1] and bases[0][1] != bases[1][1]:
        return False
    try:
        return bool(_workers.call(answer, offered))
    except Overran:
        return False


def _time(text: str) -> list[int] | None:
    found = _CLOCK.fullmatch(plain(text).strip("$. "))
    return [int(part or 0) for part in found.groups()] if found else None


def _lists(answer: str, parts: Sequence[str]) -> bool:
    """Whether the parts together are the answer's list. A part may be a repeat, or merely said again."""
    return "," in answer and any(
        same_value(answer, ", ".join(items)) for items in (parts, dict.fromkeys(parts))
    )


def _without_layout(latex: str) -> str:
    return re.sub(r"\\(?:left|right)\b|(?<=\\)[dt](?=frac)|(?<!\d)\s+|\s+(?!\d)", "", latex)


def states_value(statement: Statement, answer: str) -> bool:
    if statement.form == "boxed":
        parts = statement.parts
        # Several boxes are one answer if they agree, or if the answer is itself a list.
        agree = all(same_value(answer, part) for part in parts)
        right = agree or (len(statement.listed) > 1 and _lists(answer, statement.listed))
        right = right and not _DENIAL.search(statement.before)
    else:
        right = _sentence_states(statement, answer)
    return right and not _hedged(statement, answer)


def _sentence_states(statement: Statement, answer: str) -> bool:
    sentence = statement.parts[0].strip().rstrip(".。!")
    expected = read_quantity(answer)
    spans = [next(filter(None, span.groups())) for span in _MATHS_SPAN.finditer(sentence)]
    words = _WORD.search(_MATHS_SPAN.sub(" ", sentence))
    if expected and (read_quantity(sentence) or not _is_algebra(spans if words else [sentence])):
        return _sentence_gives(statement, expected)
    if not words:
        return same_value(answer, _MATHS_SPAN.sub(lambda span: next(filter(None, span.groups())), sentence))
    if not spans:
        # "It equals 2x + 1": the stretch between words that holds the most maths.
        stretches = [
            part.strip(" ,:") for part in re.split(rf"{_WORD.pattern}|\b(?:is|be|so|of|as|it)\b", sentence)
        ]
        spans = [part for part in stretches if re.search(r"[\d\\^+]", part)]
    if not spans or _DENIAL.search(sentence[: sentence.rfind(spans[-1])]):
        return False
    if len(spans) > 1 and (DOUBT.search(sentence) or "," in answer):
        if _lists(answer, spans):
            return True
        if DOUBT.search(sentence):
            return all(same_value(answer, span) for span in spans)
    return same_value(answer, spans[0 if statement.form == "marked" else -1])


def _is_algebra(spans: list[str]) -> bool:
    """Whether picking a number out would misread it, as the 2 of 2\\sqrt{3} or the 3 of 5 - 3."""
    return any(_ALGEBRA.search(NUMBER.sub("1", plain(span).rpartition("=")[2].strip())) for span in spans)


def _sentence_gives(statement: Statement, expected: Quantity) -> bool:
    """A marked answer is the first number, after any "="; in prose it is the last, or the one in bold."""
    sentence = statement.parts[0]
    if statement.form == "prose" and _breaks_off(statement):
        return False
    if statement.form == "prose" and not re.search(r"\d", sentence):
        # A closing pleasantry is passed over.
        sentence = next(
            (line for line in reversed(statement.before.split("\n")[-2:]) if re.search(r"\d", line)), sentence
        )
    bold = [plain(part) for part in re.findall(r"\*\*([^*]*\d[^*]*)\*\*", sentence)]
    text = re.sub(r"(?i)\bstep \d+|, not \S*\d\S*", "", with_decimal_points(plain(sentence)))
    if not re.search(r"\d", text) and (statement.form == "marked" or len(statement.text.split()) <= 2):
        text = with_digits(text)
    introduced = statement.form == "prose" or _WORD.search(re.split(r"\d", text)[0])
    if introduced and len(bold) == 1 and not DOUBT.search(text) and "=" not in text:
        text = with_decimal_points(bold[0])
    without_asides = re.sub(r"\((?![^()]*\b(?:or|maybe|possibly)\b)[^()]*\)", " ", text)
    text = without_asides if re.search(r"\d", without_asides) else text
    if statement.form == "marked":
        text = re.split(r",? (?:because|since|which)\b", text)[0]
    text = text.rpartition("=")[2] if re.search(r"=[^=]*\d[^=]*$", text) and not DOUBT.search(text) else text
    numbers = list(NUMBER.finditer(text))
    if not numbers:
        return False
    place = (
        0 if statement.form == "marked" or ("=" in sentence and not DOUBT.search(text)) else len(numbers) - 1
    )
    results = [at for at, number in enumerate(numbers) if not _CIRCUMSTANCE.search(text[: number.start()])]
    if results and place not in results and not DOUBT.search(text):
        place = results[-1 if place else 0]
    chosen = numbers[place]
    if _DENIAL.search(text[: chosen.start()]) or _in_expression(text, chosen):
        return False
    if _has_remainder(chosen, numbers[place + 1 : place + 2]):
        return False
    offered = [chosen]
    for neighbour in numbers[max(0, place - 1) : place] + numbers[place + 1 : place + 2]:
        gap = text[min(chosen.end(), neighbour.end()) : max(chosen.start(), neighbour.start())]
        # "17 apples, 18 apples" is a list too.
        repeated = re.fullmatch(r"( [a-z]+)[,;] ", gap)
        listed = repeated and text[max(chosen.end(), neighbour.end()) :].startswith(repeated[1])
        if DOUBT.search(gap) or _LIST_GAP.fullmatch(gap) or listed:
            offered.append(neighbour)
    return all((value := quantity_of(number)) and expected.equals(value) for number in offered)


def _breaks_off(statement: Statement) -> bool:
    """Whether the response was cut off in its working, whose last number would be right only by luck."""
    last = statement.parts[0].rstrip()
    is_bare_words = last[-1].isalpha() and last.isascii() and not re.search(r"\d", last)
    return bool(_DANGLING.search(last) or (statement.before and is_bare_words))


def _has_remainder(number: re.Match[str], following: list[re.Match[str]]) -> bool:
    """Whether a smaller unit follows, as in "2 hours 30 minutes"."""
    if not following or not re.fullmatch(
        r" [a-z]+,?(?: and)? ", number.string[number.end() : following[0].start()]
    ):
        return False
    large, small = (leading_unit(number.string[found.end() :]) for found in (number, following[0]))
    return bool(large and small and large.measure == small.measure and small.size < large.size)


def _in_expression(text: str, number: re.Match[str]) -> bool:
    before, after = text[: number.start()], text[number.end() :]
    return bool(
        re.search(r"(?:[\^√±{]|sqrt ?\(?|[\d)] ?[-+*/×:] ?)$", before)
        or _OPERATOR_BEFORE.search(before)
        or _OPERATOR_AFTER.match(after)
        or re.match(r" ?[\^√π]| ?\\[a-z]| ?(?:pi|sqrt)\b|[²³]| ?[-+*/×:] ?[\d(]|[xyzni]\b", after)
    )


_OTHER = r"(?P<other>-?\d*\\(?:[dt]?frac|sqrt|pi)(?:\{(?:[^{}]|\{[^{}]*\})*\})*|-?\$?\d[\d,./]*(?<![,.])%?)"
_OPEN = r"(?:[\s$(*,]|\\[(\[]|\b[a-z] ?=)*"
_ALTERNATIVE_AFTER = re.compile(
    r"(?:[\s$.,;(*}]|\\[)\]]|\\text\{)*(?:[a-z]+,? )?"
    r"(?:(?:but|though|although|it|this|that|the answer|is)\b[ ,]*)*"
    rf"(?:(?:{DOUBT.pattern})[ ,]*(?:(?:it|it's|is|the answer|even)\b *)*)+"
    rf"{_OPEN}{_OTHER}(?! ?[-+*/=×^] ?\d)"
    r"(?P<unit> (?!if\b|depending\b|instead\b|as\b|too\b)[a-z]+)?",
    re.IGNORECASE,
)
# The side of an equation is working: "2x = 10, or x = \boxed{5}".
_ALTERNATIVE_BEFORE = re.compile(
    rf"(?<![\w^{{=.,-])(?<!= ){_OTHER}(?:[\s$.,;*]|\\[)\]])*(?:\b(?:or|maybe|perhaps|possibly)\b[ ,]*)+"
    r"(?:[\s$(*]|\\[(\[])*$",
    re.IGNORECASE,
)


def _hedged(statement: Statement, answer: str) -> bool:
    """Whether another value is offered just outside the statement: "\\boxed{5}, or maybe 6"."""
    before, after = statement.before, statement.after
    if statement.form == "prose" and DOUBT.match(statement.parts[0].strip()):
        before += " or "
    earlier = before.rpartition("\n")[2].strip()
    bare = (
        statement.form == "prose" and not _WORD.search(statement.parts[0]) and "=" not in statement.parts[0]
    )
    # Bare values, a line each, are a list of guesses.
    if bare and re.fullmatch(_OTHER, earlier) and not _restates(answer, earlier):
        return True
    following = _ALTERNATIVE_AFTER.match(after)
    # "2 hours, or 120 minutes" says one thing twice.
    if (
        following
        and following["unit"]
        and following["unit"] not in before + after[: following.start("other")]
    ):
        following = None
    found = [following, _ALTERNATIVE_BEFORE.search(before)]
    return any(other and not _restates(answer, other["other"]) for other in found)


def _restates(answer: str, other: str) -> bool:
    """Whether `other` is the answer again, perhaps rounded: "1/3, or 0.33"."""
    expected, given = read_quantity(answer), read_quantity(other)
    if expected and given and given.places and expected.value.denominator > 1 and not expected.places:
        return abs(expected.value - given.value) < Fraction(1, 10**given.places)
    return same_value(answer, other) or bool(given and given.places > 1 and not expected)
