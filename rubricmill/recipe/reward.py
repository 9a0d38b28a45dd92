"""How a response is scored."""

from typing import Annotated, Literal

from pydantic import Field

from rubricmill.recipe.section import Section

Formula = Literal["gated", "healthbench", "dr_sci"]


class Sandbox(Section):
    """The limits under which a response's code meets its tests."""

    seconds: int = Field(6, ge=1, le=600)
    """CPU seconds for all the asserts, or for one case or call."""
    memory_mb: int = Field(1024, ge=256)
    """The most memory that a program may address."""
    packages: list[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]] = ["numpy"]
    """What a program may import beyond the standard library, sortedcontainers and pytest. List a package's
    own dependencies too."""


class Reward(Section):
    formula: Formula = "gated"
    """`gated` ranks a response that passes all that code decides above any that does not, then orders by
    criteria and rating. `healthbench` and `dr_sci` are the published formulas, which use no rating."""
    rating_share: float = Field(0.5, ge=0, le=1)
    """The share of the judge's overall rating, beside the criteria, under `gated`."""
    checks_alone: bool = False
    """Reward a row or a rubric that has only checks by those alone, with no judge to say that the task
    was done. Junk that meets the checks then gets the full reward, and the dataset's card says how often."""
    appeal_answers: bool = False
    """Ask the judge about an announced answer that the rules refuse and can compare only as text, such as
    `Einstein` for `Albert Einstein`. Training then needs a judge for those rows."""
    partial_credit: bool = True
    """Let the judge find a criterion partly met. Without it verdicts are yes or no, and ties are commoner."""
    call_per_criterion: bool = False
    """Ask about each criterion in a call of its own, rather than about all in one."""
    votes: int = Field(1, ge=1, le=15)
    """Ask the judge this many times, and take the median verdicts and the mean rating."""
    reasons: bool = False
    """Have the judge give a short reason before each verdict. It costs about 30 reply tokens a criterion."""
    max_judged_characters: int = Field(40_000, ge=1000)
    """The judge sees the start and the end of a longer response, and cannot clear it of a pitfall."""
    thinking: bool | None = None
    """Whether the policy always thinks first, so that a response with no end to its thinking has no answer.
    By default the build finds that out from the rollouts."""
    sandbox: Sandbox = Sandbox()
