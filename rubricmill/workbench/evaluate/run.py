"""Running an evaluation."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rubricmill.build import Build
from rubricmill.build.aside import Waiting, end_unless_batched, unless_pending, working_in
from rubricmill.build.lock import build_lock
from rubricmill.core.errors import InputError, ModelError, RunError
from rubricmill.core.files import write_text
from rubricmill.models import gather
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.rubrics.repeats import embedder_of
from rubricmill.workbench.evaluate.arms import ARMS, NEED_CONTRAST, Scored, score_arm
from rubricmill.workbench.evaluate.cases import Case, choose_cases
from rubricmill.workbench.evaluate.results import Evaluation, arm_result, detail_of

_FREE_STAGES = ("raw_prompts", "unique_prompts")


def result_file(recipe: Recipe) -> Path:
    return recipe.path(recipe.output) / "evaluation" / "result.json"


def evaluate(recipe: Recipe, prompts: int, offset: int = 0, arms: Sequence[str] = ()) -> Evaluation | Waiting:
    if unknown := [arm for arm in arms if arm not in ARMS]:
        raise InputError(f"There is no arm `{unknown[0]}`. The arms are: {', '.join(ARMS)}.")
    build = Build(recipe).run(only=_FREE_STAGES)
    with build_lock(build.context.workspace.output):
        cases = choose_cases(build.context, prompts, offset)
    possible = [arm for arm in ARMS if cases[0].examples.practice.pairs or arm not in NEED_CONTRAST]
    chosen = [arm for arm in possible if arm in arms or not arms]
    if not chosen:
        raise InputError(
            "A contrastive rubric can be evaluated only on prompts with four labelled responses."
        )

    with working_in(result_file(recipe).parent, recipe) as context:
        result = asyncio.run(_Run(context, chosen).over(cases))
        if isinstance(result, Evaluation):
            write_text(result_file(recipe), result.model_dump_json(indent=1))
        end_unless_batched(context.models, result)
    return result


class _Run:
    def __init__(self, context: Context, arms: Sequence[str]) -> None:
        self.context = context
        self.arms = arms
        self.embedder = embedder_of(context)
        self.own = Inputs(context)
        self.calls: Counter[str] = Counter()

    async def over(self, cases: Sequence[Case]) -> Evaluation | Waiting:
        models = self.context.models
        slots = asyncio.Semaphore(max(1, models.concurrency // 2))

        async def in_turn(case: Case) -> dict[str, Scored] | str:
            async with slots:
                return await self._score(case)

        outcomes = await unless_pending(models, lambda: gather(*map(in_turn, cases)))
        if isinstance(outcomes, Waiting):
            return outcomes
        done = [(case, each) for case, each in zip(cases, outcomes, strict=True) if isinstance(each, dict)]
        if not done:
            models.end_build()
            raise RunError(f"No prompt could be evaluated: {outcomes[0]}")
        return self._evaluation(
            [case for case, _ in done], [each for _, each in done], len(cases) - len(done)
        )

    async def _score(self, case: Case) -> dict[str, Scored] | str:
        """All arms at once, so that they share their batch rounds. Text says why a call failed."""

        async def arm_of(arm: str) -> tuple[Scored, int]:
            with self.context.models.calling(arm) as tally:
                scored = await score_arm(arm, case, self.context, self.embedder, self.own)
            return scored, tally.cached.total() + tally.missed.total()

        try:
            results = dict(zip(self.arms, await gather(*map(arm_of, self.arms)), strict=True))
        except ModelError as error:
            return str(error)
        self.calls.update({arm: calls for arm, (_, calls) in results.items()})
        return {arm: scored for arm, (scored, _) in results.items()}

    def _evaluation(self, cases: list[Case], scored: list[dict[str, Scored]], failed: int) -> Evaluation:
        usage, results = self.context.models.usage(), []
        for arm in self.arms:
            paid = [each for each in usage if each.stage == arm]
            known = [each.dollars for each in paid if each.dollars is not None]
            results.append(
                arm_result(
                    arm,
                    cases,
                    scored,
                    calls_a_prompt=self.calls[arm] / len(cases),
                    tokens=sum(each.prompt_tokens + each.reply_tokens for each in paid),
                    dollars=sum(known) if len(known) == len(paid) else None,
                )
            )
        return Evaluation(
            prompts=len(cases),
            pairs=sum(len(case.examples.held_out.pairs) for case in cases),
            failed_prompts=failed,
            arms=results,
            details=list(map(detail_of, cases, scored)),
        )
