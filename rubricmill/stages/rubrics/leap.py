"""The test of process criteria: the right answer alone must score below a sound derivation of it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rubricmill.reward.grades import Grades
from rubricmill.stages.rubrics.records import DraftCriterion
from rubricmill.stages.rubrics.sheet import GradeSheet
from rubricmill.verifiers.kinds import plain_answer

TEMPLATE = "leap"
LEAP = "leap"
_LEAST_GAP = 0.1


def leap_probes(sheet: GradeSheet) -> dict[str, str]:
    """The leap and a derivation, by column: the reference, or else the best of the practice responses."""
    if not (sheet.tests_process and (answer := plain_answer(sheet.prompt.verifiers))):
        return {}
    practice = sheet.examples.practice
    wins = Counter(pair.better for pair in practice.pairs)
    wins.subtract(pair.worse for pair in practice.pairs)
    best = sorted(practice.responses, key=lambda each: (each.origin != "reference", -wins[each.key]))[:1]
    leap = sheet.grader.templates.render(TEMPLATE, answer=answer)
    return {LEAP: leap} | {each.key: each.text for each in best}


def leap_fault(
    sheet: GradeSheet, criteria: Sequence[DraftCriterion], grades: Mapping[str, Grades]
) -> str | None:
    """`grades` are those of `leap_probes`. With no right derivation at hand, full marks stand in for one."""
    if not grades:
        return None
    # Only the reasoning is on trial, not whether a reference marks its answer as the policy must.
    references = {each.key for each in sheet.examples.responses if each.origin == "reference"}
    right = {
        column: _as_if_well_marked(each, criteria)
        for column, each in grades.items()
        if each.correct or column in (LEAP, *references)
    }
    scores = sheet.scores(criteria, right)
    leap, sound = scores.pop(LEAP), max(scores.values(), default=1.0)
    if sound - leap >= _LEAST_GAP:
        return None
    return f"the right answer with no derivation scored {leap:.2f}, and a sound one {sound:.2f}"


def _as_if_well_marked(grades: Grades, criteria: Sequence[DraftCriterion]) -> Grades:
    verdicts = [
        ("not_met" if criterion.kind == "pitfall" else "met") if criterion.check else verdict
        for criterion, verdict in zip(criteria, grades.verdicts, strict=True)
    ]
    return grades.model_copy(update={"correct": True, "verdicts": verdicts})
