"""What can be seen to be wrong with a criterion without grading anything."""

import re
import unicodedata
from collections.abc import Sequence

from rubricmill.core.records import Message
from rubricmill.stages.rubrics.echoes import echoes_instructions
from rubricmill.stages.rubrics.records import DraftCriterion

FLAWS = {
    "unquoted": "the prompt does not hold the words that were quoted for this hard rule",
    "refers_to_examples": "it speaks of responses that the judge will not see",
    "echoes_instructions": "it repeats what the writer was told, or speaks of the rubric itself",
    "unclear_polarity": "a pitfall is met when the bad thing happens, but this is worded as the good thing",
    "unsupported": "no passage holds the words that were quoted for this fact",
    "polarity_in_doubt": "it may be the fault or its absence; if pitfalls here are always the fault, set "
    "`pitfall_wording: fault`",
    "no_points": "it is worth no points",
    "duplicate": "the same words stand earlier in the rubric",
}

_EXAMPLES = re.compile(
    r"\b(?:(?i:example|response) (?:#?\d|[A-H])(?![\w'’])"
    r"|(?i:(?:better|worse|preferred|rejected|chosen|other|reference) (?:response|example)s?\b))"
)
_AVOIDANCE = re.compile(
    r"(?:the (?:response|answer) )?(?:(?:should |must )?avoids?|must not|should not|is free (?:of|from))\b",
    re.I,
)


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def jaccard(left: set[str], right: set[str]) -> float:
    return len(left & right) / (len(left | right) or 1)


def stands_in(quote: str, text: str) -> bool:
    """Whether the text holds the quotation, whatever its case, spacing and punctuation."""
    wanted, words = " ".join(words_of(quote)), " ".join(words_of(text))
    # Scripts without spaces have no word boundaries to respect.
    return bool(wanted) and (f" {wanted} " in f" {words} " or (not wanted.isascii() and wanted in words))


def worded_as_avoidance(text: str) -> bool:
    return _AVOIDANCE.match(text) is not None


def flaw_of(criterion: DraftCriterion, conversation: Sequence[Message], earlier: Sequence[str]) -> str | None:
    """A key of `FLAWS`, if one applies."""
    asked = "\n".join(message.content for message in conversation if message.role != "assistant")
    if criterion.kind == "hard_rule" and not stands_in(criterion.quote or "", asked):
        return "unquoted"
    if any(not stands_in(found[0], asked) for found in _EXAMPLES.finditer(criterion.text)):
        return "refers_to_examples"
    if echoes_instructions(criterion.text, asked):
        return "echoes_instructions"
    if criterion.kind == "pitfall" and worded_as_avoidance(criterion.text):
        return "unclear_polarity"
    if any(criterion.text.casefold().split() == text.casefold().split() for text in earlier):
        return "duplicate"
    return None
