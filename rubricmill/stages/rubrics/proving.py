"""From a draft to a tested rubric: filter, revise while that is allowed, and certify."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rubricmill.models import gather
from rubricmill.recipe.rubrics import Rubrics
from rubricmill.stages.rubrics.certify import Certificate, Failure, certify, ranking_failure
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.filters import Fault, too_broad
from rubricmill.stages.rubrics.notes import Note
from rubricmill.stages.rubrics.records import DraftCriterion, DroppedCriterion
from rubricmill.stages.rubrics.sheet import GradeSheet
from rubricmill.stages.rubrics.sift import Sieve, Sifted
from rubricmill.stages.rubrics.wording import FLAWS
from rubricmill.stages.rubrics.writer import Writer
from rubricmill.stages.shared.embeddings import Embedder

_TOLD_OF_UNSEEN = (
    "On responses that you are not shown, the rubric failed: {}. It may fit the examples too closely, or "
    "miss a way in which responses to this request are good or bad."
)


@dataclass(frozen=True)
class Proof:
    rubric: Sifted
    certificates: list[Certificate]
    """The last is the rubric's own."""
    failures: list[Failure]


class Proving:
    def __init__(
        self,
        sheet: GradeSheet,
        settings: Rubrics,
        effort: Effort,
        embedder: Embedder | None,
        *,
        retest: bool = True,
        notes: Sequence[Note] = (),
    ) -> None:
        """With `retest`, failing on the held-out pairs is a reason for a rewrite too."""
        self.sheet = sheet
        self.retest = retest
        self.settings = settings
        self.effort = effort
        self.embedder = embedder
        self.writer = Writer(sheet.prompt, sheet.grader, settings, notes)
        self.dropped: list[DroppedCriterion] = []

    async def prove(self, draft: Sequence[DraftCriterion]) -> Proof:
        criteria = self._without_flaws(draft)
        sieve = Sieve(self.sheet, criteria, {criterion.text for criterion in criteria})
        await sieve.look(self.effort.junk_probes, self.embedder)
        if self.effort.hurried and self.effort.rewrites:
            hasty = sieve.without(sieve.faults())
            if self._practice_failures(hasty):
                self._drop(criteria, hasty.faults)
                return await self._rewritten_in_two_rounds(hasty)
        if self.effort.second_look:
            await sieve.look_again(settle=not self.effort.hurried)
        rubric = sieve.without(sieve.faults())
        self._drop(criteria, rubric.faults)
        return await self._revised_until_certified(rubric, 0 if self.effort.hurried else self.effort.rewrites)

    async def examine(self, given: Sequence[DraftCriterion], *, whole: bool) -> Proof:
        """The same tests for someone else's rubric, which is never rewritten. If `whole`, none is dropped."""
        criteria = self._without_flaws(given)
        sieve = Sieve(self.sheet, criteria, _texts(criteria))
        await sieve.look(self.effort.junk_probes, self.embedder)
        if self.effort.second_look:
            await sieve.look_again(settle=not self.effort.hurried)
        faults = sieve.faults()
        rubric = replace(sieve.without({} if whole else faults), faults=faults)
        self._drop(criteria, {} if whole else faults)
        certificate = await self._certify(rubric.criteria, 0)
        failures = self._practice_failures(rubric) + certificate.failures
        if whole and any(criterion.flaw == "polarity_in_doubt" for criterion in given):
            failures.append(
                Failure("polarity", "it cannot be kept whole: a pitfall could be meant either way")
            )
        if not self.sheet.examples.pairs:
            failures.append(Failure("contrast", "no pair of responses could be found to test its ranking on"))
        return Proof(rubric, [certificate], failures)

    async def _revised_until_certified(self, rubric: Sifted, rewrites: int) -> Proof:
        refinements = self.effort.refinements
        certificates: list[Certificate] = []
        while True:
            failures = self._practice_failures(rubric)
            broad = [criterion for criterion in rubric.criteria if too_broad(criterion, rubric.table)]
            if failures and rewrites:
                rewrites -= 1
                rubric = await self._revised(rubric, self._told(rubric, failures), "rewrite")
            elif broad and refinements and not certificates:
                refinements -= 1
                rubric = await self._revised(rubric, [_too_easy(rubric, c) for c in broad], "split")
            else:
                certificates.append(await self._certify(rubric.criteria, len(certificates)))
                failures += certificates[-1].failures
                mendable = [failure for failure in failures if self._mendable(failure)]
                if not mendable or not rewrites:
                    return Proof(rubric, certificates, failures)
                rewrites -= 1
                revised = await self._revised(rubric, self._told(rubric, mendable), "rewrite")
                # Fresh junk must not give an unchanged rubric a second chance.
                if _texts(revised.criteria) == _texts(rubric.criteria):
                    return Proof(rubric, certificates, failures)
                rubric = revised

    async def _revised(self, rubric: Sifted, problems: list[str], origin: str) -> Sifted:
        """The rubric with those of the writer's changes that pass the filter, unless it then ranks worse."""
        added, removed = await self._changes(rubric, problems, origin)
        if not added and not removed:
            return rubric
        criteria = [*rubric.criteria, *added]
        sieve = Sieve(self.sheet, [c for c in criteria if c.text not in removed], _texts(added))
        await sieve.look(self.effort.junk_probes, self.embedder)
        if self.effort.second_look:
            await sieve.look_again(settle=not self.effort.hurried)
        faults = sieve.faults()
        standing = [criterion for criterion in added if criterion.text not in faults]
        if origin == "split":
            faults |= _parts_that_add_nothing(standing, sieve)
        replaced = {c.replaces for c in added if c.replaces and c.text not in faults}
        why = "its parts took its place" if origin == "split" else "a rewrite took it out"
        revised = sieve.without(faults | dict.fromkeys([*replaced, *removed], Fault("replaced", why)))
        if revised.agreement.agreed < rubric.agreement.agreed:
            worse = Fault("no_gain", "with it the rubric ranked the examples worse")
            self._drop(added, dict.fromkeys(_texts(added), worse) | faults)
            return rubric
        self._drop(criteria, revised.faults)
        return revised

    async def _rewritten_in_two_rounds(self, rubric: Sifted) -> Proof:
        """Filter and certify at once. Nothing can then be taken out, so a faulty criterion fails all."""
        added, removed = await self._changes(
            rubric, self._told(rubric, self._practice_failures(rubric)), "rewrite"
        )
        gone = {*removed, *(criterion.replaces for criterion in added if criterion.replaces)}
        self._drop(rubric.criteria, dict.fromkeys(gone, Fault("replaced", "a rewrite took it out")))
        criteria = [
            c.model_copy(update={"proposed_check": c.check}) for c in rubric.criteria if c.text not in gone
        ]
        sieve = Sieve(self.sheet, [*criteria, *added], _texts(added))
        await gather(sieve.look(self.effort.junk_probes, self.embedder), self._certify(sieve.criteria, 0))
        rubric = sieve.without({})
        certificate = await self._certify(rubric.criteria, 0)
        faults = sieve.faults()
        faulty = [
            Failure("criteria", f"{fault.reason} after a rewrite: {text}") for text, fault in faults.items()
        ]
        return Proof(rubric, [certificate], self._practice_failures(rubric) + faulty + certificate.failures)

    async def _changes(
        self, rubric: Sifted, problems: list[str], origin: str
    ) -> tuple[list[DraftCriterion], list[str]]:
        table = rubric.table
        verdicts = {c.text: [table.verdicts(c, key)[0] for key in table.responses] for c in rubric.criteria}
        examples = self.sheet.examples.practice
        revision = await self.writer.revise(
            rubric.criteria, examples, verdicts, self.dropped, problems, origin
        )
        self.sheet.step += 1
        # Splitting is no occasion to take out a criterion that passed its tests.
        return self._without_flaws(revision.added), [] if origin == "split" else revision.removed

    async def _certify(self, criteria: Sequence[DraftCriterion], attempt: int) -> Certificate:
        return await certify(self.sheet, criteria, self.settings, self.effort, attempt)

    def _mendable(self, failure: Failure) -> bool:
        return failure.test != "no_held_out" and (self.retest or not failure.test.startswith("held_out"))

    def _practice_failures(self, rubric: Sifted) -> list[Failure]:
        if all(criterion.fixed for criterion in rubric.criteria):
            return [
                Failure("criteria", "no criterion passed its tests, but for those that are never dropped")
            ]
        failure = ranking_failure(rubric.agreement, self.settings, held_out=False)
        return [failure] if failure else []

    def _told(self, rubric: Sifted, failures: Sequence[Failure]) -> list[str]:
        """The failures as the writer is told them."""
        number = {key: index for index, key in enumerate(rubric.table.responses, start=1)}
        wrong = [
            f"Example {number[pair.better]} should score above example {number[pair.worse]}, but they scored "
            f"{rubric.scores[pair.better]:.2f} and {rubric.scores[pair.worse]:.2f}."
            for pair in self.sheet.examples.practice.pairs
            if rubric.scores[pair.better] <= rubric.scores[pair.worse]
        ]
        forms = [
            _TOLD_OF_UNSEEN if f.test.startswith("held_out") else "The rubric failed: {}." for f in failures
        ]
        return [form.format(failure.detail) for form, failure in zip(forms, failures, strict=True)] + wrong

    def _without_flaws(self, criteria: Sequence[DraftCriterion]) -> list[DraftCriterion]:
        for criterion in criteria:
            if criterion.flaw:
                self._drop([criterion], {criterion.text: Fault(criterion.flaw, FLAWS[criterion.flaw])})
        return [criterion for criterion in criteria if not criterion.flaw]

    def _drop(self, criteria: Sequence[DraftCriterion], faults: dict[str, Fault]) -> None:
        self.dropped += [
            DroppedCriterion(**criterion.model_dump(), reason=fault.reason, detail=fault.detail)
            for criterion in criteria
            if (fault := faults.get(criterion.text))
        ]


def _texts(criteria: Sequence[DraftCriterion]) -> list[str]:
    return [criterion.text for criterion in criteria]


def _too_easy(rubric: Sifted, criterion: DraftCriterion) -> str:
    return f"Criterion {rubric.criteria.index(criterion) + 1} is too easy: nearly every example meets it."


def _parts_that_add_nothing(parts: Sequence[DraftCriterion], sieve: Sieve) -> dict[str, Fault]:
    """The parts of each split that left every part as easy as the whole."""
    telling = {part.replaces for part in parts if min(sieve.table.row(part).values(), default=1) < 1}
    fault = Fault("no_gain", "every response met all the parts, as it met the whole")
    return {part.text: fault for part in parts if part.replaces not in telling}
