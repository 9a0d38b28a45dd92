"""One prompt's gradings, each asked for once and each kept as evidence."""

from collections.abc import Mapping, Sequence

from rubricmill.core.records import RoutedPrompt
from rubricmill.models import gather
from rubricmill.reward.grades import Grades
from rubricmill.stages.rubrics.examples import Examples
from rubricmill.stages.rubrics.filters import OwnFilter
from rubricmill.stages.rubrics.records import CriterionVerdict, DraftCriterion, Test
from rubricmill.stages.rubrics.table import JUNK
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.junk import all_junk, refuses

_SAMPLES: dict[Test, int] = {"filter": 0, "certification": 0, "second_look": 1, "third_look": 2}


class GradeSheet:
    def __init__(
        self,
        prompt: RoutedPrompt,
        examples: Examples,
        grader: Grader,
        filters: Sequence[OwnFilter] = (),
        *,
        tests_process: bool = False,
    ) -> None:
        self.filters = filters
        self.tests_process = tests_process
        self.prompt = prompt
        self.examples = examples
        self.grader = grader
        self.step = 0
        self._cells: set[CriterionVerdict] = set()
        self._grades: dict[tuple[object, ...], Grades] = {}

    @property
    def verdicts(self) -> list[CriterionVerdict]:
        return sorted(self._cells, key=lambda cell: (cell.step, cell.test, cell.criterion, cell.response))

    def junk(self, criteria: Sequence[DraftCriterion]) -> dict[str, str]:
        """Every kind of junk, by column. A refusal is none where the preferred responses refuse too."""
        junk = all_junk(self.prompt, criteria)
        practice = self.examples.practice
        preferred = {pair.better for pair in practice.pairs} - {pair.worse for pair in practice.pairs}
        if any(refuses(practice.texts[key]) for key in preferred):
            del junk["refusal"]
        return {JUNK + name: text for name, text in junk.items()}

    async def grade(
        self, criteria: Sequence[DraftCriterion], texts: Mapping[str, str], test: Test
    ) -> dict[str, Grades]:
        """The grades of each text, by its column."""
        sample = _SAMPLES[test]
        rubric = tuple((criterion.text, criterion.kind, criterion.check) for criterion in criteria)

        async def graded(text: str) -> Grades:
            if (rubric, text, sample) not in self._grades:
                self._grades[rubric, text, sample] = await self.grader.grade(
                    self.prompt, criteria, text, sample
                )
            return self._grades[rubric, text, sample]

        grades = dict(zip(texts, await gather(*map(graded, texts.values())), strict=True))
        self._cells.update(
            CriterionVerdict(
                id=self.prompt.id,
                step=self.step,
                test=test,
                criterion=c.text,
                response=column,
                verdict=verdict,
            )
            for column, each in grades.items()
            for c, verdict in zip(criteria, each.verdicts, strict=True)
        )
        return grades

    def scores(self, criteria: Sequence[DraftCriterion], grades: Mapping[str, Grades]) -> dict[str, float]:
        return self.grader.scores(self.prompt, criteria, grades)
