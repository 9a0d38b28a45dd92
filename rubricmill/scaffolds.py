"""Rubric scaffolds for a trainer: show some rollouts part of the rubric, and fade it out (RuscaRL)."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from rubricmill.core.hashing import unit_interval
from rubricmill.core.templates import Templates, render_source

__all__ = ["scaffold", "share_shown"]


def share_shown(
    rollout: int, group_size: int, progress: float, *, steepness: float = 125.0, midpoint: float = 0.2
) -> float:
    """The share of the criteria that a group's rollout (from 0) sees at `progress` (0 to 1) of training.

    It falls in equal steps from all for the first rollout to none for the last, and for all of them
    along a sigmoid that is at half when `progress` is `midpoint`.
    """
    if not 0 <= rollout < group_size:
        raise ValueError(
            f"`rollout` counts from 0 to {group_size - 1} in a group of {group_size}, not {rollout}."
        )
    if not 0 <= progress <= 1:
        raise ValueError(f"`progress` is the share of training done, from 0 to 1, not {progress}.")
    within_group = (group_size - 1 - rollout) / max(group_size - 1, 1)
    # The logistic function, in the form that cannot overflow.
    return within_group * (1 - math.tanh(steepness * (progress - midpoint) / 2)) / 2


def scaffold(
    prompt: Sequence[Mapping[str, str]],
    rubric: Sequence[Mapping[str, Any]],
    share: float,
    *,
    seed: object = 0,
    template: str | None = None,
) -> list[dict[str, str]]:
    """A row's `prompt` with that share of its `rubric` in the system message, drawn by `seed` (any JSON).

    Generate from the result; score and train on the plain prompt. `template` is Jinja source in place of
    `prompts/scaffold.jinja`.
    """
    if not 0 <= share <= 1:
        raise ValueError(f"`share` is from 0 to 1, not {share}.")
    messages = [dict(message) for message in prompt]
    drawn = sorted(rubric, key=lambda item: unit_interval("scaffold", seed, item["criterion"]))
    shown = drawn[: round(share * len(drawn))]
    if not shown:
        return messages
    text = render_source(
        template or _bundled_template(),
        wanted=[item["criterion"] for item in shown if item["points"] >= 0],
        pitfalls=[item["criterion"] for item in shown if item["points"] < 0],
    )
    if messages and messages[0]["role"] == "system":
        messages[0]["content"] += f"\n\n{text}"
        return messages
    return [{"role": "system", "content": text}, *messages]


@cache
def _bundled_template() -> str:
    return Templates().source("scaffold")
