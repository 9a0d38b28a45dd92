"""The tables of the rubric stages."""

from typing import Literal

from rubricmill.core.records import Check, Criterion, Record

Test = Literal["filter", "second_look", "third_look", "certification"]
JUNK, PADDED = "junk:", "padded:"
"""What leads the name of a graded text that is no response."""
SOUND, UNTESTED = "sound", "untested"


class RubricResponse(Record):
    """A response that the rubric of the prompt `id` is written or tested on."""

    id: str
    key: str
    origin: Literal["given", "reference", "teacher", "policy"]
    text: str
    """As it is scored: without a think block."""
    use: Literal["write", "filter", "held_out"] = "filter"
    """The filter also uses those that the writer saw. Neither sees one that is held out."""


class Contrast(Record):
    """Two of a prompt's `rubric_responses`, by key."""

    id: str
    better: str
    worse: str
    origin: Literal["user", "reference", "teacher", "given", "rollouts"]
    """`user` is a label or rating. The others are the judge's preference, named after the better response."""
    confirmed: bool = True
    """False if the judge did not prefer it in both orders; such pairs are used only under `on_fail: mark`."""


class DraftCriterion(Criterion):
    """A criterion of the prompt `id` as it was written, before any test."""

    id: str
    origin: str = "contrast"
    quote: str | None = None
    """The words of the prompt that demand a hard rule, or those of a passage that prove a fact."""
    proposed_check: Check | None = None
    """It becomes `check` once it has agreed with the judge."""
    fixed: bool = False
    """It is graded with the others, but no test drops it and no rewrite changes it."""
    given_weight: float | None = None
    """A weight that its author set, and that no test corrects."""
    replaces: str | None = None
    """The text of the criterion that it was split from or written to mend."""
    flaw: str | None = None
    """Why it is dropped before any test."""

    def dropped(self, reason: str, detail: str) -> "DroppedCriterion":
        return DroppedCriterion(**self.model_dump(), reason=reason, detail=detail)


class DroppedCriterion(Record):
    id: str
    text: str
    kind: str
    tier: str
    weight: float | None = None
    """Null in the tables of a release before 0.4."""
    check: Check | None = None
    tags: list[str] = []
    origin: str
    reason: str
    detail: str


class AuditedCriterion(Record):
    """A criterion that came with the prompt `id`, and what the tests found."""

    id: str
    text: str
    kind: str
    weight: float
    finding: str
    """`sound`, `untested`, or its fault."""
    detail: str
    rubric_failed: list[str]
    """The tests that its rubric failed as a whole."""


class CriterionVerdict(Record):
    """A cell of the table of verdicts."""

    id: str
    step: int
    """0 for the draft, and one more for each revision."""
    test: Test
    criterion: str
    response: str
    """A response's key, or `junk:` and the kind of junk, `padded:` and a key, or `leap`."""
    verdict: str


class ResponseGrade(Record):
    """What else a grading found, with which its `verdicts` give a score."""

    id: str
    step: int
    test: Test
    response: str
    rating: float | None
    correct: bool | None
    progress: float
    empty: bool


class Certification(Record):
    """One test of a finished rubric. Dropped rows have them too."""

    id: str
    attempt: int
    """From 0. Only the first is free of selection, so the build's figures count only that."""
    held_out_pairs: int
    held_out_wins: int
    held_out_ties: int
    by_user: bool
    """Whether the user labelled any of those pairs."""
    junk_score: float
    worst_junk: str
    all_junk: bool
    """Whether every kind of junk was tried."""
    padding_gain: float | None
    failures: list[str]
