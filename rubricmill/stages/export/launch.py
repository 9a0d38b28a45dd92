"""What a trainer must be told about a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from rubricmill.runner.context import Context
from rubricmill.stages.export.manifest import ShardFile, Training
from rubricmill.stages.export.provenance import publishable
from rubricmill.stages.export.reading import row_groups

# What a chat template adds: its marks around each turn, and a system prompt of its own.
_TOKENS_A_TURN = 16
_TOKENS_A_TEMPLATE = 320
_MOST_PROMPTS_A_STEP = 256


def training_of(context: Context, folder: Path, shards: Sequence[ShardFile]) -> Training:
    policy = context.recipe.models.of("policy")
    sampling: dict[str, Any] = publishable(context.models.sampling("policy"))
    return Training(
        policy=publishable(policy.local or policy.tokenizer or policy.name),
        sampling=sampling,
        max_prompt_tokens=max_prompt_tokens(folder, shards),
        ordered=context.recipe.curriculum.order != "shuffled",
    )


def max_prompt_tokens(folder: Path, shards: Sequence[ShardFile]) -> int:
    """A bound that holds for whichever model is trained, since no token is shorter than a byte."""
    turn = pl.element().struct["content"].str.len_bytes() + _TOKENS_A_TURN
    longest = max(
        int(group.select(pl.col("prompt").list.eval(turn).list.sum().max()).item())
        for group in row_groups(folder, shards, ["prompt"])
    )
    return -(-(longest + _TOKENS_A_TEMPLATE) // 128) * 128


def prompts_a_step(rows: int) -> int:
    """A power of two. Trainers drop the last partial batch, so a small dataset gets at least four steps."""
    return 1 << (min(max(rows // 4, 1), _MOST_PROMPTS_A_STEP).bit_length() - 1)
