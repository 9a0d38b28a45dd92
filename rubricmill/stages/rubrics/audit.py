"""What the tests found in the rubrics that came with the prompts."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.proving import Proof
from rubricmill.stages.rubrics.records import AuditedCriterion, DraftCriterion
from rubricmill.stages.rubrics.wording import FLAWS

SOUND, UNTESTED = "sound", "untested"
_FINDINGS = {"duplicate": "redundant", "polarity_in_doubt": "unclear_polarity"}


def audited(draft: Sequence[DraftCriterion], proof: Proof, *, has_pairs: bool) -> list[AuditedCriterion]:
    rows = []
    for criterion in (each for each in draft if each.origin == "imported"):
        if criterion.flaw:
            reason, detail = criterion.flaw, FLAWS[criterion.flaw]
        elif fault := proof.rubric.faults.get(criterion.text):
            reason, detail = fault.reason, fault.detail
        else:
            reason, detail = (SOUND, "") if has_pairs else (UNTESTED, "no pair of responses could be found")
        finding, failed = _FINDINGS.get(reason, reason), [failure.test for failure in proof.failures]
        rows.append(
            AuditedCriterion(**criterion.model_dump(), finding=finding, detail=detail, rubric_failed=failed)
        )
    return rows


def audit_figures(context: Context) -> dict[str, Any] | None:
    rows = context.table("audit").scan().select("id", "finding", "rubric_failed").collect()
    if rows.is_empty():
        return None
    rubrics = rows.unique("id").filter(pl.col("rubric_failed").list.len() > 0)
    failed = rubrics.select(test="rubric_failed").explode("test")["test"]
    return {
        "rubrics": rows["id"].n_unique(),
        "rubrics_failed": rubrics.height,
        "failed_tests": dict(failed.value_counts().sort("test").iter_rows()),
        "criteria": rows.height,
        "findings": dict(rows["finding"].value_counts().sort("finding").iter_rows()),
    }


def audit_warnings(figures: dict[str, Any]) -> list[str]:
    faults = {name: count for name, count in figures["findings"].items() if name not in (SOUND, UNTESTED)}
    if not faults:
        return []
    listed = ", ".join(f"{count:,} {name}" for name, count in faults.items())
    return [
        f"{sum(faults.values()):,} of {figures['criteria']:,} imported criteria have a fault: {listed}. "
        "`rubricmill audit` lists them."
    ]
