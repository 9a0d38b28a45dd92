"""The test of process criteria: the right answer alone must score below a sound derivation of it."""

from collections.abc import Mapping, Sequence

from rubricmill.core.records import Criterion
from rubricmill.reward.grades import Grades
from rubricmill.stages.rubrics.contrast_set import net_wins
from rubricmill.stages.rubrics.gradings import Gradings
from rubricmill.verifiers.kinds import plain_answer

NAME = "leap"
"""Of the test, its template and its column."""
_LEAST_GAP = 0.1


def probes(gradings: Gradings) -> dict[str, str]:
    """The bare answer and a derivation, by column: the reference, or else the best of the seen responses."""
    if not (answer := plain_answer(gradings.prompt.verifiers)):
        return {}
    seen = gradings.contrast.seen
    wins = net_wins(seen.pairs)
    best = sorted(seen.responses, key=lambda each: (each.origin != "reference", -wins[each.key]))[:1]
    bare = gradings.grader.context.templates.render(NAME, answer=answer)
    return {NAME: bare} | {each.key: each.text for each in best}


def fault(gradings: Gradings, criteria: Sequence[Criterion], grades: Mapping[str, Grades]) -> str | None:
    """`grades` are those of the probes. With no right derivation at hand, full marks stand in for one."""
    # Only the reasoning is tested, not whether a reference marks its answer as the policy must.
    references = {each.key for each in gradings.contrast.responses if each.origin == "reference"}
    right = {
        column: _as_if_well_marked(each, criteria)
        for column, each in grades.items()
        if each.correct or column in (NAME, *references)
    }
    scores = gradings.scores(criteria, right)
    bare, sound = scores.pop(NAME), max(scores.values(), default=1.0)
    if sound - bare >= _LEAST_GAP:
        return None
    return f"the right answer with no derivation scored {bare:.2f}, and a sound one {sound:.2f}"


def _as_if_well_marked(grades: Grades, criteria: Sequence[Criterion]) -> Grades:
    verdicts = [
        ("not_met" if criterion.kind == "pitfall" else "met") if criterion.check else verdict
        for criterion, verdict in zip(criteria, grades.verdicts, strict=True)
    ]
    return grades.model_copy(update={"correct": True, "verdicts": verdicts})
