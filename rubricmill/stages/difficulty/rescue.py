"""Trying ever longer hints on a prompt that is too hard, until one brings it into the band."""

import asyncio
from collections.abc import Sequence
from functools import partial

from rubricmill.core.hashing import conversation_id
from rubricmill.core.records import Criterion, Record
from rubricmill.core.thinking import visible_text
from rubricmill.models import gather
from rubricmill.runner.context import Context
from rubricmill.stages.difficulty.hints import HintedPrompt, from_rubric, from_solution
from rubricmill.stages.difficulty.measuring import measure
from rubricmill.stages.difficulty.records import Hint, Rollout
from rubricmill.stages.difficulty.sampling import Sampler
from rubricmill.stages.shared.leaks import LeakFinder

TEACHER_TRIES = 2


async def rescue(
    context: Context,
    plain: Sampler,
    criteria: Sequence[Criterion],
    leaks: LeakFinder | None,
    out: list[Record],
) -> bool:
    """Whether a hint ships. Each one that was tried goes to `out`, with its rollouts."""
    if plain.prompt.kind == "open_ended":
        hinted = from_rubric(plain.prompt, criteria, context.recipe.difficulty.hints, context.templates)
    else:
        hinted = await _from_a_solution(context, plain)
    if leaks and hinted:
        # A solution may quote a benchmark, and only the prompt was decontaminated.
        copies = await asyncio.to_thread(leaks.copies, [each.rendered[-1].content for each in hinted])
        hinted = [each for position, each in enumerate(hinted) if position not in copies["position"]]
    if plain.waits_for_batches:
        await gather(*(_try(context, plain, each) for each in hinted))
    for each in hinted:
        hint, rollouts = await _try(context, plain, each)
        out.extend([hint, *rollouts])
        if hint.band != "too_hard":
            return hint.chosen
    return False


async def _from_a_solution(context: Context, plain: Sampler) -> list[HintedPrompt]:
    most = context.recipe.difficulty.hints
    beginnings = partial(from_solution, plain.prompt, most=most, templates=context.templates)
    hinted = await asyncio.to_thread(beginnings, plain.prompt.reference or "", "reference")
    if (
        not hinted
        and context.recipe.models.covers("teacher")
        and (solution := await _teachers_solution(plain))
    ):
        hinted = await asyncio.to_thread(beginnings, solution, "teacher")
    # The beginning of a program, or of a text under checks, may be a whole right response.
    return [each for each in hinted if not await plain.solves(each.hint)]


async def _teachers_solution(plain: Sampler) -> str | None:
    for sample in range(TEACHER_TRIES):
        reply = await plain.models.ask("teacher", plain.prompt.rendered, sample=sample)
        if not reply.cut_off and await plain.solves(reply.text):
            return visible_text(reply.text)
    return None


async def _try(context: Context, plain: Sampler, hinted: HintedPrompt) -> tuple[Hint, list[Rollout]]:
    settings = context.recipe.difficulty.model_copy(update={"extra_rollouts": 0})
    variant = conversation_id((message.role, message.content) for message in hinted.rendered)
    prompt = plain.prompt.model_copy(update={"rendered": hinted.rendered})
    sampler = Sampler(plain.models, prompt, plain.spec, plain.pass_score, variant=variant)
    measured = await measure(sampler, settings, settings.rollouts)
    hint = Hint(**measured.model_dump(), **vars(hinted), variant=variant, chosen=measured.band == "keep")
    return hint, sampler.records()
