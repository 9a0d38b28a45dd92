"""Short answers in words."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime

from rubricmill.core.number_words import with_digits
from rubricmill.verifiers.answers.final import DOUBT, Statement

_ARTICLES = frozenset({"a", "an", "the"})
_EMOJI = re.compile("[\u2700-\u27bf\ufe0f\U0001f000-\U0001faff]")
_DATE_FORMATS = ("%Y %m %d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")
_SYNONYMS = {"true": "yes", "false": "no", "infty": "infinity", "∞": "infinity"}
_LEAD_IN = re.compile(r"\b(?:is|was|are|were|it's|be|called|at|in|on|by)\s+|:\s+|[：是]", re.IGNORECASE)
_EXPLANATION = re.compile(
    r",? (?:because|since|as|which|who)\b|(?: [-–—] |[;:])(?=.*\b(?-i:[a-z]))"
    r"| \(|\.(?= \w+ \w+ \w)|です|입니다",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(
    r"[\s$.,;(*]*(?:\\[)\]][\s.,]*)?(?:(?:but|though|it|this|that)\b[ ,]*)*(?:" + DOUBT.pattern + ")",
    re.IGNORECASE,
)


def unwrapped(text: str) -> str:
    """Text without the LaTeX and Markdown that only dress it."""
    for _ in range(2):
        text = re.sub(r"\\(?:text|math|mbox)[a-z]{0,6}\s*\{([^{}]*)\}", r"\1", text)
    return re.sub(r"\\[()\[\]]|\*\*|`", "", text).replace("\\ ", " ").strip(" \t\n$*_")


def _words(text: str) -> list[str]:
    # Accents go from Latin letters only; in other scripts a mark makes another letter.
    text = unicodedata.normalize("NFKD", unwrapped(text).casefold())
    text = re.sub(r"(?<=[a-z])[\u0300-\u036f]+|['’]|\.(?!\d)", "", text)
    text = re.sub(r"(?<!\w)-(?=\d)|(?<=\w)-$", "−", text).replace("&", " and ")
    marks = {mark for mark in set(text) if unicodedata.category(mark)[0] == "P"} - set("#%.")
    marks |= set(_EMOJI.findall(text))
    words = text.translate(dict.fromkeys(map(ord, marks), " ")).split()
    words = words[1:] if len(words) > 1 and words[0] in _ARTICLES else words
    if (number := with_digits(" ".join(words))).isdigit():
        return [number]
    return [_SYNONYMS.get(words[0], words[0])] if len(words) == 1 else words


def _date(words: list[str]) -> date | None:
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b(?: of)?", "", " ".join(words))
    for layout in _DATE_FORMATS if re.search(r"\d{4}", text) else ():
        with suppress(ValueError):
            return datetime.strptime(text, layout).date()
    return None


def same_text(answer: str, offered: str) -> bool:
    """Equal but for case, accents, punctuation and a leading article."""
    expected = _words(answer)
    if not expected:
        return answer.strip() == unwrapped(offered)
    given = _words(offered)
    if any(character.isdigit() for character in answer):
        if day := _date(expected):
            return day == _date(given)
        return re.findall(r"\d+|[^\d ]", " ".join(expected)) == re.findall(r"\d+|[^\d ]", " ".join(given))
    if "," in answer or "and" in expected:
        expected, given = ([word for word in words if word != "and"] for words in (expected, given))
    return "".join(expected) == "".join(given)


def offers_alternative(statement: Statement) -> bool:
    """Whether "or" joins the statement to something else."""
    return bool(
        _ALTERNATIVE.match(statement.after)
        or re.search(r"\b(?:or|not)(?: maybe| perhaps| the)?[\s$*\\(]*$", statement.before, re.IGNORECASE)
    )


def states_text(statement: Statement, answer: str) -> bool:
    """The statement must be the answer, not merely hold it, or a list of guesses would pass."""
    if offers_alternative(statement):
        return False
    if all(same_text(answer, part) for part in statement.parts):
        # Of bare lines, one guess a line, the last is no answer.
        earlier = statement.before.split("\n")[-1] if statement.form == "prose" else ""
        return (
            not 0 < len(earlier.split()) <= 2
            or earlier.rstrip("* ").endswith(":")
            or same_text(answer, earlier)
        )
    sentence = statement.parts[0]
    if statement.form == "boxed":
        return False
    if _words(answer) in (["yes"], ["no"]):
        opening = unwrapped(sentence if statement.form == "marked" else statement.text)
        verdicts = re.findall(
            r"(?<!not )\b(yes|no|true|false)\b(?=\s*(?:[,.!;:/(—–-]|(?:or|and|it)\b|$))",
            opening.lower(),
            re.M,
        )
        opens = bool(verdicts) and opening.lower().startswith(verdicts[0])
        if opens or statement.form == "marked":
            return opens and all(same_text(answer, verdict) for verdict in verdicts)
    if DOUBT.search(sentence) or sentence.rstrip().endswith("?"):
        return False
    if statement.form == "marked":
        # A full stop after a capital, as in "Vitamin C. It", was not taken for the sentence's end.
        ends = [found.start() for found in _EXPLANATION.finditer(sentence)]
        if any(same_text(answer, sentence[:end]) for end in ends):
            return True
        if "," in sentence or not re.match(r"(?i)(?:the|it|he|she|they|in|at|on|by)\b", sentence):
            return False
    # "The capital is Paris", or "Paris is the capital".
    leads = list(_LEAD_IN.finditer(sentence))
    if not leads or re.search(r"\b(?:not|never|wrong|incorrect)\b|n't", sentence, re.IGNORECASE):
        return False
    subject_first = leads[0][0].strip() in ("is", "was") and not re.search(r"[,;]|\b(?:but|and)\b", sentence)
    return same_text(answer, sentence[leads[-1].end() :]) or (
        subject_first and same_text(answer, sentence[: leads[0].start()])
    )
