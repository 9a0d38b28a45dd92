"""The shapes of the writer's replies."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from rubricmill.records import Tier

Kind = Literal["hard_rule", "principle", "pitfall"]


class WrittenCheck(BaseModel):
    name: str = Field(max_length=80)
    arguments: str = Field(max_length=600)


class Written(BaseModel):
    text: str = Field(min_length=1, max_length=600)
    kind: Kind
    tier: Tier
    quote: str | None = Field(default=None, max_length=600)
    check: WrittenCheck | None = None


class Rewritten(BaseModel):
    text: str = Field(min_length=1, max_length=600)
    kind: Kind
    tier: Tier
    quote: str | None = Field(default=None, max_length=600)
    replaces: int | None = None


class BrieflyWritten(BaseModel):
    """All that the embedded model can be asked for: it cannot quote, and runs on until it is stopped."""

    text: str = Field(min_length=12, max_length=140)
    kind: Literal["principle", "pitfall"]
    tier: Tier


class BrieflyRewritten(BrieflyWritten):
    replaces: int | None = None


_ANALYSIS: dict[str, Any] = {"analysis": (str, Field(max_length=4000))}


@cache
def draft_shape(most: int, *, brief: bool) -> type[BaseModel]:
    task = (str, Field(min_length=12, max_length=140) if brief else Field(min_length=1, max_length=600))
    listed = list[BrieflyWritten] if brief else list[Written]
    fields: dict[str, Any] = {"task": task, "criteria": (listed, Field(min_length=1, max_length=most))}
    return create_model("Rubric", **(fields if brief else _ANALYSIS | fields))


@cache
def revision_shape(most: int, *, brief: bool) -> type[BaseModel]:
    listed = list[BrieflyRewritten] if brief else list[Rewritten]
    fields: dict[str, Any] = {
        "remove": (list[int], Field(max_length=30)),
        "add": (listed, Field(max_length=most)),
    }
    return create_model("Revision", **(fields if brief else _ANALYSIS | fields))
