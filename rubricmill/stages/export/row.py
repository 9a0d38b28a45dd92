"""One training row, as a model and as the Arrow schema of every shard."""

from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from rubricmill.core.records import Message

SHARD_FORMAT = 1


class _Fields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class RewardModel(_Fields):
    style: Literal["rule", "model"]
    """`model` where scoring the row calls a judge."""
    ground_truth: str
    """The plain answer; empty where there is none."""


class ExtraInfo(_Fields):
    index: int
    """The row's place in its split, from 0."""
    id: str
    """The hash of the source conversation. A variant carries its parent's."""
    reward_spec: str
    """Versioned JSON with all that scoring needs."""
    variant: str
    """Empty for the plain prompt; else the id of its hinted form."""
    family: str
    """Shared by near twins, which never stand on both sides of the split."""


class RubricItem(_Fields):
    criterion: str
    points: float
    """Negative for a pitfall, which is met when the bad thing happens."""
    tags: list[str]


class RowDifficulty(_Fields):
    pass_rate: float | None
    """Null where no rollout was scored."""
    rollouts: int
    pass_low: float | None
    pass_high: float | None
    """With `pass_low`, the 90% interval of the pass rate."""
    reward_mean: float | None
    reward_spread: float | None
    level: int | None
    """From 1, the easiest, to 5."""
    band: str
    method: str
    """`rollouts`, a model's `rating`, or `none`."""
    stage: int | None
    """The curriculum stage, where there are stages."""


class Evidence(_Fields):
    level: str | None
    """How well the rubric was tested. Null for a row without one."""
    failed: list[str]
    """The tests that the rubric failed. Such a row ships only under `on_fail: mark`."""
    flags: list[str]
    """Doubts about the prompt or its answer."""
    held_out_pairs: int
    held_out_agreed: float
    """Of those pairs, how many the rubric ranked as labelled. A tie counts half."""
    junk_score: float | None
    """The best score that junk got."""


class ShardRow(_Fields):
    """A row of `dataset/data/*.parquet`."""

    prompt: list[Message]
    data_source: str
    """The name of its source."""
    ability: str
    """Its domain."""
    reward_model: RewardModel
    extra_info: ExtraInfo
    rubric: list[RubricItem]
    difficulty: RowDifficulty
    evidence: Evidence


def _struct(**fields: pa.DataType) -> pa.DataType:
    return pa.struct(list(fields.items()))


def _list(item: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", item))


# Plain strings and lists, not the large kinds: `datasets` will not concatenate the two.
_TEXT, _INT, _FLOAT = pa.string(), pa.int64(), pa.float64()
SHARD_SCHEMA = pa.schema(
    {
        "prompt": _list(_struct(role=_TEXT, content=_TEXT)),
        "data_source": _TEXT,
        "ability": _TEXT,
        "reward_model": _struct(style=_TEXT, ground_truth=_TEXT),
        "extra_info": _struct(index=_INT, id=_TEXT, reward_spec=_TEXT, variant=_TEXT, family=_TEXT),
        "rubric": _list(_struct(criterion=_TEXT, points=_FLOAT, tags=_list(_TEXT))),
        "difficulty": _struct(
            pass_rate=_FLOAT,
            rollouts=_INT,
            pass_low=_FLOAT,
            pass_high=_FLOAT,
            reward_mean=_FLOAT,
            reward_spread=_FLOAT,
            level=_INT,
            band=_TEXT,
            method=_TEXT,
            stage=_INT,
        ),
        "evidence": _struct(
            level=_TEXT,
            failed=_list(_TEXT),
            flags=_list(_TEXT),
            held_out_pairs=_INT,
            held_out_agreed=_FLOAT,
            junk_score=_FLOAT,
        ),
    },
    metadata={"rubricmill_format": str(SHARD_FORMAT)},
)
