"""The calls and batch rounds that measuring takes, told before any is made."""

from rubricmill.models import CallEstimate
from rubricmill.reward.judge import judge_estimate
from rubricmill.runner.context import Context
from rubricmill.runner.stage import Row
from rubricmill.stages.difficulty.measuring import UNSEEN_TO_STOP, stops_early
from rubricmill.stages.difficulty.stopping import stopping_rule
from rubricmill.stages.shared.judging.need import likely_wants_rubric
from rubricmill.stages.shared.judging.sizes import prompt_tokens

REGRADES = 2
_DRAWN_WITHOUT_RUBRIC = 2
_INSTRUCTION_TOKENS = 300
_SHORT_REPLY_TOKENS = 80


def calls_for(context: Context, row: Row, teacher_tries: int) -> list[CallEstimate]:
    recipe, models, tokens = context.recipe, context.models, prompt_tokens(row)
    settings = recipe.difficulty
    if settings.method == "rating":
        return [CallEstimate("writer", 1, 1, tokens + _INSTRUCTION_TOKENS, _SHORT_REPLY_TOKENS)]
    prompt = row.tables["unique_prompts"][0]
    judged = likely_wants_rubric(recipe, row)
    imported = sum(response["rollout"] for response in prompt["responses"])
    most = settings.rollouts if not imported or models.configured("policy") else 0
    fewest = most
    if stops_early(settings) and not (models.batched("policy") or models.batched("judge")):
        fewest = (
            min(most, UNSEEN_TO_STOP) if judged else stopping_rule(most, settings.keep).still_needed(0, 0)
        )
    low, high = max(fewest - imported, 0), max(most - imported, 0)
    beyond = (settings.extra_rollouts if most else 0) + settings.hints * most
    # The responses stage draws the first rollouts, and counts them itself.
    drawn = (
        high
        if models.batched("policy")
        else min(high, recipe.rubrics.responses if judged else _DRAWN_WITHOUT_RUBRIC)
    )
    estimates = [CallEstimate("policy", max(low - drawn, 0), high - drawn + beyond, tokens, None)]
    if judged:
        each = judge_estimate(recipe.reward, recipe.rubrics.max_criteria)
        grades = imported + high + beyond + REGRADES * (1 + settings.hints)
        calls = ((imported + low) * each.calls_low, grades * each.calls_high)
        estimates.append(CallEstimate("judge", *calls, each.prompt_tokens + tokens, each.reply_tokens))
    if settings.hints:
        estimates.append(CallEstimate("teacher", 0, teacher_tries, tokens, None))
    return estimates


def rounds_for(context: Context, teacher_tries: int) -> int:
    """Rollouts and grades share a round: a prompt that needs a judge has its rollouts by now."""
    settings, batched = context.recipe.difficulty, context.models.batched
    if settings.method == "rating":
        return int(batched("writer"))
    rounds = int(batched("policy") or batched("judge")) + (
        bool(settings.extra_rollouts) and batched("policy")
    )
    if settings.hints:
        rounds += teacher_tries * batched("teacher") + batched("policy") + batched("judge")
    return rounds
