"""From what a model wrote to what was asked for: past think blocks, code fences and bare LaTeX."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from rubricmill.core.thinking import lost_its_marks, past_first_block, with_thinking
from rubricmill.models.calls import Completion

T = TypeVar("T", bound=BaseModel)

# These begin with a letter that JSON takes for an escape: `\times` would be read as a tab and "imes".
_LATEX = (
    r"[bf][a-zA-Z]"
    r"|(?:t(?:imes|ext[a-z]*|heta|anh?|au|op?|frac|ilde|riangle[a-z]*|herefore)"
    r"|r(?:ight[a-z]*|ho|angle|ceil|floor|vert|m)"
    r"|n(?:eq|eg|abla|otin|ot|mid|leq|geq|ewline|exists))(?![a-zA-Z])"
)
_BACKSLASH = re.compile(rf'\\(?:(?!{_LATEX})(?P<escape>["\\/bfnrt]|u[0-9a-fA-F]{{4}}))?')
_OBJECT_START = re.compile(r'\{\s*["}]')


def as_sampled(completion: Completion) -> str:
    """What a trainer would decode: a server's reasoning parser is undone."""
    if not completion.reasoning:
        unclosed = completion.cut_off and lost_its_marks(completion.content)
        return f"<|channel>{completion.content}" if unclosed else completion.content
    if completion.content:
        return with_thinking(completion.reasoning, completion.content.lstrip("\r\n"))
    return f"<think>\n{completion.reasoning.strip()}" if completion.cut_off else completion.reasoning


def answer_of(completion: Completion) -> str:
    """The reply without its reasoning."""
    text = completion.content.strip()
    if not text:
        # A reasoning parser files the whole answer as reasoning when the model skips its think block.
        return "" if completion.cut_off else completion.reasoning.strip()
    is_answer = completion.reasoning or text.startswith(("{", "```"))
    return past_first_block(text, may_be_open=not is_answer).strip()


def parse(completion: Completion, shape: type[T]) -> T:
    """The last JSON object of the shape. Raises ValueError in words that the model can act on."""
    if completion.refused:
        raise ValueError(f"it was a refusal: {completion.content[:200]}")
    answer = answer_of(completion)
    if completion.cut_off and not answer.startswith(("{", "```")):
        raise ValueError("it was cut off at the token limit")
    problem = None
    for candidate in reversed(list(_objects(answer))):
        try:
            return shape.model_validate_json(json.dumps(candidate))
        except ValidationError as error:
            problem = problem or _described(error)
            if isinstance(candidate, dict) and candidate.keys() & shape.model_fields.keys():
                # This is the answer, and it is wrong. An earlier object is a draft or a quotation.
                break
    if completion.cut_off:
        raise ValueError("it was cut off at the token limit")
    raise ValueError(problem or "it held no valid JSON object")


def _objects(text: str) -> Iterator[Any]:
    """The outermost objects. No part of a broken one may pass for the whole."""
    text = _BACKSLASH.sub(lambda found: found[0] if found["escape"] else "\\\\", text)
    position = 0
    while start := _OBJECT_START.search(text, position):
        if position and text[position : start.start()].strip() == ",":
            raise ValueError("it held a list of objects, and not one")
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            end = _balanced_end(text, start.start())
            if end is None or not _OBJECT_START.search(text, end):
                raise ValueError("its JSON was broken or incomplete") from None
            position = end
        else:
            yield value


def _balanced_end(text: str, start: int) -> int | None:
    depth = 0
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return None


def _described(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, item['loc'])) or 'the object'}: {item['msg']}" for item in error.errors()[:5]
    )


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)
