"""Hints of growing length: the first steps of a solution (GHPO, SEELE), or part of the rubric."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from rubricmill.core.records import Criterion, Message, RoutedPrompt
from rubricmill.core.templates import Templates
from rubricmill.verifiers.kinds import load

# A hint leaves the policy at least this much of the solution to find.
LEFT_TO_FIND = 0.2

# GSM8K's calculator notes, and the code of MATH's drawings.
_MARKUP = re.compile(r"<<[^<>\n]*>>|\[asy\].*?\[/asy\]", re.DOTALL)
_DISPLAY = re.compile(r"\s*(?:\\\[|\$\$|\\begin\{)")
_STEP_END = re.compile(r"(?<=\n)|(?<=[^\d\s][.!?] )|(?<=\d[.!?] )(?<!^\d\. )(?=[A-Z])|(?<=。)", re.MULTILINE)


@dataclass(frozen=True)
class HintedPrompt:
    origin: Literal["reference", "teacher", "rubric"]
    share: float
    hint: str
    rendered: list[Message]


def from_solution(
    prompt: RoutedPrompt,
    solution: str,
    origin: Literal["reference", "teacher"],
    most: int,
    templates: Templates,
) -> list[HintedPrompt]:
    """Up to `most` beginnings of the solution, shortest first. All end before the answer first appears."""
    is_code = any(load(entry).usual_domain() == "code" for entry in prompt.verifiers)
    pieces = solution.splitlines(keepends=True) if is_code else _STEP_END.split(_MARKUP.sub("", solution))
    steps = _whole_steps(pieces)
    shown = steps[: math.floor(len(steps) * (1 - LEFT_TO_FIND))]
    safe = list(takewhile(lambda step: not _reveals(step, prompt), shown))
    hinted = []
    for count in _lengths(len(safe), most):
        hint = "".join(safe[:count]).rstrip().lstrip("\n")
        # An answer of several words may straddle two steps.
        if not _reveals(hint, prompt):
            question = templates.render("hint", question=prompt.rendered[-1].content, hint=hint)
            hinted.append(HintedPrompt(origin, count / len(steps), hint, _asking(prompt, question)))
    return hinted


def from_rubric(
    prompt: RoutedPrompt, criteria: Sequence[Criterion], most: int, templates: Templates
) -> list[HintedPrompt]:
    """Ever more of the criteria, the weightiest first."""
    ranked = sorted(criteria, key=lambda criterion: -criterion.weight)
    hinted = []
    for count in _lengths(len(ranked), most):
        hint = templates.render(
            "scaffold",
            wanted=[criterion.text for criterion in ranked[:count] if criterion.kind != "pitfall"],
            pitfalls=[criterion.text for criterion in ranked[:count] if criterion.kind == "pitfall"],
        )
        question = f"{prompt.rendered[-1].content}\n\n{hint}"
        hinted.append(HintedPrompt("rubric", count / len(ranked), hint, _asking(prompt, question)))
    return hinted


def _lengths(longest: int, most: int) -> list[int]:
    return sorted({math.ceil(longest * step / most) for step in range(1, most + 1)} - {0})


def _asking(prompt: RoutedPrompt, question: str) -> list[Message]:
    return [*prompt.rendered[:-1], Message(role="user", content=question)]


def _whole_steps(pieces: Sequence[str]) -> list[str]:
    """Blank lines and displayed formulas stay with the words that lead to them."""
    steps: list[str] = []
    for piece in pieces:
        if steps and (not piece.strip() or _DISPLAY.match(piece) or _leaves_display_open(steps[-1])):
            steps[-1] += piece
        elif piece.strip():
            steps.append(piece)
    return steps


def _leaves_display_open(step: str) -> bool:
    opened = step.count("\\[") - step.count("\\\\[") + step.count("\\begin{")
    return opened > step.count("\\]") + step.count("\\end{") or step.count("$$") % 2 == 1


def _reveals(text: str, prompt: RoutedPrompt) -> bool:
    return any(load(entry).is_revealed_by(text) for entry in prompt.verifiers)
