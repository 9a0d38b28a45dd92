"""Hints of growing length: the first steps of a solution (GHPO, SEELE), or part of the rubric."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from rubricmill.giveaways import gives_away
from rubricmill.records import Criterion, Message, RoutedPrompt
from rubricmill.templates import Templates

# A hint leaves the policy at least this much of the solution to find.
LEFT_TO_FIND = 0.2

_CALCULATOR_NOTE = re.compile(r"<<[^<>\n]*>>")
_STEP_END = re.compile(r"(?<=\n)|(?<=[^\d\s][.!?] )|(?<=\d[.!?] )(?<!^\d\. )(?=[A-Z])|(?<=。)", re.MULTILINE)
_CONCLUSION = re.compile(r"\\boxed|\\fbox|^\s*#### *\S+\s*$|\banswer(?: is|\W*:)", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    origin: Literal["reference", "teacher", "rubric"]
    share: float
    hint: str
    rendered: list[Message]


def from_solution(
    prompt: RoutedPrompt,
    solution: str,
    origin: Literal["reference", "teacher"],
    grades: int,
    templates: Templates,
) -> list[Candidate]:
    """Up to `grades` beginnings of the solution, shortest first. All end before the answer first appears."""
    if prompt.tests:
        steps = solution.splitlines(keepends=True)
    else:
        steps = _STEP_END.split(_CALCULATOR_NOTE.sub("", solution))
    steps = _joined_blanks(steps)
    shown = steps[: math.floor(len(steps) * (1 - LEFT_TO_FIND))]
    safe = list(takewhile(lambda step: not _reveals(step, prompt), shown))
    candidates = []
    for count in _graded(len(safe), grades):
        hint = "".join(safe[:count]).rstrip().lstrip("\n")
        # An answer of several words may straddle two steps.
        if not _reveals(hint, prompt):
            question = templates.render("hint", question=prompt.rendered[-1].content, hint=hint)
            candidates.append(Candidate(origin, count / len(steps), hint, _asking(prompt, question)))
    return candidates


def from_rubric(
    prompt: RoutedPrompt, criteria: Sequence[Criterion], grades: int, templates: Templates
) -> list[Candidate]:
    """Ever more of the criteria, the weightiest first."""
    ranked = sorted(criteria, key=lambda criterion: -criterion.weight)
    candidates = []
    for count in _graded(len(ranked), grades):
        hint = templates.render(
            "scaffold",
            wanted=[criterion.text for criterion in ranked[:count] if criterion.kind != "pitfall"],
            pitfalls=[criterion.text for criterion in ranked[:count] if criterion.kind == "pitfall"],
        )
        question = f"{prompt.rendered[-1].content}\n\n{hint}"
        candidates.append(Candidate("rubric", count / len(ranked), hint, _asking(prompt, question)))
    return candidates


def _graded(most: int, grades: int) -> list[int]:
    return sorted({math.ceil(most * grade / grades) for grade in range(1, grades + 1)} - {0})


def _asking(prompt: RoutedPrompt, question: str) -> list[Message]:
    return [*prompt.rendered[:-1], Message(role="user", content=question)]


def _joined_blanks(pieces: Sequence[str]) -> list[str]:
    steps: list[str] = []
    for piece in pieces:
        if piece.strip():
            steps.append(piece)
        elif steps:
            steps[-1] += piece
    return steps


def _reveals(text: str, prompt: RoutedPrompt) -> bool:
    if prompt.answer is None or prompt.answer_kind is None:
        return False
    if _CONCLUSION.search(text):
        return True
    if prompt.answer_kind != "choice":
        return gives_away(text, prompt.answer)
    letter = prompt.answer.strip("(). ").upper()[:1]
    options = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", prompt.choices, strict=False))
    # "A" and "I" are also words, as in "A triangle", but not in "A is right".
    as_word = r"(?! (?!is\b|was\b|and\b|or\b)[a-z])" if letter in "AI" else ""
    named = re.search(rf"(?:(?i:(?:option|choice) {letter})|\b{letter}{as_word})\b", text)
    return bool(named) or (letter in options and gives_away(text, options[letter]))
