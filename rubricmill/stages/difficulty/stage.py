"""The difficulty stage."""

import asyncio
from dataclasses import asdict

from rubricmill.core.errors import Drop
from rubricmill.core.records import Record, Response, RoutedPrompt, RubricCriterion, RubricResult
from rubricmill.models import CallEstimate
from rubricmill.reward import answer_appeal
from rubricmill.reward.spec import scorer_fingerprint, shipped_spec
from rubricmill.runner.stage import Row, RowStage, Summary
from rubricmill.stages.difficulty.measuring import (
    EVERYTHING,
    UNSEEN_TO_DECIDE,
    UNSEEN_TO_STOP,
    draws_at_once,
    measure,
    stops_early,
)
from rubricmill.stages.difficulty.rating import rate
from rubricmill.stages.difficulty.records import Greedy, Hint, Measurement, PromptDifficulty, Rollout
from rubricmill.stages.difficulty.rescue import TEACHER_TRIES, rescue
from rubricmill.stages.difficulty.sampling import Sampler
from rubricmill.stages.difficulty.stopping import stopping_rule
from rubricmill.stages.difficulty.summary import summarize
from rubricmill.stages.shared.judging.eligibility import RewardKind, for_any_reward
from rubricmill.stages.shared.judging.grading import Grader, task_estimate
from rubricmill.stages.shared.judging.sizes import prompt_tokens
from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.rollouts import FIRST_ROLLOUTS, imported_rollouts
from rubricmill.stages.shared.thinking import PolicyThinking, Thinking, ThinkingSeen

_SUPPORT_TOKENS = 1500
_REGRADES = 2
_MOST_SEEN_BY_WRITER = 4
_INSTRUCTION_TOKENS = 300
_SHORT_REPLY_TOKENS = 80


class MeasuredDifficulty(RowStage):
    name = "difficulty"
    tables = {"difficulty": PromptDifficulty, "hints": Hint, "rollouts": Rollout, "greedy": Greedy}
    inputs = ("tested_prompts", "responses", "draft_rubrics", "rubrics", "benchmark_index")
    prompts = "tested_prompts"
    reads = ("rubrics", "rubric_results", "thinking", "responses", "rubric_responses")
    unread_texts = ("responses", "rubric_responses")
    shared = ("benchmark_index",)
    _finder: LeakFinder | None = None

    def fingerprint(self) -> object:
        settings, models, templates = self.recipe.difficulty, self.context.models, self.context.templates
        if settings.method == "rating":
            return [settings.keep, models.identity("writer"), templates.hashes("rate_difficulty")]
        return {
            "settings": settings.model_dump(mode="json"),
            "greedy": self.recipe.curriculum.only_greedy_failures,
            "policy": [models.identity("policy"), models.configured("policy")],
            "batched": [models.batched("policy"), models.batched("judge")],
            "scorer": scorer_fingerprint(self.recipe.reward, models, templates),
            "agents": templates.hashes("judge_steps", "judge_citations"),
            "hints": [
                models.identity("teacher"),
                self.recipe.models.covers("teacher"),
                templates.hashes("hint", "scaffold"),
                self.recipe.decontaminate.copy_threshold,
            ]
            if settings.hints
            else None,
        }

    def learned(self) -> object:
        self._policy = PolicyThinking.of(self.context)
        return asdict(self._policy)

    async def prepare(self) -> None:
        if self.recipe.difficulty.hints and self.recipe.benchmarks:
            self._finder = await asyncio.to_thread(LeakFinder.of, self.context)

    async def work(self, row: Row, out: list[Record]) -> None:
        prompt, settings = row.one(self.prompts, RoutedPrompt), self.recipe.difficulty
        thinking, rescued = self._policy.on(row.one("thinking", ThinkingSeen)), False
        if settings.method == "rating":
            measured = await rate(self.context, prompt)
        else:
            sampler, measured = await self._measure(row, prompt, thinking)
            # The later rollouts may show what the first could not.
            seen = ThinkingSeen.of(prompt.id, sampler.responses())
            if seen.tells and self._policy.on(seen) != thinking:
                thinking = self._policy.on(seen)
                sampler, measured = await self._measure(row, prompt, thinking)
            out.extend(sampler.records())
            if (
                measured.band == "keep"
                and self.recipe.curriculum.only_greedy_failures
                and self._draws_for(prompt)
            ):
                out.append(await sampler.greedy())
            if measured.band == "too_hard" and settings.hints and self._draws_for(prompt):
                criteria = row.all("rubrics", RubricCriterion)
                rescued = await rescue(self.context, sampler, criteria, self._finder, out)
        found = {"rescued": rescued, "thinking": thinking.always, "think_marks": thinking.marks}
        out.append(PromptDifficulty.model_validate(measured.model_dump() | found))
        if measured.band != "keep" and not rescued:
            by_spread = prompt.kind == "open_ended" and measured.method == "rollouts"
            raise Drop("no_spread" if by_spread else measured.band, _evidence(measured, prompt))

    async def _measure(
        self, row: Row, prompt: RoutedPrompt, thinking: Thinking
    ) -> tuple[Sampler, Measurement]:
        recipe, models, settings = self.recipe, self.context.models, self.recipe.difficulty
        spec = shipped_spec(
            prompt,
            row.all("rubrics", RubricCriterion),
            recipe.reward,
            models,
            self.context.templates,
            thinking=thinking.always,
            think_marks=thinking.marks,
        )
        seen = {key for each in row.all("rubric_results", RubricResult) for key in each.seen_by_writer}
        sampler = Sampler(
            models, prompt, spec, settings.pass_score, seen, known_to_spread=_known_to_spread(row)
        )
        imported = imported_rollouts(prompt)
        # Rollouts are often saved without their thinking, and would then all seem to be cut off.
        whole = recipe.reward.thinking or ThinkingSeen.of(prompt.id, imported).closed > 0
        await sampler.add_imported([each.text for each in imported], thinking=spec.thinking and whole)
        return sampler, await measure(sampler, settings, settings.rollouts if self._draws_for(prompt) else 0)

    def _draws_for(self, prompt: RoutedPrompt) -> bool:
        """The default model need not be the one whose rollouts were imported, and the two must not mix.

        Without its environment the policy would fail a prompt that it could solve there.
        """
        if prompt.environment:
            return False
        return self.context.models.configured("policy") or not any(each.rollout for each in prompt.responses)

    def most_responses(self) -> int:
        settings = self.recipe.difficulty
        return settings.rollouts * (1 + settings.hints) + settings.extra_rollouts

    def estimate(self, row: Row) -> list[CallEstimate]:
        return for_any_reward(self.recipe, row, self._estimate)

    def _estimate(self, row: Row, reward: RewardKind) -> list[CallEstimate]:
        recipe, models, tokens = self.recipe, self.context.models, prompt_tokens(row)
        settings, has_rubric = recipe.difficulty, reward == "rubric"
        if settings.method == "rating":
            return [CallEstimate("writer", 1, 1, tokens + _INSTRUCTION_TOKENS, _SHORT_REPLY_TOKENS)]
        prompt = row.tables["unique_prompts"][0]
        imported = sum(response["rollout"] for response in prompt["responses"])
        draws = (not imported or models.configured("policy")) and not prompt["environment"]
        most = settings.rollouts if draws else 0
        fewest = most
        if not draws_at_once(settings, models):
            rule = stopping_rule(most, settings.keep)
            fewest = rule.still_needed(0, 0)
        if has_rubric and stops_early(settings):
            fewest = min(most, UNSEEN_TO_STOP)
        low, high = max(fewest - imported, 0), max(most - imported, 0)
        beyond = settings.extra_rollouts + settings.hints * most if most else 0
        if has_rubric and most:
            # A few rollouts may all be ones that the writer saw, and then more are drawn.
            seen = _MOST_SEEN_BY_WRITER
            beyond += max(seen + UNSEEN_TO_DECIDE - most, 0) + settings.hints * max(
                UNSEEN_TO_DECIDE - most, 0
            )
        # The responses stage draws the first rollouts, and counts them itself.
        first = recipe.rubrics.responses if has_rubric else FIRST_ROLLOUTS
        drawn = high if models.batched("policy") else min(high, first)
        estimates = [CallEstimate("policy", max(low - drawn, 0), high - drawn + beyond, tokens, None)]
        fewest_graded, most_graded = imported + low, imported + high + beyond
        if recipe.curriculum.only_greedy_failures and draws:
            surely_kept = int(settings.keep == EVERYTHING or not (most or imported))
            estimates.append(CallEstimate("policy", surely_kept, 1, tokens, None))
            fewest_graded, most_graded = fewest_graded + surely_kept, most_graded + 1
        if has_rubric:
            # The plain prompt is measured anew if its later rollouts show how the policy thinks.
            most_graded += _REGRADES * (2 + settings.hints) * bool(most_graded)
            criteria = row.most.get("rubrics", recipe.rubrics.max_criteria)
            estimates.append(Grader(self.context).estimate(fewest_graded, most_graded, tokens, criteria))
            if any(entry["name"] == "citations" for entry in prompt["verifiers"]):
                estimates.append(
                    CallEstimate("judge", 0, most_graded, tokens + _SUPPORT_TOKENS, 8 * (criteria + 20))
                )
        elif reward == "task":
            estimates.append(task_estimate(recipe.reward, fewest_graded, most_graded, tokens))
        if recipe.reward.appeal_answers:
            calls = answer_appeal.CALLS * most_graded * 2  # Again, if the policy turns out to think.
            estimates.append(
                CallEstimate("judge", 0, calls, tokens + _INSTRUCTION_TOKENS, _SHORT_REPLY_TOKENS)
            )
        if settings.hints and recipe.models.covers("teacher"):
            estimates.append(CallEstimate("teacher", 0, TEACHER_TRIES, tokens, None))
        return estimates

    def rounds(self) -> int:
        """Rollouts and grades share a round: a prompt that needs a judge has its rollouts by now."""
        settings, batched = self.recipe.difficulty, self.context.models.batched
        if settings.method == "rating":
            return int(batched("writer"))
        rounds = int(batched("policy") or batched("judge"))
        if settings.extra_rollouts:
            rounds += batched("policy") + batched("judge")
        if self.recipe.curriculum.only_greedy_failures:
            rounds += batched("policy") + batched("judge")
        if settings.hints:
            rounds += TEACHER_TRIES * batched("teacher") + batched("policy") + batched("judge")
        return rounds

    def summarize(self) -> Summary:
        return summarize(self.context)


def _known_to_spread(row: Row) -> int:
    """A rubric is kept when the policy changes, and its tests then say nothing of the new rollouts."""
    if not any(each.ranks_rollouts for each in row.all("rubric_results", RubricResult)):
        return 0
    uses = {each["key"]: each["use"] for each in row.tables.get("rubric_responses", ())}
    drawn = sorted(
        (each for each in row.all("responses", Response) if each.origin == "policy"),
        key=lambda each: each.sample or 0,
    )
    tested = [place for place, each in enumerate(drawn, start=1) if uses.get(each.key, "write") != "write"]
    return tested[UNSEEN_TO_STOP - 1] if len(tested) >= UNSEEN_TO_STOP else 0


def _evidence(measured: Measurement, prompt: RoutedPrompt) -> str:
    if measured.method == "rating":
        return f"rated {measured.rating} of 10 by a model; no rollout was drawn"
    evidence = f"{measured.passes} of {measured.rollouts} rollouts passed"
    if measured.cut_off:
        evidence += f", and {measured.cut_off} were cut off"
    if prompt.kind == "open_ended":
        noise = measured.judge_noise
        spread = f"a spread that is within the judge's noise ({noise:.2f})" if noise else "no spread"
        evidence += f"; mean reward {measured.reward_mean:.2f}"
        evidence += f", with {spread} among those the writer had not seen"
    return evidence
