"""The shapes of the writer's replies."""

from functools import cache
from typing import Literal

from pydantic import BaseModel, Field, create_model

from rubricmill.records import Tier

Kind = Literal["hard_rule", "principle", "pitfall"]


class WrittenCheck(BaseModel):
    name: str = Field(max_length=80)
    arguments: str = Field(max_length=600)


class _Worded(BaseModel):
    text: str = Field(min_length=1, max_length=600)
    kind: Kind
    tier: Tier
    quote: str | None = Field(default=None, max_length=600)


class Written(_Worded):
    check: WrittenCheck | None = None


class Rewritten(_Worded):
    replaces: int | None = None


class BrieflyWritten(BaseModel):
    """A small model runs on until it is stopped, and needs the start of its sentence made for it."""

    text: str = Field(pattern=r"^A good response [a-z][A-Za-z0-9 ,'-]{10,110}\.?$")


class BrieflyRewritten(BrieflyWritten):
    replaces: int | None = None


_ANALYSIS = (str, Field(max_length=4000))


@cache
def draft_shape(most: int, *, brief: bool) -> type[BaseModel]:
    bounds = Field(min_length=1, max_length=most)
    if brief:
        return create_model("Rubric", criteria=(list[BrieflyWritten], bounds))
    task = (str, Field(min_length=1, max_length=600))
    return create_model("Rubric", analysis=_ANALYSIS, task=task, criteria=(list[Written], bounds))


@cache
def revision_shape(most: int, *, brief: bool) -> type[BaseModel]:
    remove, bounds = (list[int], Field(max_length=30)), Field(max_length=most)
    if brief:
        return create_model("Revision", add=(list[BrieflyRewritten], bounds))
    return create_model("Revision", analysis=_ANALYSIS, remove=remove, add=(list[Rewritten], bounds))
