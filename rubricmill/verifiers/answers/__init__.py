"""Final answers: numbers, expressions, sets and intervals, multiple choice, and short text."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rubricmill.core.thinking import visible_text
from rubricmill.verifiers.answers.choices import chosen_letters, letters_of
from rubricmill.verifiers.answers.final import DOUBT, Statement, announced, final_statement
from rubricmill.verifiers.answers.kinds import AnswerKind, bare
from rubricmill.verifiers.answers.kinds import kind_of as kind_of
from rubricmill.verifiers.answers.maths import same_value, states_value
from rubricmill.verifiers.answers.text import same_text, states_text, unwrapped

__all__ = ["equivalent", "matches"]


def matches(
    response: str,
    answer: str,
    *,
    kind: AnswerKind | None = None,
    choices: Sequence[str] = (),
    thinking: bool = False,
) -> bool:
    """Whether the response's final answer is `answer`, and nothing else beside it.

    `kind` is inferred if left out. With `choices`, an option's text counts as its letter. With `thinking`,
    a response that has no closing think tag has no answer. It is safe from any thread, and always returns.
    """
    answer = bare(answer)
    statement = final_statement(visible_text(response or "", thinking))
    if not answer or statement is None:
        return False
    kind = kind or kind_of(answer, choices)
    if statement.form == "marked":
        return all(
            _states(replace(statement, parts=[part]), answer, kind, choices) for part in statement.parts
        )
    if _states(statement, answer, kind, choices):
        return True
    # A box or an <answer> tag may hold a whole sentence.
    sentence = (
        unwrapped(statement.parts[0]) if statement.form == "boxed" and len(statement.parts) == 1 else ""
    )
    if not re.match(r"[A-Za-z]{2,},? [a-z]{2}", sentence) or DOUBT.search(sentence) or "\n" in sentence:
        return False
    return _states(replace(statement, parts=[sentence], form="marked"), answer, kind, choices)


def _states(statement: Statement, answer: str, kind: AnswerKind, choices: Sequence[str]) -> bool:
    if kind == "choice" and (letters := letters_of(answer, choices)):
        return chosen_letters(statement, choices) == letters
    # "(B) Paris" is given by its letter or by its text.
    if labelled := re.fullmatch(r"\(?([A-J])\) ?([^()]+)", answer):
        if picked := chosen_letters(statement, choices):
            return picked == {labelled[1]}
        answer, kind = labelled[2], kind_of(labelled[2])
    if kind in ("choice", "text"):
        return states_text(statement, answer)
    return states_value(statement, answer)


def final_answer(response: str, *, thinking: bool = False) -> str | None:
    """What the response boxes or announces as its answer. None if it does neither."""
    return announced(visible_text(response, thinking))


def equivalent(first: str, second: str) -> bool:
    """Whether two short answers mean the same, such as `1/2` and `0.5`."""
    first, second = bare(first), bare(second)
    if first == second:
        return True
    kinds = {kind_of(first), kind_of(second)}
    if "choice" in kinds:
        return letters_of(first) == letters_of(second)
    if "text" in kinds and same_text(first, second):
        return True
    return kinds != {"text"} and (same_value(first, second) or same_value(second, first))
