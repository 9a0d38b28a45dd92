"""Three steps, each one batch round: a reason for each preference, one merged set, and its measurement."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from rubricmill.build import Build
from rubricmill.build.aside import Waiting, end_unless_batched, unless_pending, working_in
from rubricmill.build.lock import build_lock
from rubricmill.build.stages import stages_until
from rubricmill.core.errors import ModelError, RunError
from rubricmill.core.records import Criterion
from rubricmill.models import gather
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.stages.shared.judging.agreement import Agreement, wilson_interval
from rubricmill.stages.shared.judging.comparison import shortened
from rubricmill.stages.shared.judging.grading import EXTENT, Grader
from rubricmill.workbench.house_rules.pairs import Pair, choose_pairs

T = TypeVar("T")
_RULES_A_PAIR, _MOST_RULES = 3, 12
_Rule = Annotated[str, Field(min_length=1, max_length=400)]


class Reasons(BaseModel):
    reasoning: str = Field(max_length=2000)
    rules: list[_Rule] = Field(max_length=_RULES_A_PAIR)


class MergedRules(BaseModel):
    rules: list[_Rule] = Field(min_length=1, max_length=_MOST_RULES)


@dataclass(frozen=True)
class MeasuredRule:
    text: str
    agreement: Agreement
    """On the held-out pairs. It ties those whose responses meet it alike."""

    @property
    def decided(self) -> int:
        return self.agreement.pairs - self.agreement.ties

    @property
    def holds(self) -> bool:
        return 2 * self.agreement.wins > self.decided

    @property
    def evidence(self) -> str:
        if not self.decided:
            return f"tells apart none of {self.agreement.pairs} pairs"
        share = self.agreement.wins / self.decided
        low, high = wilson_interval(share, self.decided)
        return (
            f"agrees on {self.agreement.wins} of the {self.decided} pairs that it tells apart: "
            f"{share:.0%} (95% interval {low:.0%} to {high:.0%})"
        )


@dataclass(frozen=True)
class DraftedRules:
    rules: list[MeasuredRule]
    drawn_from: int
    longer_wins: Agreement
    """The baseline, on the held-out pairs."""
    failed_pairs: int


def draft_rules(recipe: Recipe, count: int) -> DraftedRules | Waiting:
    """Half of `count` pairs are held out."""
    build = Build(recipe).run(only=stages_until("clean_prompts"))
    with build_lock(build.context.workspace.output):
        pairs = choose_pairs(build.context, count)
    with working_in(recipe.path(recipe.output) / "rules", recipe) as context:
        result = asyncio.run(unless_pending(context.models, lambda: _Drafting(context).over(pairs)))
        end_unless_batched(context.models, result)
    return result


class _Drafting:
    def __init__(self, context: Context) -> None:
        self.grader = Grader(context)
        self.models = context.models
        self.templates = context.templates
        self.errors: list[ModelError] = []

    async def over(self, pairs: Sequence[Pair]) -> DraftedRules:
        with self.models.calling("rules"):
            return await self._drafted(pairs[::2], pairs[1::2])

    async def _drafted(self, shown: Sequence[Pair], held_out: Sequence[Pair]) -> DraftedRules:
        reasons = await self._each(map(self._reasons, shown))
        drawn = [" ".join(rule.split()) for each in reasons for rule in each.rules]
        if not drawn:
            raise RunError("The writer found no rule behind any preference. Check the labels, or the writer.")
        request = self.templates.render("merge_rules", rules=drawn, most=_MOST_RULES)
        merged = await self.models.ask_json("writer", request, MergedRules)
        texts = dict.fromkeys(" ".join(rule.split()) for rule in merged.rules if rule.strip())
        criteria = [Criterion(text=text) for text in texts]
        *gaps, lengths = zip(*await self._each(self._gaps(pair, criteria) for pair in held_out), strict=True)
        rules = [MeasuredRule(text, Agreement.of(each)) for text, each in zip(texts, gaps, strict=True)]
        rules.sort(key=lambda rule: rule.decided - 2 * rule.agreement.wins)
        return DraftedRules(rules, len(reasons), Agreement.of(lengths), len(self.errors))

    async def _reasons(self, pair: Pair) -> Reasons:
        better, worse = shortened([pair.better, pair.worse])
        request = self.templates.render(
            "extract_rules", conversation=pair.prompt.rendered, better=better, worse=worse, most=_RULES_A_PAIR
        )
        return await self.models.ask_json("writer", request, Reasons)

    async def _gaps(self, pair: Pair, criteria: Sequence[Criterion]) -> list[float]:
        """How far the better response leads on each rule, and last in length. Each is graded alone."""
        texts = pair.better, pair.worse
        better, worse = await gather(*(self.grader.grade(pair.prompt, criteria, text) for text in texts))
        verdicts = zip(better.verdicts, worse.verdicts, strict=True)
        gaps = [EXTENT[a] - EXTENT[b] if a in EXTENT and b in EXTENT else 0.0 for a, b in verdicts]
        return [*gaps, len(pair.better) - len(pair.worse)]

    async def _each(self, calls: Iterable[Awaitable[T]]) -> list[T]:
        """The results of those that did not fail."""

        async def unless_failed(call: Awaitable[T]) -> T | None:
            try:
                return await call
            except ModelError as error:
                self.errors.append(error)
                return None

        results = [result for result in await gather(*map(unless_failed, calls)) if result is not None]
        if not results:
            raise self.errors[-1]
        return results
