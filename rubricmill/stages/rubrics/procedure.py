"""One prompt's rubric, from a draft to a tested one: filter, revise while that is allowed, and certify."""

from collections.abc import Sequence
from dataclasses import replace

from rubricmill.core.records import RoutedPrompt
from rubricmill.models import gather
from rubricmill.stages.rubrics.certify import Certificate, Failure, certify, ranking_failures
from rubricmill.stages.rubrics.contrast_set import ContrastSet
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.filter_pass import Filtered, FilterPass
from rubricmill.stages.rubrics.filters import Fault, too_broad
from rubricmill.stages.rubrics.gradings import Gradings, VerdictTable
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.rubrics.records import DraftCriterion, DroppedCriterion
from rubricmill.stages.rubrics.wording import FLAWS
from rubricmill.stages.rubrics.writer import Writer
from rubricmill.stages.shared.judging.grading import Grader

Criteria = Sequence[DraftCriterion]

_FAILED = "The rubric failed: {}."
_FAILED_ON_HELD_OUT = (
    "On responses that you are not shown, the rubric failed: {}. It may fit the examples too closely, or "
    "miss a way in which responses to this request are good or bad."
)
_REWRITTEN = Fault("replaced", "a rewrite took it out")


class Procedure:
    """The entry for the stage and for `evaluate`. What a test found stays in its attributes."""

    def __init__(self, prompt: RoutedPrompt, contrast: ContrastSet, inputs: Inputs) -> None:
        self.contrast = contrast
        self.inputs = inputs.of(prompt)
        self.effort = Effort.of(inputs.context.recipe)
        self.writer = Writer(prompt, self.inputs)
        self.gradings = Gradings(prompt, contrast, Grader(inputs.context))
        self.dropped: list[DroppedCriterion] = []
        self.certificates: list[Certificate] = []
        """The last is that of the rubric returned."""
        self.failures: list[Failure] = []

    async def test(self, draft: Criteria, *, retest: bool = True) -> Filtered:
        """With `retest`, failing on the held-out pairs is a reason for a rewrite too."""
        criteria = self._without_flaws(draft)
        filtering = FilterPass(self.gradings, self.inputs, criteria, new=criteria)
        await filtering.first_look()
        if self.effort.few_rounds and self.effort.rewrites:
            rubric = filtering.without(filtering.faults())
            if self._seen_failures(rubric):
                self._drop(criteria, rubric.faults)
                return await self._rewritten_in_two_rounds(rubric)
        await filtering.further_looks()
        rubric = filtering.without(filtering.faults())
        self._drop(criteria, rubric.faults)
        return await self._revised_until_certified(rubric, retest)

    async def audit(self, given: Criteria, *, whole: bool) -> Filtered:
        """The same tests for someone else's rubric, which is never rewritten. If `whole`, none is dropped."""
        criteria = self._without_flaws(given)
        filtering = await self._filter(criteria, new=criteria)
        faults = filtering.faults()
        rubric = filtering.without({} if whole else faults)
        self._drop(criteria, rubric.faults)
        await self._certify(rubric)
        if whole and any(criterion.flaw == "polarity_in_doubt" for criterion in given):
            detail = "it cannot be kept whole: a pitfall could be meant either way"
            self.failures.append(Failure("polarity", detail))
        if not self.contrast.pairs:
            detail = "no pair of responses could be found to test its ranking on"
            self.failures.append(Failure("contrast", detail, "no_contrast"))
        return replace(rubric, faults=faults)

    async def _revised_until_certified(self, rubric: Filtered, retest: bool) -> Filtered:
        refinements, rewrites = self.effort.refinements, 0 if self.effort.few_rounds else self.effort.rewrites
        while True:
            broad = [n for n, each in enumerate(rubric.criteria, start=1) if too_broad(each, rubric.table)]
            if rewrites and (failures := self._seen_failures(rubric)):
                rewrites -= 1
                rubric = await self._revised(rubric, self._problems(rubric, failures), "rewrite")
            elif broad and refinements and not self.certificates:
                refinements -= 1
                easy = [f"Criterion {number} is too easy: nearly every example meets it." for number in broad]
                rubric = await self._revised(rubric, easy, "split")
            else:
                await self._certify(rubric)
                fixable = [
                    f for f in self.failures if f.test != "no_held_out" and (retest or not f.on_held_out)
                ]
                if not fixable or not rewrites:
                    return rubric
                rewrites -= 1
                revised = await self._revised(rubric, self._problems(rubric, fixable), "rewrite")
                # Fresh junk must not give an unchanged rubric a second chance.
                if [c.text for c in revised.criteria] == [c.text for c in rubric.criteria]:
                    return rubric
                rubric = revised

    async def _revised(self, rubric: Filtered, problems: list[str], origin: str) -> Filtered:
        """The rubric with those of the writer's changes that pass the filter, unless it then ranks worse."""
        added, removed = await self._changes(rubric, problems, origin)
        if not added and not removed:
            return rubric
        criteria = [*rubric.criteria, *added]
        filtering = await self._filter([c for c in criteria if c.text not in removed], new=added)
        faults = filtering.faults()
        if origin == "split":
            faults |= _parts_that_add_nothing([c for c in added if c.text not in faults], filtering.table)
        replaced = {c.replaces for c in added if c.replaces and c.text not in faults}
        why = Fault("replaced", "its parts took its place") if origin == "split" else _REWRITTEN
        revised = filtering.without(faults | dict.fromkeys([*replaced, *removed], why))
        if revised.agreement.agreed < rubric.agreement.agreed:
            worse = Fault("no_gain", "with it the rubric ranked the examples worse")
            self._drop(added, {criterion.text: worse for criterion in added} | faults)
            return rubric
        self._drop(criteria, revised.faults)
        return revised

    async def _rewritten_in_two_rounds(self, rubric: Filtered) -> Filtered:
        """Filter and certify at once. Nothing can then be taken out, so a faulty criterion fails all."""
        problems = self._problems(rubric, self._seen_failures(rubric))
        added, removed = await self._changes(rubric, problems, "rewrite")
        gone = {*removed, *(criterion.replaces for criterion in added if criterion.replaces)}
        self._drop(rubric.criteria, dict.fromkeys(gone, _REWRITTEN))
        kept = [
            c.model_copy(update={"proposed_check": c.check}) for c in rubric.criteria if c.text not in gone
        ]
        filtering = FilterPass(self.gradings, self.inputs, [*kept, *added], new=added)
        # Only asks for the gradings in this round: the scores need the weights that the filter gives.
        in_advance = certify(self.gradings, filtering.criteria, 0, process=self.inputs.settings.process)
        await gather(filtering.first_look(), in_advance)
        rubric, faults = filtering.without({}), filtering.faults()
        faulty = [Failure("criteria", f"{f.reason} after a rewrite: {text}") for text, f in faults.items()]
        await self._certify(rubric, faulty)
        return rubric

    async def _filter(self, criteria: Criteria, new: Criteria) -> FilterPass:
        filtering = FilterPass(self.gradings, self.inputs, criteria, new)
        await filtering.first_look()
        await filtering.further_looks()
        return filtering

    async def _certify(self, rubric: Filtered, further_failures: Sequence[Failure] = ()) -> None:
        attempt, process = len(self.certificates), self.inputs.settings.process
        self.certificates.append(await certify(self.gradings, rubric.criteria, attempt, process=process))
        self.failures = [*self._seen_failures(rubric), *further_failures, *self.certificates[-1].failures]

    async def _changes(
        self, rubric: Filtered, problems: list[str], origin: str
    ) -> tuple[Criteria, list[str]]:
        added, removed = await self.writer.revise(rubric, self.contrast.seen, self.dropped, problems, origin)
        self.gradings.step += 1
        # Splitting is no occasion to take out a criterion that passed its tests.
        return self._without_flaws(added), [] if origin == "split" else removed

    def _seen_failures(self, rubric: Filtered) -> list[Failure]:
        if all(criterion.fixed for criterion in rubric.criteria):
            detail = "no criterion passed its tests, but for those that are never dropped"
            return [Failure("criteria", detail)]
        return ranking_failures(rubric.agreement, self.inputs.context.recipe.rubrics, held_out=False)

    def _problems(self, rubric: Filtered, failures: Sequence[Failure]) -> list[str]:
        """The failures as the writer is told them."""
        number = {key: index for index, key in enumerate(rubric.table.responses, start=1)}
        return [(_FAILED_ON_HELD_OUT if f.on_held_out else _FAILED).format(f.detail) for f in failures] + [
            f"Example {number[pair.better]} should score above example {number[pair.worse]}, but they scored "
            f"{rubric.scores[pair.better]:.2f} and {rubric.scores[pair.worse]:.2f}."
            for pair in self.contrast.seen.pairs
            if rubric.scores[pair.better] <= rubric.scores[pair.worse]
        ]

    def _without_flaws(self, criteria: Criteria) -> Criteria:
        self.dropped += [each.dropped(each.flaw, FLAWS[each.flaw]) for each in criteria if each.flaw]
        return [each for each in criteria if not each.flaw]

    def _drop(self, criteria: Criteria, faults: dict[str, Fault]) -> None:
        self.dropped += [c.dropped(f.reason, f.detail) for c in criteria if (f := faults.get(c.text))]


def _parts_that_add_nothing(parts: Criteria, table: VerdictTable) -> dict[str, Fault]:
    """The parts of each split that left every part as easy as the whole."""
    telling = {part.replaces for part in parts if min(table.row(part).values(), default=1) < 1}
    fault = Fault("no_gain", "every response met all the parts, as it met the whole")
    return {part.text: fault for part in parts if part.replaces not in telling}
