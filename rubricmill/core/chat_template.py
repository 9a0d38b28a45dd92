"""What a tokenizer's chat template writes for tools, found by rendering with them and without."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import jinja2

from rubricmill.core.calls import Call

_SYSTEM, _ASKED, _SAID, _ASKED_AGAIN, _FIRST, _SECOND = (f"Zq{word}qZ" for word in "ABCDEF")
_SLOT = re.compile(r"Zq[A-F]qZ")
_PIECE = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]+\]|\w+|.", re.DOTALL)
_OPENING = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": _ASKED}]


class Unrendered(Exception):
    """The template refuses it, or leaves it out."""


def calling(calls: Sequence[Call], content: str = "", first: int = 0) -> dict[str, Any]:
    """A message as transformers takes it. Mistral wants ids of nine letters and digits."""
    listed = [
        {"id": f"call{number:05d}", "type": "function", "function": vars(call)}
        for number, call in enumerate(calls, start=first)
    ]
    return {"role": "assistant", "content": content, "tool_calls": listed}


class ChatTemplate:
    def __init__(self, tokenizer: Any, options: Mapping[str, Any] | None = None) -> None:
        self._tokenizer, self._options = tokenizer, dict(options or {})
        self._skeletons: dict[bool, str] = {}
        self._is_dated = "strftime_now" in str(getattr(tokenizer, "chat_template", ""))

    def around_system(self, tools: Sequence[Mapping[str, Any]]) -> tuple[str, str, str]:
        """What the tools add before the system text, after it, and before the user's first turn."""
        plain = _gaps_in(self._skeleton(answered=False), len(_OPENING))
        native = self._gaps(_OPENING, list(tools))
        before, between, last = (_added(*pair) for pair in zip(native, plain, strict=True))
        if not all(tool["function"]["name"] in before + between + last for tool in tools):
            raise Unrendered
        if between and native[1].startswith(plain[1]):
            return before, last, between
        return (
            before,
            native[1].removesuffix(plain[1]) if native[1].endswith(plain[1]) else between + last,
            "",
        )

    def calls(self, calls: Sequence[Call]) -> str:
        plain = self._skeleton(answered=True)
        written = _added(self._text([*_OPENING, calling(calls)], generate=False), plain)
        if not all(call.name in written for call in calls):
            raise Unrendered
        # Gemma opens the result as soon as the call is over.
        return written.removesuffix("<|tool_response>").strip()

    def around_results(self) -> tuple[str, str, str]:
        """All that stands between a call and its result, between two results, and before the next turn."""
        call = Call("f", {"k": _SAID})
        results = [
            {"role": "tool", "name": call.name, "tool_call_id": f"call{number:05d}", "content": text}
            for number, text in enumerate((_FIRST, _SECOND))
        ]
        *_, opening, closing = self._gaps([*_OPENING, calling([call]), results[0]], slots=4)
        between = closing + opening
        with suppress(Unrendered):
            between = self._gaps([*_OPENING, calling([call]), *results], slots=5)[-2]
        return opening, between, closing

    def results_in_user_turn(self) -> tuple[str, str, str]:
        """The same, for a template that writes results as a turn of the user, and less that turn's marks."""
        opening, between, closing = self.around_results()
        again = [{"role": "assistant", "content": _SAID}, {"role": "user", "content": _ASKED_AGAIN}]
        *_, to_user, to_policy = self._gaps([*_OPENING, *again])
        _, found, inside = opening.rpartition(to_user)
        if not (found and inside.strip() and closing.endswith(to_policy)):
            raise Unrendered
        return inside, between, closing.removesuffix(to_policy)

    def _gaps(self, messages: list[Any], tools: Any = None, slots: int | None = None) -> list[str]:
        return _gaps_in(self._text(messages, tools), slots or len(messages))

    def _skeleton(self, *, answered: bool) -> str:
        """With no tools. It is the same for every row, unless it holds the date, which moves at midnight."""
        if self._is_dated or answered not in self._skeletons:
            said = [{"role": "assistant", "content": _SAID}] if answered else []
            self._skeletons[answered] = self._text([*_OPENING, *said], generate=not answered)
        return self._skeletons[answered]

    def _text(self, messages: list[Any], tools: Any = None, *, generate: bool = True) -> str:
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages, tools=tools, tokenize=False, add_generation_prompt=generate, **self._options
                )
            )
        except (jinja2.TemplateError, TypeError, ValueError, LookupError, AttributeError) as error:
            raise Unrendered from error


def _gaps_in(text: str, slots: int) -> list[str]:
    gaps = _SLOT.split(text)
    if len(gaps) != slots + 1:
        raise Unrendered
    return gaps


def _added(longer: str, shorter: str) -> str:
    """Less what both begin and end with, in whole marks and words."""
    pieces, others = _PIECE.findall(longer), _PIECE.findall(shorter)
    for _ in ("beginning", "end"):
        shared = len([*takewhile(lambda pair: pair[0] == pair[1], zip(pieces, others, strict=False))])
        pieces, others = pieces[shared:][::-1], others[shared:][::-1]
    return "".join(pieces)
