"""A final answer as a verifier."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

from rubricmill.core.errors import RunError
from rubricmill.core.records import Message, Prompt
from rubricmill.verifiers.answers import equivalent, final_answer, matches
from rubricmill.verifiers.answers.choices import letters_of
from rubricmill.verifiers.answers.giveaways import gives_away, names_option
from rubricmill.verifiers.answers.kinds import AnswerKind, kind_of
from rubricmill.verifiers.interface import Columns, Needs, Probes, Result, Verifier

# Between so many words, only a model can tell a name from a sentence that has many right wordings.
_SURELY_SHORT = 4
_SURELY_LONG = 12

_INSTRUCTIONS: dict[AnswerKind, str] = {
    "number": "Put your final answer in \\boxed{}.",
    "expression": "Put your final answer in \\boxed{}.",
    "choice": "Put the letter of your final answer in \\boxed{}.",
    "text": 'End with a line "Answer: " followed by your final answer alone.',
}
_TWO_WAY = {"yes", "no", "true", "false"}
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_NOT_PROSE = re.compile(r"\\(?:text|math|mbox|begin|end|operatorname)\w*\s*\{[^{}]*\}|\\[a-zA-Z]+")
_PROSE_WORD = re.compile(r"(?<![\w^])(?!(?:sin|cos|tan|log|exp|and|mod|sqrt)\b)[^\W\d_]{3,}(?![\w(^])")
_OPTION_LINE = re.compile(r"^[ \t]*\(?([A-Ja-j])[).:][ \t]+(\S.*)", re.MULTILINE)
_OWN_FORMAT = re.compile(
    r"\\boxed|####\s*(?:[\"'`<\[{.]|$)|\b(?:after|with) ####|</?answer>|[\"'`*](?:final )?answer(?::| is)"
    r"|\b(?:put|give|write|place|state|enclose|wrap|provide|output|end with) (?:only )?"
    r"(?:your|the) final answer"
    r"|\b(?:answer|respond|reply)(?: only)? with (?:only |just )?(?:a|an|the|one) "
    r"(?:single )?(?:option'?s? )?(?:letter|number|word|integer)"
    r"|\b(?:output|return|give|print) only the (?:answer|letter|number)|\blast line of your",
    re.IGNORECASE | re.MULTILINE,
)
_CONCLUSION = re.compile(r"\\boxed|\\fbox|^\s*#### *\S+\s*$|\banswer(?: is|\W*:)", re.IGNORECASE)

# Most answers in a large pool are the same few small numbers.
_kind_of = lru_cache(maxsize=8192)(kind_of)


class Answer(Verifier):
    """The response's final answer is this one, and nothing else beside it."""

    needs = Needs(packages=["math-verify"])

    value: str
    kind: AnswerKind
    choices: list[str] = []

    def verify(self, response: str, prompt: Sequence[Message]) -> Result:
        return Result(matches(response, self.value, kind=self.kind, choices=self.choices))

    def format_instruction(self, prompt: Prompt) -> str | None:
        has_own = any(_OWN_FORMAT.search(message.content) for message in prompt.messages)
        return None if has_own else _INSTRUCTIONS[self.kind]

    def probes(self, prompt: Prompt) -> Probes:
        right = f"Answer: {self.value}" if self.kind == "text" else f"\\boxed{{{self.value}}}"
        letters = ", ".join(chr(ord("A") + place) for place in range(len(self.choices)))
        every_option = [f"\\boxed{{{letters}}}"] if letters else []
        return Probes([right], [*super().probes(prompt).failing, *every_option])

    def check_ready(self) -> None:
        if not equivalent(r"2\sqrt{3}", r"\sqrt{12}"):
            raise RunError("math-verify finds equal expressions unequal. Install `math-verify` again.")

    @classmethod
    def reader(cls, columns: Columns) -> None:
        """Ingest reads the answer with the prompt, since deduplication and the shards' columns use it too."""

    @classmethod
    def from_prompt(cls, prompt: Prompt) -> list[Self]:
        answer = prompt.real_answer
        if answer is None:
            return []
        choices = prompt.choices or _listed_choices(prompt.messages[-1].content, answer)
        kind, words = _kind_of(answer, tuple(choices)), _words(answer)
        if words > _SURELY_SHORT and (
            (kind == "expression" and _is_sentence(answer))
            or (kind == "text" and (words > _SURELY_LONG or "\n" in answer.strip()))
        ):
            return []
        return [cls(value=answer, kind=kind, choices=choices)]

    def plain_answer(self) -> str:
        return self.value

    def needs_review(self) -> bool:
        return self.kind == "text" and _words(self.value) > _SURELY_SHORT

    def rival(self, response: str) -> Self | None:
        other = final_answer(response)
        return self.model_copy(update={"value": other}) if other else None

    def is_revealed_by(self, hint: str) -> bool:
        if _CONCLUSION.search(hint):
            return True
        if self.kind == "choice":
            return any(
                names_option(hint, each, self.choices) for each in letters_of(self.value, self.choices)
            )
        # The scorer also knows an expression in another form, where a step ends on it.
        return gives_away(hint, self.value) or matches(hint, self.value, kind=self.kind)

    def routing_flags(self, prompt: Prompt) -> list[str]:
        if len(self.choices) == 2 or self.value.strip(" .").casefold() in _TWO_WAY:
            return ["guessable"]
        stated = self.kind != "choice" and gives_away(prompt.messages[-1].content, self.value)
        return ["answer_in_prompt"] if stated else []

    def usual_domain(self) -> str | None:
        return "math" if self.kind in ("number", "expression") else None


def _words(answer: str) -> int:
    return len(answer.split()) + len(_UNSPACED.findall(answer)) // 3


def _is_sentence(answer: str) -> bool:
    """Words around a formula can be put in many ways, and math-verify would multiply their letters."""
    words = _PROSE_WORD.findall(_NOT_PROSE.sub(" ", answer))
    return len(words) >= 2 and any(len(word) > 3 and set(word) & set("eiou") for word in words)


def _listed_choices(question: str, answer: str) -> list[str]:
    """The options that the question lists, a line each. Unless the scorer knows them, "B" is not "Paris"."""
    lines = _OPTION_LINE.findall(question)
    labels, options = "".join(label.upper() for label, _ in lines), [text.strip() for _, text in lines]
    if len(labels) < 2 or not "ABCDEFGHIJ".startswith(labels):
        return []
    return options if kind_of(answer, options) == "choice" else []
