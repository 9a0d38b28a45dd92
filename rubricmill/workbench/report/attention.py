"""What the report leads with."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rubricmill.runner.ledger import FunnelStep
from rubricmill.runner.tables import StageIndex
from rubricmill.workbench.report.wording import REASONS, STAGES

_SECTIONS = {
    "raw_prompts": "funnel",
    "unique_prompts": "funnel",
    "benchmark_index": "leaks",
    "clean_prompts": "leaks",
    "draft_rubrics": "rubrics",
    "rubrics": "rubrics",
    "difficulty": "difficulty",
}
# The recipe asked for these, so however many they are, they are no surprise.
_INTENDED = ("filtered", "not_sampled", "not_selected", "mastered")
_LARGE_SHARE = 0.4


@dataclass(frozen=True)
class Notice:
    level: Literal["failed", "pending", "warning"]
    text: str
    section: str | None


def notices(
    indexes: Sequence[StageIndex],
    steps: Sequence[FunnelStep],
    error: str | None,
    of_trial: Sequence[str],
    of_models: Sequence[str],
) -> list[Notice]:
    """Failures, then what is unfinished, then what may be wrong."""
    found = [
        Notice("failed", index.failure, "gates" if index.stage == "shards" else _SECTIONS.get(index.stage))
        for index in indexes
        if index.failure
    ]
    if error:
        found.append(Notice("failed", error, None))
    pending = sum((Counter(step.pending) for step in steps), Counter[str]())
    found += [
        Notice("pending", f"{count:,} records are pending. {REASONS.get(reason, reason)}", "funnel")
        for reason, count in pending.items()
    ]
    found += [Notice("warning", warning, "trial") for warning in of_trial]
    found += [Notice("warning", warning, None) for warning in of_models[:20]]
    if errors := sum(step.dropped.get("model_error", 0) for step in steps):
        text = f"Failed model calls cost {errors:,} prompts. The next build tries them again."
        found.append(Notice("warning", text, "funnel"))
    found += [
        Notice("warning", warning, _SECTIONS.get(index.stage))
        for index in indexes
        for warning in index.warnings[:20]
    ]
    found += [
        Notice(
            "warning",
            f"{STAGES[step.stage]}: {count:,} of {step.rows_in:,} records ({count / step.rows_in:.0%}) "
            f"were dropped as {reason}. {REASONS.get(reason, '')}",
            "funnel",
        )
        for step in steps
        for reason, count in step.dropped.items()
        if count > max(_LARGE_SHARE * step.rows_in, 2) and reason not in _INTENDED
    ]
    first: dict[str, Notice] = {}
    return [notice for notice in found if first.setdefault(notice.text, notice) is notice]


def headline(
    found: Sequence[Notice], steps: Sequence[FunnelStep], shards: Mapping[str, Any]
) -> tuple[str, str]:
    """The build's state, and a few words for it."""
    for level, words in (("failed", "Failed"), ("pending", "Stopped with work pending")):
        if any(notice.level == level for notice in found):
            return level, words
    if shards.get("exported") and shards["flagged_rows"]:
        return "warning", f"Exported with {shards['flagged_rows']:,} flagged rows"
    if shards.get("exported"):
        return "passed", "Every gate passed"
    return "pending", f"Built as far as {steps[-1].stage}" if steps else "Nothing is built yet"
