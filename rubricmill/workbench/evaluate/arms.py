"""The five ways to score a held-out response."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricmill.stages.rubrics import ContrastSet, Inputs, Procedure
from rubricmill.stages.rubrics.records import JUNK, DraftCriterion, DroppedCriterion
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
    failures: Sequence[str] = ()

    @property
    def junk(self) -> list[float]:
        return [score for column, score in self.scores.items() if column.startswith(JUNK)]


async def score_arm(arm: str, case: Case, inputs: Inputs) -> Scored:
    held_out = case.contrast.held_out.texts
    if arm == "length":
        return Scored({key: len(text) for key, text in held_out.items()})
    procedure = Procedure(case.prompt, case.contrast, inputs)
    shown = ContrastSet() if arm == "prompt" else case.contrast.only("write")
    draft = [] if arm == "rating" else await procedure.writer.draft(shown, all_inputs=False)
    if arm == "tested":
        # The held-out responses are the ones scored here, so they must not bring about a rewrite.
        rubric = await procedure.test(draft, retest=False)
        failures = [failure.detail for failure in procedure.failures]
        return Scored(procedure.certificates[-1].scores, rubric.criteria, procedure.dropped, failures)

    gradings, criteria = procedure.gradings, [criterion for criterion in draft if not criterion.flaw]
    if arm == "rating":
        # With no rubric there is none to recite.
        _, other = gradings.some_junk([], 2, turn=1).items()
        junk = dict([other])
    else:
        junk = gradings.some_junk(criteria, 1, turn=0)
    grades = await gradings.grade(criteria, held_out | junk, "certification")
    return Scored(gradings.scores(criteria, grades), criteria)
