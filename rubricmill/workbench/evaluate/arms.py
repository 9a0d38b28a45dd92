"""The five ways to score a held-out response."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.certify import junk_in_turn
from rubricmill.stages.rubrics.effort import effort_of
from rubricmill.stages.rubrics.examples import Examples
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.rubrics.proving import Proving
from rubricmill.stages.rubrics.records import DraftCriterion, DroppedCriterion
from rubricmill.stages.rubrics.sheet import GradeSheet
from rubricmill.stages.rubrics.table import JUNK
from rubricmill.stages.rubrics.writer import Writer
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.workbench.evaluate.cases import Case

ARMS = {
    "length": "the longer response",
    "rating": "the judge with no rubric",
    "prompt": "a rubric from the prompt alone",
    "untested": "the contrastive rubric, untested",
    "tested": "the contrastive rubric, tested",
}
NEED_CONTRAST = ("untested", "tested")


@dataclass(frozen=True)
class Scored:
    scores: dict[str, float]
    """Of the held-out responses by key, and of junk."""
    criteria: Sequence[DraftCriterion] = ()
    dropped: Sequence[DroppedCriterion] = ()
    failures: list[str] = field(default_factory=list)

    @property
    def junk(self) -> list[float]:
        return [score for column, score in self.scores.items() if column.startswith(JUNK)]


async def score_arm(
    arm: str, case: Case, context: Context, embedder: Embedder | None, inputs: Inputs
) -> Scored:
    if arm == "length":
        return Scored({key: len(text) for key, text in case.examples.held_out.texts.items()})
    settings, grader = context.recipe.rubrics, Grader(context)
    own = inputs.of(case.prompt)
    sheet, notes = (
        GradeSheet(case.prompt, case.examples, grader, own.filters),
        own.standing_notes(case.prompt),
    )
    if arm == "rating":
        # With no rubric there is none to recite.
        _, other = junk_in_turn(sheet, [], 2, turn=1).items()
        return await _scored(sheet, [], dict([other]))

    shown = Examples([], []) if arm == "prompt" else case.examples.only("write")
    draft = await Writer(case.prompt, grader, settings, notes).draft(shown, own.attached(case.prompt))
    if arm != "tested":
        criteria = [criterion for criterion in draft if not criterion.flaw]
        return await _scored(sheet, criteria, junk_in_turn(sheet, criteria, 1, turn=0))

    # The held-out responses are the ones scored here, so they must not bring about a rewrite.
    proving = Proving(sheet, settings, effort_of(context), embedder, retest=False, notes=notes)
    proof = await proving.prove(draft)
    failures = [failure.detail for failure in proof.failures]
    return Scored(proof.certificates[-1].scores, proof.rubric.criteria, proving.dropped, failures)


async def _scored(sheet: GradeSheet, criteria: Sequence[DraftCriterion], junk: dict[str, str]) -> Scored:
    grades = await sheet.grade(criteria, sheet.examples.held_out.texts | junk, "certification")
    return Scored(sheet.scores(criteria, grades), criteria)
