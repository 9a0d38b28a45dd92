"""The difficulty stage."""

import asyncio
from collections.abc import Sequence
from functools import partial

from rubricmill.core.errors import Drop, InputError
from rubricmill.core.hashing import conversation_id
from rubricmill.core.records import Record, RoutedPrompt, RubricCriterion, RubricResult
from rubricmill.core.thinking import visible_text
from rubricmill.models import CallEstimate, gather
from rubricmill.reward.spec import make_spec, scorer_fingerprint
from rubricmill.runner.stage import Row, RowStage, Summary
from rubricmill.stages.difficulty import hints
from rubricmill.stages.difficulty.estimates import calls_for, rounds_for
from rubricmill.stages.difficulty.measuring import measure
from rubricmill.stages.difficulty.rating import rate
from rubricmill.stages.difficulty.records import Hint, Measure, PromptDifficulty, Rollout
from rubricmill.stages.difficulty.sampling import Sampler
from rubricmill.stages.difficulty.summary import summarize
from rubricmill.stages.shared.leaks import LeakFinder

TEACHER_TRIES = 2


class MeasuredDifficulty(RowStage):
    name = "difficulty"
    tables = {"difficulty": PromptDifficulty, "hints": Hint, "rollouts": Rollout}
    inputs = ("routed_prompts", "rubrics", "benchmark_index")
    prompts = "routed_prompts"
    reads = ("rubrics", "rubric_results")
    shared = ("benchmark_index",)
    _finder: LeakFinder | None = None

    def fingerprint(self) -> object:
        settings, models, templates = self.recipe.difficulty, self.context.models, self.context.templates
        if settings.method == "rating":
            return [settings.keep, models.identity("writer"), templates.hashes("rate_difficulty")]
        return {
            "settings": settings.model_dump(mode="json"),
            "policy": [models.identity("policy"), models.configured("policy")],
            "batched": [models.batched("policy"), models.batched("judge")],
            "scorer": scorer_fingerprint(self.recipe.reward, models, templates),
            "hints": [
                models.identity("teacher"),
                templates.hashes("hint", "scaffold"),
                self.recipe.decontaminate.copy_threshold,
            ]
            if settings.hints
            else None,
        }

    def validate(self) -> None:
        settings = self.recipe.difficulty
        if settings.hints and (settings.method == "rating" or not settings.rollouts):
            raise InputError(
                "difficulty.hints: a hint is chosen by the policy's rollouts. "
                "Set `method: rollouts` with `rollouts` above 0, or remove `hints`."
            )
        # Selection comes after the money is spent, which is too late to find a typing error.
        names = [source.name for source in self.recipe.sources]
        if unknown := sorted(self.recipe.curriculum.sources.keys() - names):
            raise InputError(
                f"curriculum.sources: there is no source `{unknown[0]}`. There are: {', '.join(names)}."
            )

    async def prepare(self) -> None:
        if self.recipe.difficulty.hints and self.recipe.benchmarks:
            self._finder = await asyncio.to_thread(LeakFinder.of, self.context)

    async def work(self, row: Row, out: list[Record]) -> None:
        prompt, settings = row.one(self.prompts, RoutedPrompt), self.recipe.difficulty
        rescued = False
        if settings.method == "rating":
            measured = await rate(self.context, prompt)
        else:
            criteria = row.all("rubrics", RubricCriterion)
            sampler = self._sampler(prompt, criteria, row.all("rubric_results", RubricResult))
            imported = [response.text for response in prompt.responses if response.rollout]
            await sampler.take(imported)
            # The default model need not be the one whose rollouts were imported, and the two must not mix.
            adds_more = not imported or self.context.models.configured("policy")
            measured = await measure(sampler, settings, settings.rollouts if adds_more else 0)
            out.extend(sampler.rollouts)
            if measured.band == "too_hard" and settings.hints and adds_more:
                rescued = await self._rescue(sampler, criteria, out)
        out.append(PromptDifficulty(**measured.model_dump(), rescued=rescued))
        if measured.band != "keep" and not rescued:
            raise Drop(measured.band, _evidence(measured, prompt))

    def estimate(self, row: Row) -> list[CallEstimate]:
        return calls_for(self.context, row, TEACHER_TRIES)

    def rounds(self) -> int:
        return rounds_for(self.context, TEACHER_TRIES)

    def summarize(self) -> Summary:
        return summarize(self.context)

    def _sampler(
        self, prompt: RoutedPrompt, criteria: Sequence[RubricCriterion], results: Sequence[RubricResult]
    ) -> Sampler:
        models = self.context.models
        spec = make_spec(prompt, criteria, self.recipe.reward, models, self.context.templates)
        seen = [key for result in results for key in result.seen_by_writer]
        return Sampler(models, prompt, spec, self.recipe.difficulty.pass_score, seen_by_writer=seen)

    async def _rescue(self, plain: Sampler, criteria: Sequence[RubricCriterion], out: list[Record]) -> bool:
        """Try ever longer hints, until one leaves the prompt no longer too hard."""
        candidates = await self._without_leaks(await self._candidates(plain, criteria))
        if self.context.models.batched("policy"):
            await gather(*(self._try(plain, candidate) for candidate in candidates))
        for candidate in candidates:
            hint, rollouts = await self._try(plain, candidate)
            out.extend([hint, *rollouts])
            if hint.band != "too_hard":
                return hint.chosen
        return False

    async def _without_leaks(self, candidates: list[hints.Candidate]) -> list[hints.Candidate]:
        """A solution may quote a benchmark, and only the prompt was decontaminated."""
        if self._finder is None or not candidates:
            return candidates
        texts = [candidate.rendered[-1].content for candidate in candidates]
        leaking = set((await asyncio.to_thread(self._finder.copies, texts))["position"])
        return [candidate for position, candidate in enumerate(candidates) if position not in leaking]

    async def _candidates(self, plain: Sampler, criteria: Sequence[RubricCriterion]) -> list[hints.Candidate]:
        prompt, grades, templates = plain.prompt, self.recipe.difficulty.hints, self.context.templates
        if prompt.kind == "open_ended":
            return hints.from_rubric(prompt, criteria, grades, templates)
        beginnings = partial(hints.from_solution, prompt, grades=grades, templates=templates)
        candidates = await asyncio.to_thread(beginnings, prompt.reference or "", "reference")
        if not candidates and (solution := await self._teachers_solution(plain)):
            candidates = await asyncio.to_thread(beginnings, solution, "teacher")
        # The beginning of a program, or of a text under checks, may be a whole right response.
        return [candidate for candidate in candidates if not await plain.solves(candidate.hint)]

    async def _teachers_solution(self, plain: Sampler) -> str | None:
        for sample in range(TEACHER_TRIES):
            reply = await self.context.models.ask("teacher", plain.prompt.rendered, sample=sample)
            if not reply.cut_off and await plain.solves(reply.text):
                return visible_text(reply.text)
        return None

    async def _try(self, plain: Sampler, candidate: hints.Candidate) -> tuple[Hint, list[Rollout]]:
        settings = self.recipe.difficulty.model_copy(update={"extra_rollouts": 0})
        variant = conversation_id((message.role, message.content) for message in candidate.rendered)
        sampler = Sampler(
            plain.models,
            plain.prompt,
            plain.spec,
            plain.pass_score,
            variant=variant,
            rendered=candidate.rendered,
        )
        measured = await measure(sampler, settings, settings.rollouts)
        hint = Hint(
            **measured.model_dump(), **vars(candidate), variant=variant, chosen=measured.band == "keep"
        )
        return hint, sampler.rollouts


def _evidence(measured: Measure, prompt: RoutedPrompt) -> str:
    if measured.method == "rating":
        return f"rated {measured.rating} of 10 by a model; no rollout was drawn"
    evidence = f"{measured.passes} of {measured.rollouts} rollouts passed"
    if measured.cut_off:
        evidence += f", and {measured.cut_off} were cut off"
    if prompt.kind == "open_ended":
        noise = (
            f" that is within the judge's noise ({measured.judge_noise:.2f})" if measured.judge_noise else ""
        )
        spread = f"a spread{noise}" if noise else "no spread"
        evidence += (
            f"; mean reward {measured.reward_mean:.2f}, with {spread} among those the writer had not seen"
        )
    return evidence
