"""What a server's response means. Live requests and the lines of a batch are read alike."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from rubricmill.core.calls import parsed_calls, with_calls
from rubricmill.core.text import well_formed
from rubricmill.models.calls import Completion, Tokens, Turn
from rubricmill.models.parsing import answer_of

Cause = Literal[
    "unreachable",  # nothing was sent
    "dropped",  # sent, and perhaps billed, but no whole response came
    "timeout",
    "overloaded",
    "transient",
    "empty",
    "quota",
    "key",
    "model",
    "too_long",
    "rejected",
    "oversized",  # more bytes came than any such reply has
]

_QUOTA = re.compile(
    r"insufficient.(user.)?(quota|balance|credit)|credit.balance|balance is too low|all available credits"
    r"|(spend(ing)?|billing.hard|api usage).limit|(usage|key).limit.exceeded"
)
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum model length|max_model_len|request too large"
    r"|(prompt|input) is too long|exceed_context|tokens \+ .max_new_tokens"
)
# Rate limits are worded alike, so this holds only of a request that is refused as bad.
_LONG_INPUT = re.compile(
    r"(prompt|input) (too long|(length|tokens?)\b.{0,30}exceed)|maximum (input|prompt) length"
    r"|reduce the length"
)
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|not a valid model|(invalid|unknown|no such) model|pinned to"
    r"|model\b.{0,200}(does not exist|not found)"
)
_WRONG_KEY = re.compile(r"(invalid|incorrect|pass a valid).api.key|api.key.(invalid|not valid|expired)")
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
# About the text, from moderation or from a firewall's own page. It may quote that text.
_FILTERED = re.compile(r"moderation|flagged|content.(filter|policy|management)|<html|<!doctype")


@dataclass(frozen=True)
class Answered:
    completion: Completion
    used: Tokens
    model: object
    reasoned: bool


@dataclass(frozen=True)
class Failed:
    cause: Cause
    message: str
    used: Tokens | None = Tokens()  # noqa: RUF009
    """What it may have been billed. None: it never left."""
    retry_after: float | None = None
    status: int | None = None

    @property
    def retryable(self) -> bool:
        return self.cause in ("unreachable", "dropped", "timeout", "overloaded", "transient", "empty")


def decoded(raw: bytes | str) -> Any:
    """JSON, or else the text."""
    text = raw if isinstance(raw, str) else raw.decode("utf-8-sig", errors="replace")
    try:
        # A model can stop between the halves of a surrogate pair, which orjson refuses.
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def outcome_of(status: int, body: Any, worst: Tokens) -> Answered | Failed:
    """`worst` is charged where a server may have worked and does not say how much."""
    if status != 200 or (isinstance(body, dict) and body.get("error")):
        return failure_of(status, body)
    try:
        choice = body["choices"][0]
        message = choice.get("message") or {}
        content, refusal = _text(message.get("content")), _text(message.get("refusal"))
        content = well_formed(with_calls(content, parsed_calls(message.get("tool_calls"))))
        reasoning = _text(message.get("reasoning") or message.get("reasoning_content"))
        finish = choice.get("finish_reason")
    except (TypeError, LookupError, AttributeError):
        return Failed("dropped", f"the response is no chat completion: {_brief(body)}", worst)
    usage = body.get("usage")
    written = min(worst.reply, len((content + reasoning).encode()))
    used = _used(usage) or Tokens(worst.prompt, written, reported=False)
    if finish in _BROKEN_OFF or choice.get("error"):
        return Failed("transient", f"the reply broke off: {_brief(choice.get('error') or finish)}", used)
    if finish == "content_filter":
        return Failed("rejected", "the server's content filter withheld the reply", used)
    cut_off = finish == "length"
    if not (cut_off or refusal or content.strip() or reasoning.strip()):
        return Failed("empty", "the reply was empty", used)
    hidden = _count(usage, "completion_tokens_details", "reasoning_tokens") or (cut_off and not content)
    completion = Completion(content or refusal, reasoning, cut_off, refused=bool(refusal and not content))
    reasoned = bool(reasoning or hidden) or answer_of(completion) != completion.content.strip()
    return Answered(completion, used, body.get("model"), reasoned)


def failure_of(status: int, body: Any) -> Failed:
    if isinstance(body, list) and len(body) == 1:
        # As Gemini sends it.
        body = body[0]
    error = (body.get("error") or body) if isinstance(body, dict) else body
    if status == 200 and isinstance(error, dict) and str(error.get("code")).isdecimal():
        status = int(error["code"])
    message = _brief(error)
    return Failed(_cause(status, message.lower()), f"HTTP {status}: {message}", status=status)


def _cause(status: int, said: str) -> Cause:
    if status in (400, 403) and _FILTERED.search(said):
        return "rejected"
    if status == 402 or _QUOTA.search(said):
        return "quota"
    if status == 413 or _TOO_LONG.search(said) or (status in (400, 422) and _LONG_INPUT.search(said)):
        return "too_long"
    if status in (429, 503, 529):
        return "overloaded"
    if status in (401, 403) or _WRONG_KEY.search(said):
        return "key"
    if status in (404, 405) or 300 <= status < 400 or (status < 500 and _NO_MODEL.search(said)):
        return "model"
    return "rejected" if 400 <= status < 500 and status not in (408, 409, 425, 499) else "transient"


def was_truncated(turns: list[Turn], used: Tokens) -> bool:
    """Ollama cuts a long prompt to its context and answers as if nothing had happened."""
    if used.prompt < 1024 or used.prompt >= sum(len(turn["content"]) for turn in turns) / 5:
        return False
    return used.prompt < sum(len(turn["content"].split()) for turn in turns)


def _text(value: Any) -> str:
    if isinstance(value, list):
        value = "".join(part.get("text") or "" for part in value)
    if value is not None and not isinstance(value, str):
        raise TypeError
    return well_formed(value or "")


def _used(usage: Any) -> Tokens | None:
    prompt = _count(usage, "prompt_tokens")
    # Some servers count reasoning in the total alone.
    reply = max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - prompt)
    cached = min(prompt, _count(usage, "prompt_tokens_details", "cached_tokens"))
    written = _count(usage, "prompt_tokens_details", "cache_write_tokens")
    written = min(prompt - cached, written or _count(usage, "cache_creation_input_tokens"))
    return Tokens(prompt, reply, cached, written) if prompt else None


def _count(value: Any, *path: str) -> int:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, int) and value > 0 else 0


def _brief(error: Any) -> str:
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        labels = [str(error[name]) for name in ("type", "code", "param", "metadata") if error.get(name)]
        error = error["message"][:400] + (f" ({', '.join(labels)})" if labels else "")
    return well_formed(" ".join(str(error).split())[:600]) or "(nothing)"
