"""One pass of the filter: grade a rubric on the seen responses, and keep the criteria that hold up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rubricmill.models import gather
from rubricmill.reward.grades import Grades
from rubricmill.stages.rubrics.duplicates import Duplicates
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.filters import Fault, gameable, misaligned, undecidable
from rubricmill.stages.rubrics.gradings import Gradings, VerdictTable
from rubricmill.stages.rubrics.inputs import SourceInputs
from rubricmill.stages.rubrics.records import DraftCriterion, Test
from rubricmill.stages.rubrics.weights import corrected_weights
from rubricmill.stages.shared.judging.agreement import Agreement
from rubricmill.verifiers import checks


@dataclass(frozen=True)
class Filtered:
    """A rubric as the filter leaves it, weighted."""

    criteria: list[DraftCriterion]
    faults: dict[str, Fault]
    """By the criterion's text."""
    table: VerdictTable
    scores: dict[str, float]
    agreement: Agreement
    """On the seen pairs."""


class FilterPass:
    """The verdicts on some criteria, of which only the `new` ones can still be dropped."""

    def __init__(
        self,
        gradings: Gradings,
        inputs: SourceInputs,
        criteria: Sequence[DraftCriterion],
        new: Sequence[DraftCriterion],
    ) -> None:
        self.gradings = gradings
        self.inputs = inputs
        self.criteria = criteria
        self.droppable = [criterion for criterion in new if not criterion.fixed]
        self.effort = Effort.of(inputs.context.recipe)
        self.seen = gradings.contrast.seen
        junk = gradings.some_junk(criteria, self.effort.junk_probes, turn=0)
        # A revision changes little, and meets fresh junk when it is certified.
        self.table = VerdictTable(list(self.seen.texts), list(junk)[: 1 if gradings.step else None])
        self._texts = self.seen.texts | {column: junk[column] for column in self.table.junk}
        self._grades: dict[str, Grades] = {}
        self._duplicates = Duplicates()

    async def first_look(self) -> None:
        self._grades = await self.gradings.grade(self.criteria, self._texts, "filter")
        self.table.add(self.criteria, self._grades)
        # A criterion is bound to resemble its own parts.
        replaced = {criterion.replaces for criterion in self.droppable}
        compared = [criterion for criterion in self.criteria if criterion.text not in replaced]
        await self._duplicates.find(compared, self.droppable, self.table, self.inputs.embedder)

    async def further_looks(self) -> None:
        """One slip of the judge can condemn a sound criterion, so suspects are graded again, apart."""
        if not self.effort.second_look:
            return
        doubts = {text: fault.columns for text, fault in self._single_faults().items()}
        await gather(self._duplicates.ask_judge(self.inputs.context), self._regrade(doubts, "second_look"))
        if not self.effort.few_rounds:
            disputes = {
                c.text: [column for column in doubts.get(c.text, ()) if self.table.disputed(c, column)]
                for c in self.criteria
            }
            await self._regrade(disputes, "third_look")

    async def _regrade(self, doubts: Mapping[str, Sequence[str]], test: Test) -> None:
        suspects = [criterion for criterion in self.criteria if doubts.get(criterion.text)]
        texts = {column: self._texts[column] for columns in doubts.values() for column in columns}
        self.table.add(suspects, await self.gradings.grade(suspects, texts, test))

    def faults(self) -> dict[str, Fault]:
        faults = self._single_faults()
        return faults | self._duplicates.faults(gone=faults)

    def without(self, faults: dict[str, Fault]) -> Filtered:
        places = [place for place, criterion in enumerate(self.criteria) if criterion.text not in faults]
        kept = [self._with_check(self.criteria[place]) for place in places]
        weights = corrected_weights([c.tier for c in kept], [self.table.row(c) for c in kept])
        kept = [
            c.model_copy(update={"weight": c.given_weight or weight})
            for c, weight in zip(kept, weights, strict=True)
        ]
        grades = {
            key: each.model_copy(update={"verdicts": [each.verdicts[place] for place in places]})
            for key, each in self._grades.items()
            if key in self.table.responses
        }
        scores = self.gradings.scores(kept, grades)
        return Filtered(kept, faults, self.table, scores, self.seen.agreement(scores))

    def _single_faults(self) -> dict[str, Fault]:
        return {criterion.text: fault for criterion in self.droppable if (fault := self._fault(criterion))}

    def _fault(self, criterion: DraftCriterion) -> Fault | None:
        verdicts = {text: self.table.verdicts(criterion, key)[0] for key, text in self.seen.texts.items()}
        return (
            undecidable(criterion, self.table)
            or gameable(criterion, self.table)
            or misaligned(criterion, self.table, self.seen.pairs)
            or next((fault for test in self.inputs.filters if (fault := test(criterion, verdicts))), None)
        )

    def _with_check(self, criterion: DraftCriterion) -> DraftCriterion:
        """Hand it to code if code and judge agree on every response: a check can be written backwards."""
        check = criterion.proposed_check
        if check is None or criterion.check is not None:
            return criterion
        row = self.table.row(criterion)
        agreed = all(checks.holds(check, self._texts[key]) == (credit == 1) for key, credit in row.items())
        return criterion.model_copy(update={"check": check}) if agreed and len(row) >= 2 else criterion
