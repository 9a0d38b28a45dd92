"""What calls that have not been made yet are likely to cost."""

from dataclasses import dataclass

from rubricmill.models.budget import Cost, dollars_for, prices_of
from rubricmill.models.calls import may_grow, sampling_of
from rubricmill.recipe.models import Model, Role

_USUAL_REPLY_TOKENS = 500
_USUAL_REASONING_TOKENS = 1000


@dataclass(frozen=True)
class CallEstimate:
    role: Role
    calls_low: float
    calls_high: float
    prompt_tokens: float
    """Of a typical call."""
    reply_tokens: float | None = None
    """Of a typical call. None: whatever is typical of the role."""


def cost_range(estimate: CallEstimate, model: Model, mean_seen: float | None) -> tuple[Cost, Cost]:
    """`mean_seen` is the mean length of the role's replies so far, which alone shows how much it reasons."""
    low = estimate.reply_tokens
    if low is None:
        low = _USUAL_REPLY_TOKENS / 2 if mean_seen is None else mean_seen
    if mean_seen is not None:
        high = 1.5 * max(low, mean_seen)
    else:
        high = 2 * (_USUAL_REPLY_TOKENS if estimate.reply_tokens is None else low)
        high += _USUAL_REASONING_TOKENS if model.reasoning_effort not in (None, "none") else 0
    if not may_grow(estimate.role, model) and (model.max_tokens or estimate.reply_tokens is None):
        limit = sampling_of(estimate.role, model)["max_tokens"]
        low, high = min(low, limit), min(high, limit)
    return (
        _cost(model, estimate.calls_low, estimate.prompt_tokens, low),
        _cost(model, estimate.calls_high, 1.25 * estimate.prompt_tokens, high),
    )


def _cost(model: Model, calls: float, prompt: float, reply: float) -> Cost:
    if not calls:
        return Cost()
    return Cost(calls, calls * (prompt + reply), dollars_for(prices_of(model), calls * prompt, calls * reply))
