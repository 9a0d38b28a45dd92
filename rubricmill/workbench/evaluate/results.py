"""The figures of an evaluation, and the file that holds them with every rubric and score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from rubricmill.models.budget import Usage
from rubricmill.stages.shared.judging.agreement import Agreement, interval_over_prompts
from rubricmill.workbench.evaluate.arms import Scored
from rubricmill.workbench.evaluate.cases import Case

BASELINE = "rating"


@dataclass(frozen=True)
class ScoredCase:
    case: Case
    arms: dict[str, Scored]
    calls: dict[str, int]

    def agreement(self, arm: str) -> Agreement:
        return self.case.contrast.held_out.agreement(self.arms[arm].scores)


class ArmResult(BaseModel):
    arm: str
    agreement: float
    """With the labels; a tie counts half."""
    interval: tuple[float, float]
    ties: float
    over_rating: float | None
    """Agreement less that of the judge with no rubric, on the same pairs."""
    over_rating_margin: float | None
    junk_mean: float | None
    junk_max: float | None
    calls_a_prompt: float
    """What this arm takes by itself, cached or not."""
    tokens: int
    dollars: float | None
    """Like `tokens`, only what this evaluation paid. A call that arms share is booked to one of them."""


class Evaluation(BaseModel):
    version: Literal[1] = 1
    prompts: int
    pairs: int
    failed_prompts: int
    """Left out of every arm, because a call failed."""
    arms: list[ArmResult]
    details: list[dict[str, Any]]


def arm_result(arm: str, scored: Sequence[ScoredCase], usage: Sequence[Usage]) -> ArmResult:
    by_prompt = [each.agreement(arm) for each in scored]
    total, junk = sum(by_prompt, Agreement()), [score for each in scored for score in each.arms[arm].junk]
    gain = margin = None
    if arm != BASELINE and BASELINE in scored[0].arms:
        gain, margin = _paired_gain(by_prompt, [each.agreement(BASELINE) for each in scored])
    paid = [each for each in usage if each.stage == arm]
    dollars = [each.dollars for each in paid if each.dollars is not None]
    return ArmResult(
        arm=arm,
        agreement=total.agreed / total.pairs,
        interval=interval_over_prompts(by_prompt) or (0.0, 1.0),
        ties=total.ties / total.pairs,
        over_rating=gain,
        over_rating_margin=margin,
        junk_mean=fmean(junk) if junk else None,
        junk_max=max(junk, default=None),
        calls_a_prompt=fmean(each.calls[arm] for each in scored),
        tokens=sum(each.prompt_tokens + each.reply_tokens for each in paid),
        dollars=sum(dollars) if len(dollars) == len(paid) else None,
    )


def _paired_gain(ours: Sequence[Agreement], theirs: Sequence[Agreement]) -> tuple[float, float | None]:
    """The difference in agreement, and half its 95% interval with prompts as the unit."""
    gains = [(first.agreed - second.agreed, first.pairs) for first, second in zip(ours, theirs, strict=True)]
    pairs, prompts = sum(count for _, count in gains), len(gains)
    mean = sum(gain for gain, _ in gains) / pairs
    if prompts < 2:
        return mean, None
    spread = sum((gain - mean * count) ** 2 for gain, count in gains) * prompts / (prompts - 1)
    return mean, 1.96 * math.sqrt(spread) / pairs


def detail_of(scored: ScoredCase) -> dict[str, Any]:
    case = scored.case
    return {
        "id": case.prompt.id,
        "prompt": [message.model_dump() for message in case.prompt.rendered],
        "responses": [
            response.model_dump(include={"key", "use", "text"}) for response in case.contrast.responses
        ],
        "held_out_pairs": [[pair.better, pair.worse] for pair in case.contrast.held_out.pairs],
        "arms": {
            arm: {
                "scores": each.scores,
                "rubric": [
                    c.model_dump(include={"text", "kind", "tier", "weight", "check"}) for c in each.criteria
                ],
                "dropped": [c.model_dump(include={"text", "reason", "detail"}) for c in each.dropped],
                "failures": each.failures,
            }
            for arm, each in scored.arms.items()
        },
    }
