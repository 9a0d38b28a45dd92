"""Secrets and personal data in a row: finding them, and writing placeholders over them."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.hashing import conversation_id
from rubricmill.core.records import VerifierEntry, response_key
from rubricmill.stages.shared.sources.shapes.layout import Draft
from rubricmill.stages.shared.sources.shapes.verifiers import task_is_verified


@dataclass(frozen=True)
class Pattern:
    """A match's group `it`, or else all of it, is what must not be shown."""

    what: str
    placeholder: str
    regex: re.Pattern[str]

    def redact(self, text: str) -> str:
        def cover(found: re.Match[str]) -> str:
            start, end = found.span("it" if found.groupdict().get("it") else 0)
            return text[found.start() : start] + self.placeholder + text[end : found.end()]

        return self.regex.sub(cover, text)


def _pattern(what: str, placeholder: str, *forms: str) -> Pattern:
    return Pattern(what, placeholder, re.compile("|".join(forms), re.ASCII))


# A real key mixes letters and digits, which `sk-your-key-here` and `xxxx` do not.
_MIXED = r"(?=[\w+/-]{0,80}\d)(?=[\w+/-]{0,80}[A-Za-z])"

SECRETS = (
    _pattern(
        "a private key",
        "[SECRET]",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----"
        r"(?:(?:[\w+/=\s\\:,]|-(?!-))*+-----END [A-Z ]{1,40}-----|(?:\s+[\w+/=]{16,})+)",
    ),
    _pattern(
        "an API key",
        "[SECRET]",
        rf"(?<![\w-])(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|pypi-|gsk_){_MIXED}[\w-]{{20,}}",
        r"\bhf_[A-Za-z0-9]{30,}\b",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\bAIza[\w-]{35}",
        r"(?<![\w-])eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",
    ),
    _pattern(
        "a key or token",
        "[SECRET]",
        r"(?i:bearer |(?:(?:api|access|secret)[_ -]?key|token|secret|password)[\"']?(?: ?[:=] ?| is )[\"']?)"
        rf"(?P<it>{_MIXED}[\w+/-]{{20,}}+={{0,2}})(?![(\[]|\.\w)",
    ),
    _pattern(
        "a password in an address",
        "[SECRET]",
        r"://[^\s/:@]{1,64}:(?!pass(?:word)?@|[$<{\[*])(?P<it>[^\s/@]{3,128})@",
    ),
)

PERSONAL_DATA = (
    _pattern(
        "an email address",
        "[EMAIL]",
        r"(?<![\w.%+-])(?!git@)[\w.%+-]{1,64}+@(?!example\.(?:com|org|net)\b)"
        r"(?:[A-Za-z0-9-]{1,63}\.){1,6}(?!(?:png|jpe?g|svg|T)\b)[A-Za-z]{2,24}\b(?!\()",
    ),
    _pattern(
        "a phone number",
        "[PHONE]",
        # Bare runs of digits are left alone: in these data they are nearly always arithmetic.
        r"(?<![\w()+=}])(?<![\d)}] )\+[1-9](?:[ -]?\(?\d\)?){8,14}(?![\w+*/^=]|[.,]\d| ?[+*/=])",
        r"(?<![\w+*/=.-])(?:1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.))\d{4}"
        r"(?![\w+*/=]|[.-]\d)",
        r"(?i:\b(?:(?:phone|telephone|mobile|cell|fax) number(?: is|:)?|call (?:me|us) (?:at|on)"
        r"|(?:phone|telephone|tel|mobile|cell|fax|whatsapp)(?: no)?\.?:) ?)"
        r"(?P<it>\+?\(?\d(?:[ .-]?\(?\d\)?){6,13})(?!\d)",
    ),
)

_SCORED = ("answer", "choices")
_NOT_TEXT = ("id", "source_row", "preferences")


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(_mapped(item, change) for item in value)
    if isinstance(value, Mapping):
        return {key: _mapped(item, change) for key, item in value.items()}
    return value


def _mapped_verifier(entry: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    before = json.loads(entry["arguments"])
    after = _mapped(before, change)
    return entry if after == before else VerifierEntry(**entry | {"arguments": after}).model_dump()


def _changes_the_task(name: str, before: Any, after: Any) -> bool:
    """A check may quote the prompt, and is redacted with it."""
    if name != "verifiers":
        return name in _SCORED
    return task_is_verified({name: [entry for entry in before if entry not in after]})


def screen(draft: Draft, patterns: tuple[Pattern, ...], reason: str, *, redact: bool) -> None:
    """Drop the row or redact it in place. The ledger is told what was found and where, never the text."""
    for pattern in patterns:
        for name in [name for name in draft if name not in _NOT_TEXT]:
            before = draft[name]
            after: Any
            if name == "verifiers":
                after = [_mapped_verifier(entry, pattern.redact) for entry in before]
            else:
                after = _mapped(before, pattern.redact)
            if after == before:
                continue
            where = "the prompt" if name == "messages" else f"`{name}`"
            if redact and _changes_the_task(name, before, after):
                raise Drop(reason, f"{pattern.what} in {where}, which cannot be redacted and still score")
            if not redact:
                raise Drop(reason, f"{pattern.what} in {where}")
            draft[name] = after
            if name == "messages":
                draft["id"] = conversation_id(after, draft.get("tools", ()), draft.get("parents", ()))
            elif name == "responses" and "preferences" in draft:
                draft["preferences"] = _renamed(draft["preferences"], before, after)


def _renamed(preferences: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    keys = {
        response_key(old["text"]): response_key(new["text"]) for old, new in zip(before, after, strict=True)
    }
    return [label | {side: keys[label[side]] for side in ("better", "worse")} for label in preferences]
