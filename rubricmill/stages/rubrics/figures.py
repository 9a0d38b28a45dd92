"""What the build says of its rubrics as a whole."""

from typing import Any

import polars as pl

from rubricmill.runner.context import Context
from rubricmill.runner.stage import Summary
from rubricmill.stages.shared.judging.agreement import Agreement, interval_over_prompts
from rubricmill.stages.shared.judging.trial import JudgeTrial

# Below this on so many pairs, the rubrics that passed did so mostly by luck.
NEAR_CHANCE, PAIRS_TO_TELL = 0.6, 60


def summary_of(context: Context) -> Summary:
    results = context.table("rubric_results").scan().drop("id", "seen_by_writer").collect()
    first = context.table("certifications").scan().filter(pl.col("attempt") == 0).drop("id").collect()
    if first.is_empty():
        return Summary({"rubrics": 0})
    facts: dict[str, Any] = {
        "rubrics": results.height,
        "tested": first.height,
        "marked": results.filter(pl.col("failed").list.len() > 0).height,
        "criteria": context.table("rubrics").rows,
        "code_checks": context.table("rubrics").scan().select(pl.col("check").count()).collect().item(),
        **_held_out(first),
        "held_out_by_user": _held_out(first.filter("by_user")),
        "junk_score": results["junk_score"].mean(),
        "junk_score_of_all_kinds": first.filter("all_junk")["junk_score"].mean(),
        "padding_gain": first["padding_gain"].mean(),
        "evidence_levels": _counts(results.lazy(), "evidence_level"),
        "criteria_dropped": _counts(context.table("dropped_criteria").scan(), "reason"),
        "failed_at_first": _counts(first.lazy().explode("failures"), "failures"),
        "marked_for": _counts(results.lazy().explode("failed"), "failed"),
        "trial": JudgeTrial(context).kept_figures(),
    }
    summary = Summary(facts)
    if facts["marked"]:
        summary.warnings.append(
            f"{facts['marked']} of {results.height} rubrics failed a test, and ship flagged."
        )
    if facts["held_out_pairs"] >= PAIRS_TO_TELL and facts["held_out_agreement"] < NEAR_CHANCE:
        message = (
            f"The rubrics agree with only {facts['held_out_agreement']:.0%} of "
            f"{facts['held_out_pairs']} held-out pairs, which is near chance. "
            "Use a stronger judge or writer, or check the labels."
        )
        if context.recipe.rubrics.on_fail == "mark":
            summary.warnings.append(message)
        else:
            summary.failure = message
    return summary


def _held_out(certifications: pl.DataFrame) -> dict[str, Any]:
    """Over every rubric tested, shipped or not: counting only those that passed would flatter."""
    counts = certifications.select("held_out_pairs", "held_out_wins", "held_out_ties")
    by_prompt = [Agreement(*row) for row in counts.iter_rows()]
    total, interval = sum(by_prompt, Agreement()), interval_over_prompts(by_prompt)
    return {
        "held_out_pairs": total.pairs,
        "held_out_agreement": total.share,
        "held_out_interval": interval and list(interval),
        "held_out_ties": total.ties / total.pairs if total.pairs else None,
    }


def _counts(rows: pl.LazyFrame, column: str) -> dict[str, int]:
    return dict(rows.drop_nulls(column).group_by(column).len().sort(column).collect().iter_rows())
