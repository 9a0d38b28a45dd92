"""Under a budget, prompts enter the paid stages in the order of their ids, as many as it can finish."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricmill.build.estimates import needs_of, waiting_prompts
from rubricmill.build.stages import ancestors
from rubricmill.models import Cost
from rubricmill.runner.context import Context
from rubricmill.runner.memo import ALL
from rubricmill.runner.stage import RowStage

# While this share of the budget is left, one prompt is admitted though its worst case does not fit.
_LEFT_TO_RISK = 0.1
# Each cohort is smaller than the last, and below this share of the budget it is not worth a run.
_LEFT_TO_GO_ON = 0.02


@dataclass(frozen=True)
class Cohort:
    below: str
    prompts: int
    is_risked: bool = False


def next_cohort(
    context: Context, stages: Sequence[RowStage], admitted_below: str, last_run: RowStage
) -> Cohort:
    """The waiting prompts that the budget covers through all of `stages`, at their highest estimates."""
    models, waiting = context.models, waiting_prompts(context.store, stages)
    routed = "routed_prompts" in (last_run.name, *ancestors(last_run.name))
    _, total = models.cost(
        [estimate for stage in stages for estimate in stage.estimate_prepare(routed=routed)]
    )
    risked = False
    for count, (prompt_id, needs) in enumerate(needs_of(context.store, stages, waiting, routed=routed)):
        low, high = models.cost([estimate for estimates in needs.values() for estimate in estimates])
        total += high
        if prompt_id < admitted_below or models.affords(total):
            continue
        # So every build gets further, and a worst case far above the usual leaves little unspent.
        worth_the_risk = not models.usage() or (models.affords(low) and _is_left(context, _LEFT_TO_RISK))
        if count or not worth_the_risk:
            return Cohort(prompt_id if count else admitted_below, count, risked)
        risked = True
    return Cohort(ALL, waiting.height, risked)


def room_for_another(context: Context, stages: Sequence[RowStage], admitted_below: str) -> bool:
    """After a cohort has been through `stages`."""
    waiting = waiting_prompts(context.store, stages)
    # A prompt that was admitted and still waits has met the cap or a quota.
    if waiting.is_empty() or waiting["admitted"].any():
        return False
    cohort = next_cohort(context, stages, admitted_below, stages[-1])
    return cohort.prompts > 0 and (cohort.below == ALL or _is_left(context, _LEFT_TO_GO_ON))


def _is_left(context: Context, share: float) -> bool:
    budget = context.recipe.budget
    caps = (budget.calls, budget.tokens, budget.dollars)
    return context.models.affords(Cost(*(share * (cap or 0) for cap in caps)))
