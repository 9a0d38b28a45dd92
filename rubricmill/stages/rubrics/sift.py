"""One pass of the filter: grade a rubric on the practice responses, and keep the criteria that hold up."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from rubricmill.models import gather
from rubricmill.reward.grades import Grades
from rubricmill.stages.rubrics.certify import agreement_of, junk_in_turn
from rubricmill.stages.rubrics.filters import Fault, fault_of
from rubricmill.stages.rubrics.records import DraftCriterion, Test
from rubricmill.stages.rubrics.repeats import Twins, find_twins, repeats, reviewed
from rubricmill.stages.rubrics.sheet import GradeSheet
from rubricmill.stages.rubrics.table import VerdictTable
from rubricmill.stages.rubrics.weights import corrected_weights
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.judging.agreement import Agreement
from rubricmill.stages.shared.judging.grading import narrowed
from rubricmill.verifiers import checks


@dataclass(frozen=True)
class Sifted:
    """A rubric as the filter leaves it, weighted."""

    criteria: list[DraftCriterion]
    faults: dict[str, Fault]
    """Of the criteria that it took out, by text."""
    table: VerdictTable
    scores: dict[str, float]
    agreement: Agreement
    """On the practice pairs."""


class Sieve:
    """The verdicts on some criteria, of which only those in `on_trial` can still be dropped."""

    def __init__(
        self, sheet: GradeSheet, criteria: Sequence[DraftCriterion], on_trial: Collection[str]
    ) -> None:
        self.sheet = sheet
        self.criteria = criteria
        self.on_trial = [
            criterion for criterion in criteria if criterion.text in on_trial and not criterion.fixed
        ]
        self.practice = sheet.examples.practice
        self.table = VerdictTable(list(self.practice.texts), [])
        self._texts = self.practice.texts
        self._grades: dict[str, Grades] = {}
        self._twins: list[Twins] = []

    async def look(self, junk_probes: int, embedder: Embedder | None) -> None:
        junk = junk_in_turn(self.sheet, self.criteria, junk_probes, turn=0)
        if self.sheet.step:
            # A revision changes little, and meets fresh junk when it is certified.
            junk = dict([next(iter(junk.items()))])
        self.table.junk = list(junk)
        self._texts = self.practice.texts | junk
        self._grades = await self.sheet.grade(self.criteria, self._texts, "filter")
        for column, grades in self._grades.items():
            self.table.add(column, self.criteria, grades.verdicts)
        # A criterion is bound to resemble its own parts.
        replaced = {criterion.replaces for criterion in self.on_trial}
        twins = await find_twins([c for c in self.criteria if c.text not in replaced], self.table, embedder)
        self._twins = [pair for pair in twins if pair.lesser in self.on_trial]

    async def look_again(self, *, settle: bool) -> None:
        """One slip of the judge can condemn a sound criterion, so suspects are graded again, apart.

        With `settle`, a third look decides where the second has reversed the first.
        """
        doubts = {text: fault.columns for text, fault in self._faults().items() if fault.columns}
        await gather(self._review_twins(), self._regrade(doubts, "second_look"))
        if settle:
            disputes = {
                c.text: tuple(column for column in doubts.get(c.text, ()) if self.table.disputed(c, column))
                for c in self.criteria
            }
            await self._regrade(disputes, "third_look")

    async def _review_twins(self) -> None:
        self._twins = await reviewed(self._twins, self.sheet.grader)

    async def _regrade(self, doubts: Mapping[str, tuple[str, ...]], test: Test) -> None:
        suspects = [criterion for criterion in self.criteria if doubts.get(criterion.text)]
        texts = {column: self._texts[column] for columns in doubts.values() for column in columns}
        for column, grades in (await self.sheet.grade(suspects, texts, test)).items():
            self.table.add(column, suspects, grades.verdicts)

    def faults(self) -> dict[str, Fault]:
        faults = self._faults()
        return faults | repeats(self._twins, faults)

    def without(self, faults: dict[str, Fault]) -> Sifted:
        places = [place for place, criterion in enumerate(self.criteria) if criterion.text not in faults]
        kept = [self._with_check(self.criteria[place]) for place in places]
        weights = corrected_weights([c.tier for c in kept], [self.table.row(c) for c in kept])
        kept = [
            c.model_copy(update={"weight": c.given_weight or weight})
            for c, weight in zip(kept, weights, strict=True)
        ]
        grades = {key: narrowed(self._grades[key], places) for key in self.table.responses}
        scores = self.sheet.scores(kept, grades)
        return Sifted(kept, faults, self.table, scores, agreement_of(scores, self.practice.pairs))

    def _faults(self) -> dict[str, Fault]:
        found = {
            c.text: fault_of(c, self.table, self.practice.pairs) or self._own_fault(c) for c in self.on_trial
        }
        return {text: fault for text, fault in found.items() if fault}

    def _own_fault(self, criterion: DraftCriterion) -> Fault | None:
        verdicts = [
            (text, self.table.verdicts(criterion, key)[0]) for key, text in self.practice.texts.items()
        ]
        return next((fault for test in self.sheet.filters if (fault := test(criterion, verdicts))), None)

    def _with_check(self, criterion: DraftCriterion) -> DraftCriterion:
        """Hand a rule to code if code and judge agree on every response: a check can be written backwards."""
        check = criterion.proposed_check
        if check is None or criterion.check is not None:
            return criterion
        row = self.table.row(criterion)
        agreed = all(checks.holds(check, self._texts[key]) == (credit == 1) for key, credit in row.items())
        return criterion.model_copy(update={"check": check}) if agreed and len(row) >= 2 else criterion
