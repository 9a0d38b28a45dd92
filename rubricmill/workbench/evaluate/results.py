"""The figures of an evaluation, and the file that holds them with every rubric and score."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from rubricmill.stages.rubrics.certify import agreement_of
from rubricmill.stages.shared.judging.agreement import Agreement, interval_over_prompts
from rubricmill.workbench.evaluate.arms import Scored
from rubricmill.workbench.evaluate.cases import Case

BASELINE = "rating"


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


def arm_result(
    arm: str, cases: Sequence[Case], scored: Sequence[Mapping[str, Scored]], **cost: float | None
) -> ArmResult:
    def agreements(of: str) -> list[Agreement]:
        return [
            agreement_of(each[of].scores, case.examples.held_out.pairs)
            for case, each in zip(cases, scored, strict=True)
        ]

    by_prompt = agreements(arm)
    total, junk = sum(by_prompt, Agreement()), [score for each in scored for score in each[arm].junk]
    compared = arm != BASELINE and BASELINE in scored[0]
    gain, margin = _paired_gain(by_prompt, agreements(BASELINE)) if compared else (None, None)
    return ArmResult.model_validate(
        {
            "arm": arm,
            "agreement": total.share,
            "interval": interval_over_prompts(by_prompt),
            "ties": total.ties / total.pairs,
            "over_rating": gain,
            "over_rating_margin": margin,
            "junk_mean": fmean(junk) if junk else None,
            "junk_max": max(junk, default=None),
            **cost,
        }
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


def detail_of(case: Case, scored: Mapping[str, Scored]) -> dict[str, Any]:
    return {
        "id": case.prompt.id,
        "prompt": [message.model_dump() for message in case.prompt.rendered],
        "responses": [
            response.model_dump(include={"key", "use", "text"}) for response in case.examples.responses
        ],
        "held_out_pairs": [[pair.better, pair.worse] for pair in case.examples.held_out.pairs],
        "arms": {
            arm: {
                "scores": each.scores,
                "rubric": [
                    c.model_dump(include={"text", "kind", "tier", "weight", "check"}) for c in each.criteria
                ],
                "dropped": [c.model_dump(include={"text", "reason", "detail"}) for c in each.dropped],
                "failures": each.failures,
            }
            for arm, each in scored.items()
        },
    }
