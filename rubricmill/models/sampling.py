"""The sampling settings of a request: the recipe's, else the task's, else the role's defaults."""

from typing import Any

from rubricmill.recipe.models import Model, Role

_SERVER_MAX_TOKENS = 4096
_EMBEDDED_MAX_TOKENS = 256


def sampling_of(
    role: Role, model: Model, max_tokens: int | None = None, temperature: float | None = None
) -> dict[str, Any]:
    usual = _EMBEDDED_MAX_TOKENS if model.local else _SERVER_MAX_TOKENS
    # Spelled out for the policy, because a server's own defaults are seldom those of a trainer.
    unshaped = 1.0 if role == "policy" else None
    chosen = {
        "temperature": _first(model.temperature, temperature, unshaped),
        "top_p": _first(model.top_p, unshaped),
        "max_tokens": model.max_tokens or max_tokens or usual,
        "reasoning_effort": model.reasoning_effort,
        "extra_body": model.extra_body or None,
    }
    return {name: value for name, value in chosen.items() if value is not None}


def _first(*values: float | None) -> float | None:
    return next((float(value) for value in values if value is not None), None)
