"""Running an evaluation."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from rubricmill.core.errors import InputError, ModelError
from rubricmill.core.files import write_text
from rubricmill.models import gather
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.stages.rubrics import Inputs
from rubricmill.stages.shared.failed_calls import gather_or_skip
from rubricmill.workbench.evaluate.arms import ARMS, NEED_CONTRAST, Scored, score_arm
from rubricmill.workbench.evaluate.cases import Case, choose_cases
from rubricmill.workbench.evaluate.results import Evaluation, ScoredCase, arm_result, detail_of
from rubricmill.workbench.separate_run import built_until, run_separately


def result_file(recipe: Recipe) -> Path:
    return recipe.path(recipe.output) / "evaluation" / "result.json"


def evaluate(recipe: Recipe, prompts: int, offset: int = 0, arms: Sequence[str] = ()) -> Evaluation:
    if unknown := [arm for arm in arms if arm not in ARMS]:
        raise InputError(f"There is no arm `{unknown[0]}`. The arms are: {', '.join(ARMS)}.")
    with built_until("unique_prompts", recipe) as built:
        cases = choose_cases(built, prompts, offset)
    possible = [arm for arm in ARMS if cases[0].contrast.seen.pairs or arm not in NEED_CONTRAST]
    chosen = [arm for arm in possible if arm in arms or not arms]
    if not chosen:
        raise InputError(
            "A contrastive rubric can be evaluated only on prompts with four labelled responses."
        )
    file = result_file(recipe)
    evaluation = run_separately(recipe, file.parent, lambda context: _evaluation(context, cases, chosen))
    write_text(file, evaluation.model_dump_json(indent=1))
    return evaluation


async def _evaluation(context: Context, cases: Sequence[Case], arms: Sequence[str]) -> Evaluation:
    models, inputs = context.models, Inputs(context)
    slots = asyncio.Semaphore(max(1, models.concurrency // 2))

    async def score(case: Case) -> ScoredCase:
        calls: dict[str, int] = {}

        async def counted(arm: str) -> Scored:
            with models.calling(arm) as tally:
                scored = await score_arm(arm, case, inputs)
            calls[arm] = tally.cached.total() + tally.missed.total()
            return scored

        # All arms at once, so that they share their batch rounds.
        async with slots:
            return ScoredCase(case, dict(zip(arms, await gather(*map(counted, arms)), strict=True)), calls)

    scored, errors = await gather_or_skip(map(score, cases))
    if not scored:
        raise ModelError(f"No prompt could be evaluated: {errors[0]}")
    return Evaluation(
        prompts=len(scored),
        pairs=sum(len(each.case.contrast.held_out.pairs) for each in scored),
        failed_prompts=len(errors),
        arms=[arm_result(arm, scored, models.usage()) for arm in arms],
        details=list(map(detail_of, scored)),
    )
