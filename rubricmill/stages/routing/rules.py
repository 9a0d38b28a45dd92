"""What rules alone can tell of a prompt's answer."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import polars as pl

from rubricmill.core.records import AnswerKind
from rubricmill.stages.shared.giveaways import gives_away
from rubricmill.verifiers import answers, programs

Format = AnswerKind | Literal["code"]

# Raise it when the same prompt could be routed another way, so that builds route again.
REVISION = 2

SURELY_SHORT = 4
SURELY_LONG = 12
"""Between so many words, only a model can tell a name from a sentence that has many right wordings."""

FORMATS: tuple[Format, ...] = ("number", "expression", "choice", "text", "code")

_PLACEHOLDERS = (
    *("", "proof", "notfound", "answers will vary", "answers may vary", "answers vary", "n/a", "tbd", "todo"),
    *("see solution", "see explanation", "see proof", "see above", "see below"),
)
PLACEHOLDER = pl.col("answer").str.strip_chars(" .\n").str.to_lowercase().is_in(_PLACEHOLDERS)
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
_OWN_CODE_FORMAT = re.compile(r"code (?:block|fence)|delimiters|backticks|only (?:the )?code", re.IGNORECASE)

# Most answers in a large pool are the same few small numbers.
_kind_of = lru_cache(maxsize=8192)(answers.kind_of)


def comparison_for(answer: str | None, choices: Sequence[str]) -> AnswerKind | Literal["unsure"] | None:
    """How code compares the answer. None where it cannot."""
    if answer is None or answer.strip(" .\n").lower() in _PLACEHOLDERS:
        return None
    kind = _kind_of(answer, tuple(choices))
    words = len(answer.split()) + len(_UNSPACED.findall(answer)) // 3
    if kind == "expression" and words > SURELY_SHORT and _is_sentence(answer):
        return None
    if kind != "text":
        return kind
    if words <= SURELY_SHORT:
        return "text"
    return "unsure" if words <= SURELY_LONG and "\n" not in answer.strip() else None


def _is_sentence(answer: str) -> bool:
    """Words around a formula can be put in many ways, and math-verify would multiply their letters."""
    words = _PROSE_WORD.findall(_NOT_PROSE.sub(" ", answer))
    return len(words) >= 2 and any(len(word) > 3 and set(word) & set("eiou") for word in words)


def listed_choices(question: str, answer: str) -> list[str]:
    """The options that the question lists, a line each, if the answer names one of them."""
    lines = _OPTION_LINE.findall(question)
    labels, options = "".join(label.upper() for label, _ in lines), [text.strip() for _, text in lines]
    if len(labels) < 2 or not "ABCDEFGHIJ".startswith(labels):
        return []
    return options if answers.kind_of(answer, options) == "choice" else []


def flags_for(question: str, answer: str, kind: AnswerKind, choices: Sequence[str]) -> list[str]:
    if len(choices) == 2 or answer.strip(" .").casefold() in _TWO_WAY:
        return ["guessable"]
    return ["answer_in_prompt"] if kind != "choice" and gives_away(question, answer) else []


def instruction_for(wanted: Format) -> str:
    return programs.FORMAT_INSTRUCTION if wanted == "code" else answers.format_instruction(wanted)


def render(messages: list[dict[str, str]], system: str | None, wanted: Format | None) -> list[dict[str, str]]:
    """The conversation with the source's system prompt, and the answer format unless it names its own."""
    if system and messages[0]["role"] == "system":
        messages = [{"role": "system", "content": f"{system}\n\n{messages[0]['content']}"}, *messages[1:]]
    elif system:
        messages = [{"role": "system", "content": system}, *messages]
    own_format = _OWN_CODE_FORMAT if wanted == "code" else _OWN_FORMAT
    if wanted is None or any(own_format.search(message["content"]) for message in messages):
        return messages
    *earlier, last = messages
    return [*earlier, last | {"content": f"{last['content']}\n\n{instruction_for(wanted)}"}]
