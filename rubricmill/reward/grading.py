"""Grading one response: code decides what it can, and the judge the rest."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

from rubricmill.reward.answer_appeal import appealed
from rubricmill.reward.citations import as_supported, check_support
from rubricmill.reward.formulas import combine
from rubricmill.reward.grades import Grades, Score, Verdict
from rubricmill.reward.judge import ask_judge
from rubricmill.reward.spec import RewardSpec
from rubricmill.reward.ungradable import grade_control, unless_ungradable
from rubricmill.verifiers import checks
from rubricmill.verifiers.kinds import kind_named, verify

if TYPE_CHECKING:
    from rubricmill.models import Models


async def score(spec: RewardSpec, response: str, models: Models | None, *, sample: int = 0) -> Score:
    grades = await grade(spec, response, models, sample=sample)
    return Score(score=combine(spec, grades), grades=grades)


async def score_rollout(spec: RewardSpec, text: str, models: Models, *, sample: int = 0) -> Score:
    """Its visible text, as a trainer scores it: one that the judge cannot grade gets a score too."""
    grades = await grade_by_code(spec, text)
    if (judge := spec.judge) is not None:
        ask = partial(grade_by_judge, spec, text, grades, models, sample)
        judged = await unless_ungradable(
            ask, lambda attempt: grade_control(judge, models, ((spec.id, text, sample), attempt)), models
        )
        grades = judged if isinstance(judged, Grades) else ungraded(grades)
    return Score(score=combine(spec, grades), grades=grades)


def ungraded(by_code: Grades) -> Grades:
    """The worst that the judge could have said: criteria that stay undecidable count against a response."""
    return by_code.model_copy(update={"rating": 0.0, "ungraded": True})


async def grade(spec: RewardSpec, response: str, models: Models | None, *, sample: int = 0) -> Grades:
    """Another `sample` is another draw from the judge. A judge that fails raises; it gives no grade."""
    text = spec.visible(response)
    return await grade_by_judge(spec, text, await grade_by_code(spec, text), models, sample)


async def grade_by_judge(
    spec: RewardSpec, text: str, grades: Grades, models: Models | None, sample: int = 0
) -> Grades:
    """Complete the grades that code gave."""
    if spec.judge is None or grades.empty:
        return grades
    if models is None:
        raise ValueError("This spec has a judge, so grading needs models.")
    grades = await after_appeal(spec, text, grades, models, sample)
    if spec.judge.only_appeals:
        return grades
    judging = ask_judge(spec, spec.judge, text, models, sample)
    if spec.judge.citations_template is None:
        return _completed(spec, grades, *await judging)
    from rubricmill.models import gather

    both: list[Any] = await gather(judging, check_support(spec, spec.judge, text, models, sample))
    return as_supported(spec.criteria, _completed(spec, grades, *both[0]), *both[1])


def _completed(spec: RewardSpec, grades: Grades, judged: list[Verdict], rating: float | None) -> Grades:
    remaining = iter(judged)
    verdicts = [
        verdict if criterion.check else next(remaining)
        for criterion, verdict in zip(spec.criteria, grades.verdicts, strict=True)
    ]
    return grades.model_copy(update={"verdicts": verdicts, "rating": rating})


async def after_appeal(
    spec: RewardSpec, text: str, grades: Grades, models: Models, sample: int = 0
) -> Grades:
    accepting = None if grades.correct else await appealed(spec, text, models, sample)
    return await grade_by_code(accepting, text) if accepting else grades


async def grade_by_code(spec: RewardSpec, text: str) -> Grades:
    if spec.verifiers or any(criterion.check for criterion in spec.criteria):
        return await asyncio.to_thread(decide_by_code, spec, text)
    return decide_by_code(spec, text)


def decide_by_code(spec: RewardSpec, text: str) -> Grades:
    """Grades for visible text, in which the judge's criteria are left undecidable."""
    if not any(character.isprintable() and not character.isspace() for character in text):
        return Grades(
            correct=False if spec.verifiers else None,
            verdicts=["not_met"] * len(spec.criteria),
            rating=0.0 if spec.judge else None,
            empty=True,
        )
    results = [verify(entry, text, spec.prompt) for entry in spec.verifiers]
    verdicts: list[Verdict] = [
        "undecidable" if not criterion.check else "met" if checks.holds(criterion.check, text) else "not_met"
        for criterion in spec.criteria
    ]
    if not results:
        return Grades(verdicts=verdicts)
    shares = [1.0 if result.passed else result.share for result in results]
    progress = sum(shares) / len(shares)
    if spec.task_first:
        of_verifiers = zip(spec.verifiers, shares, strict=True)
        progress *= min(share for entry, share in of_verifiers if kind_named(entry.name).decides_task)
    return Grades(correct=all(result.passed for result in results), progress=progress, verdicts=verdicts)
