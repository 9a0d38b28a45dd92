"""What the tests found in the rubrics that came with the prompts."""

from collections.abc import Iterator

from rubricmill.core.errors import InputError
from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.records import SOUND, AuditedCriterion
from rubricmill.stages.shared.judging.eligibility import importing_rubrics
from rubricmill.workbench.separate_run import built_until

_SHOWN_A_FINDING = 5


def require_imported_rubrics(context: Context) -> None:
    """Before any rubric is paid for."""
    with built_until("raw_prompts", context.recipe, context.limit) as built:
        imported = built.table("raw_prompts").scan().select(importing_rubrics(context.recipe).any())
        if not imported.collect().item():
            raise InputError(
                "No prompt comes with a rubric to audit. Name its column in `columns.rubric`, "
                "and do not set `imported: ignore`."
            )


def examples_of(finding: str, context: Context) -> Iterator[AuditedCriterion]:
    rows = context.table("audit").scan().filter(finding=finding).head(_SHOWN_A_FINDING * (finding != SOUND))
    return map(AuditedCriterion.model_validate, rows.collect().iter_rows(named=True))
