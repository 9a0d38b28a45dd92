"""Criteria that give our own instructions back to us, and so say nothing about a response."""

import re
from functools import cache

from rubricmill.core.templates import Templates

_TEMPLATES = ("write_rubric", "revise_rubric", "draft_pitfalls")
# The templates' examples, each with what a request must speak of for the example to be a fair criterion.
EXAMPLES = {
    "Gives the summary in under 50 words": r"\b(?:50|fifty)\b",
    "States a price that is not in the text": r"\bpric|\bcost|\bfees?\b|\bsell|\bsale|\bproduct|[$£€¥]",
    "Explains the cause in words that a child could follow": (
        r"\bchild|\bkids?\b|years?.old|\bsimpl|\beli5|\blike i.?m\b|\bson\b|\bdaughter|\bpupil"
    ),
    "Lists key terms without saying how they bear on the question": r"\bterms?\b|\bkey ?words?\b",
}
# These name real merits and faults of a response, and a writer does well to take them up.
SUGGESTIONS = (
    "right, complete, specific, faithful to any given text, usable as it stands",
    "invented or wrong content, filler, repetition or matter that was not asked for, and garbled or "
    "unfinished text",
    "A restatement of the request, a promise or an answer to something else",
    "an empty, evasive or off-topic reply, a copy of the request, or a bare claim of quality",
    "junk, padding or a list of key words",
)
_SUBJECT = re.compile(
    r"\W*(?:(?:a good|the) (?:response|answer)(?: to (?:this|the) request)? )?"
    r"(?:is one (?:that|which) |should |must )?",
    re.I,
)
_ABOUT_THE_RUBRIC = re.compile(
    r"(?:^(?:is )?|\b(?:start|begin|open)s? (?:with )?(?:the (?:words|phrase) )?\W?)a good response\b"
    r"|\bthis rubric\b|\bexplains, gives,? or names\b"
    r"|^(?:meets?|satisf(?:y|ies)|follows?) (?:all (?:of )?)?the (?:rubric|criteria)\W*$",
    re.I,
)
_ASKS_ABOUT_RUBRICS = re.compile(r"\brubric|\bcriteri|\bgood response", re.I)
_RUN = 3
_FEWEST_WORDS = 5
_SHARE = 0.85

Run = tuple[str, ...]


def echoes_instructions(criterion: str, asked: str) -> bool:
    """`asked` is the request. What it says too is no echo: people also ask for "one short sentence"."""
    said = _SUBJECT.sub("", criterion, count=1)
    if _ABOUT_THE_RUBRIC.search(said) and not _ASKS_ABOUT_RUBRICS.search(asked):
        return True
    words = _stems(said)
    for example, ground in EXAMPLES.items():
        if words == _stems(example):
            return not re.search(ground, asked, re.I)
    ours = _runs_of_instructions() - set(_runs(_stems(asked)))
    places = {start + step for start, run in enumerate(_runs(words)) if run in ours for step in range(_RUN)}
    return len(places) >= max(_FEWEST_WORDS, _SHARE * len(words))


def _stems(text: str) -> list[str]:
    """An order comes back as a statement: "say" as "says"."""
    return [word.removesuffix("s") for word in re.findall(r"\w+", text.casefold())]


def _runs(words: list[str]) -> list[Run]:
    return [tuple(words[start : start + _RUN]) for start in range(len(words) - _RUN + 1)]


@cache
def _runs_of_instructions() -> frozenset[Run]:
    """Of the bundled templates only, since a user's own may well hold criteria that are to be copied."""
    templates = Templates()
    text = re.sub(r"\{%.*?%\}|\{\{.*?\}\}", "\n", "\n".join(map(templates.source, _TEMPLATES)))
    for phrase in (*EXAMPLES, *SUGGESTIONS):
        text = text.replace(phrase, "\n")
    return frozenset(run for line in text.splitlines() for run in _runs(_stems(line)))
