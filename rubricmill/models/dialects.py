"""The body of a request, in the form that one server accepts.

A server's quirks are learned from its refusals. They change how a request is sent and not its key, so
learning one costs no cached reply.
"""

import re
from typing import Any
from urllib.parse import urlsplit

import orjson

from rubricmill.models.calls import Request, may_grow
from rubricmill.models.outcomes import Answered, Failed
from rubricmill.models.shapes import without_bounds, without_long_bounds
from rubricmill.recipe.models import Model

Quirks = frozenset[str]

REASONING_TOKENS = 8192
"""Added to a task's limit, which allows only for the answer, once a model is seen to reason."""

_REFUSES = re.compile(
    r"unsupported|not support|n't support|not allowed|not permitted|unrecognized|unknown|unexpected|invalid"
    r"|only the default|cannot both|deprecated"
)
_ABOUT_JSON = re.compile(
    r"response.format|json.schema|json.object|json mode|structured.output|grammar|schema"
)
_ABOUT_BOUNDS = re.compile(r"(min|max)(length|items|imum)|pattern|not permitted|keyword")


def known_quirks(model: Model) -> Quirks:
    hosts = [urlsplit(address).hostname or "" for address in model.addresses]
    quirks = set()
    if any(host.endswith((".openai.com", ".azure.com")) for host in hosts) or (
        model.batch and re.match(r"gpt-[5-9]|o\d", model.name)
    ):
        quirks.add("max_completion_tokens")
    if model.reasoning_effort not in (None, "none"):
        quirks.add("reasons")
    return frozenset(quirks)


def token_limit(request: Request, quirks: Quirks) -> int:
    grows = "reasons" in quirks and may_grow(request.role, request.model)
    return request.max_tokens + (REASONING_TOKENS if grows else 0)


def body_of(request: Request, quirks: Quirks, limit: int) -> dict[str, Any]:
    body: dict[str, Any] = {"model": request.model.name, "messages": request.turns}
    body["max_completion_tokens" if "max_completion_tokens" in quirks else "max_tokens"] = limit
    for name in ("temperature", "top_p", "reasoning_effort"):
        if name in request.sampling and f"no_{name}" not in quirks:
            body[name] = request.sampling[name]
    body |= request.sampling.get("extra_body", {})
    if isinstance(body.get("seed"), int):
        # One seed for all would make every sample of a prompt the same.
        body["seed"] += request.sample
    if request.schema is None:
        return body
    if "no_json_schema" not in quirks:
        name = re.sub(r"[^\w-]", "_", request.schema["title"], flags=re.ASCII)[:64]
        schema = (without_bounds if "no_bounds" in quirks else without_long_bounds)(request.schema)
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": name, "strict": True, "schema": schema},
        }
        return body
    if "no_json_object" not in quirks:
        body["response_format"] = {"type": "json_object"}
    *earlier, last = request.turns
    shown = f"{last['content']}\n\nJSON Schema of your reply:\n{orjson.dumps(request.schema).decode()}"
    return body | {"messages": [*earlier, {**last, "content": shown}]}


def quirks_shown(outcome: Answered | Failed, body: dict[str, Any], quirks: Quirks) -> Quirks:
    """What the outcome of sending `body` teaches beyond `quirks`."""
    if isinstance(outcome, Answered):
        return frozenset({"reasons"} if outcome.reasoned else ()) - quirks
    if outcome.cause not in ("rejected", "passing", "model"):
        return frozenset()
    said = outcome.message.lower()
    if (
        "max_tokens" in body
        and "max_tokens" in said
        and ("max_completion_tokens" in said or _REFUSES.search(said))
    ):
        return frozenset({"max_completion_tokens"})
    for name in ("top_p", "temperature", "reasoning_effort"):
        if name in body and name in said and _REFUSES.search(said):
            return frozenset({f"no_{name}"})
    if "response_format" in body and _ABOUT_JSON.search(said):
        if "no_json_schema" in quirks:
            return frozenset({"no_json_object"})
        bounds_only = "no_bounds" not in quirks and _ABOUT_BOUNDS.search(said)
        return frozenset({"no_bounds" if bounds_only else "no_json_schema"})
    return frozenset()


def starved(outcome: Answered | Failed, shown: Quirks) -> bool:
    """Reasoning that no one had allowed for used up the reply's tokens."""
    return isinstance(outcome, Answered) and outcome.completion.cut_off and "reasons" in shown


def ignored_settings(request_role: str, model: Model, shown: Quirks) -> list[str]:
    """A warning for each refused setting that the user chose, or that the measure of difficulty rests on."""
    return [
        f"models.{request_role}: `{model.name}` refuses `{name}`, so its own default is used."
        for name in ("temperature", "top_p", "reasoning_effort")
        if f"no_{name}" in shown and (getattr(model, name) is not None or request_role == "policy")
    ]
