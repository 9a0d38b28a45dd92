"""Under a budget, prompts enter the paid stages in the order of their ids, as many as it can finish."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from rubricmill.build.estimates import needs_of, pending_prompts
from rubricmill.core.files import write_text
from rubricmill.models import Cost
from rubricmill.recipe.models import Budget
from rubricmill.runner.context import Context
from rubricmill.runner.memo import ALL
from rubricmill.runner.stage import RowStage
from rubricmill.runner.tables import FORMAT_VERSION, require_known_version


class Admission(BaseModel):
    """Lasts as long as a build's allowance: across crashes and batch waits."""

    format_version: int = FORMAT_VERSION
    admitted_below: str = ""
    ended_in_run: str | None = None
    """The next run after this one begins a new build."""
    preview: bool = False
    """Whether the build has a row limit. Previews and whole builds share the reply cache and its books."""
    rounds: int = 0
    """Batch rounds answered since the build began, or since its recipe was last edited."""

    @classmethod
    def load(cls, path: Path) -> "Admission | None":
        if not path.exists():
            return None
        admission = cls.model_validate_json(path.read_bytes())
        require_known_version(admission.format_version, path)
        return admission

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json())


def next_cohort(context: Context, stages: Sequence[RowStage], admitted_below: str) -> tuple[str, int]:
    """The id below which the budget covers every pending prompt at its highest estimate, and their count."""
    models = context.models
    pending = pending_prompts(context.store, stages)
    if not pending.filter(pl.col("id") < admitted_below).is_empty():
        # The last cohort is unfinished: it waits for a batch, or has met the cap or a quota.
        return admitted_below, 0
    once = [] if admitted_below else [estimate for stage in stages for estimate in stage.estimate_prepare()]
    _, total = models.cost(once)
    for count, (prompt_id, needs) in enumerate(needs_of(context.store, stages, pending)):
        low, high = models.cost([estimate for estimates in needs.values() for estimate in estimates])
        total += high
        if models.affords(total):
            continue
        # Alone, one prompt may be risked: so that every build gets further, and so that a worst case
        # far above the usual does not leave much of the budget unspent.
        worth_the_risk = not admitted_below or (
            models.affords(low) and models.affords(_tenth(context.recipe.budget))
        )
        if count or not worth_the_risk:
            return (prompt_id if count else admitted_below), count
    return ALL, pending.height


def _tenth(budget: Budget) -> Cost:
    return Cost((budget.calls or 0) / 10, (budget.tokens or 0) / 10, (budget.dollars or 0) / 10)
