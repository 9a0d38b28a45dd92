"""How an answer is compared."""

import re
from collections.abc import Sequence
from typing import Literal

from rubricmill.verifiers.answers.choices import letters_of
from rubricmill.verifiers.answers.final import announced
from rubricmill.verifiers.answers.numbers import read_quantity
from rubricmill.verifiers.answers.text import unwrapped

AnswerKind = Literal["number", "expression", "choice", "text"]

_FUNCTIONS = re.compile(
    r"\\[a-zA-Z]+|\b(?:sqrt|sin|cos|tan|cot|sec|csc|log|ln|exp|pi|inf|infinity|oo|or|and)\b"
)
_MATHS = re.compile(
    r"[\d\\^=+*/<>√π∞]|^[(\[{].*,.*[)\]}]$|^-?[a-z]$|\b[a-zA-Z] ?- ?[a-z]\b|\b[a-z] ?- ?[A-Z]\b"
)
# A clock time, a date, a range, a version, a code, a title: as arithmetic they would equal other things.
_LITERAL = re.compile(
    r"\d{1,2}:\d\d(?::\d\d)? ?[ap]\.?m\.?|\d{4}-\d\d-\d\d|\d+/\d+/\d{4}|v?\d+(?:\.\d+){2,}|[A-Za-z]\+\+"
    r"|\d+ ?[-–] ?\d+|0\d{3,}|0x[\da-f]+|\d+(?-i:(?: [A-Z][a-z]+){2,})"
    r"|\d\d?(?:st|nd|rd|th)? (?:january|february|march|april|may|june|july"
    r"|august|september|october|november|december)",
    re.I,
)
_FORMULA = re.compile(r"(?:[A-Z][a-z]?\d*){2,}")


def bare(answer: object) -> str:
    """An answer without the box, the `####` or the words that a dataset put around it."""
    text = "" if answer is None else str(answer).strip()
    if "\\boxed" in text or "####" in text or re.match(r"(?i)(?:the )?(?:final )?answer(?::| is\b)", text):
        text = announced(text) or text
    return re.sub(r"(?i)^(?:approximately|about|approx\.) (?=-?\$?\d)", "", text)


def kind_of(answer: str, choices: Sequence[str] = ()) -> AnswerKind:
    answer = bare(answer)
    text = unwrapped(answer)
    if (
        letters_of(text, choices)
        if choices
        else re.fullmatch(r"(?:Option )?\(?[A-J][).]?(?:, ?[A-J])*|\([a-j]\)", text)
    ):
        return "choice"
    if _LITERAL.fullmatch(text) or _FORMULA.fullmatch(text):
        return "text"
    if read_quantity(answer):
        return "number"
    # Units and other words inside \text do not make an expression text.
    symbols = re.sub(r"\\(?:text|mathrm|mbox|begin|end|operatorname)\w*\s*\{[^{}]*\}", " ", answer)
    has_words = re.search(r"[^\W\d_]{4,}|[A-Z][a-z]{2}|[^\x00-\u2fff]", _FUNCTIONS.sub(" ", symbols))
    if has_words and not re.search(r"\\[a-zA-Z]{2}|\^", symbols):
        return "text"
    return "expression" if _MATHS.search(text) else "text"
