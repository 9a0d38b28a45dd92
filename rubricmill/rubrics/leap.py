"""The test of process criteria: the right answer alone must score below a sound derivation of it."""

from collections import Counter
from collections.abc import Sequence

from rubricmill.rubrics.records import DraftCriterion
from rubricmill.rubrics.sheet import GradeSheet

TEMPLATE = "leap"
LEAP = "leap"
LEAST_GAP = 0.1


async def leap_and_derivation(sheet: GradeSheet, criteria: Sequence[DraftCriterion]) -> tuple[float, float]:
    """Their scores. The derivation is the reference, else the best practice response that is right."""
    prompt, practice = sheet.prompt, sheet.examples.practice
    wins = Counter(pair.better for pair in practice.pairs)
    wins.subtract(pair.worse for pair in practice.pairs)
    models = [each for each in practice.responses if each.origin == "reference"]
    best = models or sorted(practice.responses, key=lambda each: -wins[each.key])[:1]
    texts = {LEAP: sheet.grader.templates.render(TEMPLATE, answer=prompt.answer)}
    grades = await sheet.grade(criteria, texts | {each.key: each.text for each in best}, "certification")
    sound = [column for column, each in grades.items() if column != LEAP and (models or each.correct)]
    # Only the reasoning is on trial, not whether a reference marks its answer as the policy must.
    scores = sheet.scores(
        criteria, {key: each.model_copy(update={"correct": True}) for key, each in grades.items()}
    )
    return scores[LEAP], scores[sound[0]] if sound else 1.0
