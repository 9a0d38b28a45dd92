"""Finding out from its rollouts whether the policy thinks on a prompt, and how it marks that.

A prompt's own rollouts decide, since a system prompt can switch thinking off, and so that other rows do not
change its spec. The rollouts of all prompts settle only what one prompt's cannot: what holds where none of
its own was finished, and whether the policy is one that thinks when it chooses to.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from rubricmill.core.records import Record, Response
from rubricmill.core.think_marks import ThinkMarks, marks_by_name
from rubricmill.core.thinking import think_block, visible_text
from rubricmill.runner.context import Context

# The share of plain responses that are taken for slips. A policy cannot skip a block that is opened for it.
_SLIPS = 0.05
_SLIPS_IF_OPENED_BY_TEMPLATE = 0.4
_EMPTY_BLOCK = "<think>\n\n</think>"


class ThinkingSeen(Record):
    """Counts of rollouts of the prompt `id`. One that is cut off with no mark shows nothing."""

    id: str
    closed: int = 0
    """Those that thought, and then answered."""
    opened_by_template: int = 0
    """Of those, the ones with only a closing mark."""
    unclosed: int = 0
    """Those that are marked as ending inside their thinking."""
    plain: int = 0
    """Those that were finished, with no thinking."""
    all_reasoning: int = 0
    """Those that were finished, and that the server filed as reasoning from start to end."""
    marks: ThinkMarks | None = None

    @classmethod
    def of(cls, prompt_id: str, rollouts: Iterable[Response]) -> Self:
        counts: Counter[str] = Counter()
        marks: Counter[ThinkMarks | None] = Counter()
        for each in rollouts:
            block = think_block(each.text)
            if block is None or (each.reasoning_apart and each.text.startswith(_EMPTY_BLOCK)):
                counts["all_reasoning" if each.reasoning_apart and not block else "plain"] += not each.cut_off
                continue
            counts["closed" if block.closed else "unclosed"] += 1
            counts["opened_by_template"] += not block.opened
            marks[marks_by_name(each.model or "") if each.reasoning_apart else block.marks] += 1
        return cls.model_validate(
            {"id": prompt_id, "marks": max(marks, key=marks.__getitem__, default=None), **counts}
        )

    @property
    def tells(self) -> bool:
        return bool(self.closed or self.plain)


@dataclass(frozen=True)
class Thinking:
    """What a reward spec says of it."""

    always: bool = False
    marks: ThinkMarks | None = None


@dataclass(frozen=True)
class PolicyThinking:
    usually: bool
    """On most prompts."""
    optional: bool
    """Asked the same prompt, it sometimes thinks and sometimes does not."""
    marks: ThinkMarks | None
    setting: bool | None
    """The recipe's, which overrules the rollouts."""

    @classmethod
    def of(cls, context: Context) -> Self:
        seen, thought = context.table("thinking").scan(), pl.col("closed") > 0
        total = seen.select(
            pl.col("closed", "opened_by_template", "unclosed", "plain", "all_reasoning").sum(),
            slips=pl.col("plain").filter(thought).sum(),
        ).collect()
        closed, by_template, unclosed, plain, all_reasoning, slips = total.row(0)
        marks = seen.select(pl.col("marks").drop_nulls().mode().min()).collect().item()
        allowed = _SLIPS_IF_OPENED_BY_TEMPLATE if 2 * by_template > closed else _SLIPS
        return cls(
            # A reasoning parser files all that a policy without a think block writes as reasoning.
            usually=closed + unclosed > plain and (closed > 0 or not all_reasoning),
            optional=slips > allowed * (closed + slips),
            marks=marks,
            setting=context.recipe.reward.thinking,
        )

    def on(self, seen: ThinkingSeen) -> Thinking:
        skips = seen.plain > 0 and not seen.opened_by_template
        thinks = not skips if seen.tells else self.usually
        always = thinks and not self.optional if self.setting is None else self.setting
        return Thinking(always, seen.marks or self.marks)


def as_scored(rollouts: pl.LazyFrame, difficulty: pl.LazyFrame) -> pl.LazyFrame:
    """Each rollout's `text` cut to what was scored. `difficulty` has what its prompt's reward spec says."""
    # Tables of early releases have neither column.
    specs = difficulty.select(pl.col("^(id|thinking|think_marks)$"))
    rows = rollouts.join(specs, on="id", how="left", maintain_order="left")
    text = pl.struct(pl.col("^(text|sample|thinking|think_marks)$")).map_elements(_scored_text, pl.String)
    return rows.with_columns(text=text).select(rollouts.collect_schema().names())


def _scored_text(row: dict[str, Any]) -> str:
    # An imported rollout is often saved without its thinking.
    always = bool(row.get("thinking")) and row["sample"] is not None
    return visible_text(row["text"], always, row.get("think_marks"))
