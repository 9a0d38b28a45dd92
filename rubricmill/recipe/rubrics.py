"""How rubrics are written and tested."""

from typing import Literal

from pydantic import Field

from rubricmill.recipe.section import Section


class Trial(Section):
    """The judge is tried before any rubric is paid for."""

    cases: int = Field(default=8, ge=0, le=8)
    """How many of the bundled clear cases it is tried on, at five calls each."""
    pairs: int = Field(default=20, ge=0)
    """How many of your own labelled pairs it is tried on, at two calls each."""


class Rubrics(Section):
    on_fail: Literal["drop", "mark"] = "drop"
    """What becomes of a row whose rubric fails a test. With `mark` it ships, flagged with what it
    failed, and a judge that fails its trial does not stop the build."""
    effort: Literal["default", "quick"] = "default"
    """`quick` makes fewer calls: no refinement, no rewrite, no second look, and less junk."""
    guidance: str | None = None
    """What the writer should know about your use: the audience, what matters most, what to ignore."""
    max_criteria: int = Field(default=8, ge=2, le=20)
    """The most criteria in a draft. Refinement may add half as many again."""
    responses: int = Field(default=8, ge=2, le=12)
    """The most responses that a rubric is written and tested on. Half of them are held out."""
    refinements: int | None = Field(default=None, ge=0, le=5)
    """How often criteria that nearly every response meets are split. By default once; never under `quick`,
    nor with a batched writer or judge, where each time costs two more rounds."""
    rewrites: int | None = Field(default=None, ge=0, le=5)
    """How often a rubric that fails a test is rewritten. By default once; never under `quick`."""
    junk_probes: int | None = Field(default=None, ge=1, le=16)
    """How many kinds of junk each rubric is tried on, in rotation. By default 2, and 1 under `quick`."""
    all_probes_share: float | None = Field(default=None, ge=0, le=1)
    """The share of rubrics that are tried on all 16 kinds of junk, and on padding.
    By default 0.03, and 0 under `quick`."""
    min_agreement: float = Field(default=0.6, ge=0, le=1)
    """The share of its preferred responses that a rubric must score above the rejected. A tie counts half."""
    max_junk: float = Field(default=0.25, ge=0, le=1)
    """A rubric fails if any junk scores above this."""
    require_held_out: bool = False
    """Fail a rubric for which no pair of responses could be held out."""
    trial: Trial = Trial()


class SourceRubrics(Section):
    verifiable: bool = False
    """Write rubrics for its verifiable prompts too, beside their answers, tests or checks."""
