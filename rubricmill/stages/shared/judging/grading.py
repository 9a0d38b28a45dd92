"""The scorer, bound to a recipe, for text whose think block is already gone."""

from collections.abc import Sequence

from rubricmill.core.records import Criterion, RoutedPrompt
from rubricmill.models import CallEstimate
from rubricmill.reward.formulas import combine
from rubricmill.reward.grades import Grades
from rubricmill.reward.grading import grade
from rubricmill.reward.judge import judge_estimate
from rubricmill.reward.spec import RewardSpec, make_spec, scorer_fingerprint
from rubricmill.runner.context import Context

EXTENT = {"met": 1.0, "partly": 0.5, "not_met": 0.0}
"""How far each verdict that decides a criterion finds it true."""


class Grader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.recipe, self.models, self.templates = context.recipe, context.models, context.templates

    def fingerprint(self) -> object:
        return scorer_fingerprint(self.recipe.reward, self.models, self.templates)

    async def grade(
        self, prompt: RoutedPrompt, criteria: Sequence[Criterion], text: str, sample: int = 0
    ) -> Grades:
        return await grade(self._spec(prompt, criteria), text, self.models, sample=sample)

    def score(self, prompt: RoutedPrompt, criteria: Sequence[Criterion], grades: Grades) -> float:
        return combine(self._spec(prompt, criteria), grades)

    def estimate(self, fewest: float, most: float, prompt_tokens: int) -> CallEstimate:
        """For grading so many responses to a prompt of that length."""
        one = judge_estimate(self.recipe.reward, self.recipe.rubrics.max_criteria)
        tokens = one.prompt_tokens + prompt_tokens
        return CallEstimate("judge", fewest * one.calls_low, most * one.calls_high, tokens, one.reply_tokens)

    def _spec(self, prompt: RoutedPrompt, criteria: Sequence[Criterion]) -> RewardSpec:
        spec = make_spec(prompt, criteria, self.recipe.reward, self.models, self.templates)
        # References and junk never had a think block, and must not count as cut off inside one.
        return spec.model_copy(update={"thinking": False})
