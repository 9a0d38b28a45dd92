"""The one writer: it drafts a rubric from whatever it is shown, and revises it when a test fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from rubricmill.core.records import Check, RoutedPrompt
from rubricmill.recipe.rubrics import Rubrics
from rubricmill.stages.rubrics.examples import Examples
from rubricmill.stages.rubrics.notes import Note
from rubricmill.stages.rubrics.records import DraftCriterion, DroppedCriterion
from rubricmill.stages.rubrics.replies import draft_shape, revision_shape
from rubricmill.stages.rubrics.weights import TIER_WEIGHTS
from rubricmill.stages.rubrics.wording import flaw_of, stands_in
from rubricmill.stages.shared.judging.brevity import needs_brevity, reply_limit
from rubricmill.stages.shared.judging.comparison import shortened
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.verifiers import checks

DRAFT_TEMPLATE = "write_rubric"
REVISION_TEMPLATE = "revise_rubric"
PLAIN_TASK = (
    "Carries out the task in the last message itself, rather than restating, promising or dodging it."
)


@dataclass(frozen=True)
class Revision:
    added: list[DraftCriterion]
    removed: list[str]
    """The texts of criteria that go with nothing in their place."""


class Writer:
    def __init__(
        self, prompt: RoutedPrompt, grader: Grader, settings: Rubrics, notes: Sequence[Note] = ()
    ) -> None:
        self.prompt = prompt
        # Without the answer format that routing added: the scorer reads that itself, so it is no rule.
        self.conversation = [*prompt.rendered[:-1], prompt.messages[-1]]
        self.grader = grader
        self.settings = settings
        self.notes = notes
        self.brief = needs_brevity(grader.models, "writer")

    async def draft(
        self, examples: Examples, attached: Sequence[DraftCriterion] = ()
    ) -> list[DraftCriterion]:
        """The task's criterion first, then the others. Those with a `flaw` are there only as evidence."""
        asks = tuple(note.asks for note in self.notes if note.asks)
        lists = len(set(asks) - {"final_answer"})
        most = max(1, self.settings.max_criteria - 1 - ("final_answer" in asks))
        room = max(1, (most + lists) // (lists + 1))
        most = max(1, most - lists * room)
        request = self._request(
            DRAFT_TEMPLATE, examples, most=most, asks=asks, room=room, checks=checks.catalogue()
        )
        written = await self._ask(request, draft_shape(most, brief=self.brief, asks=asks, room=room))
        shown_reference = any(note.label == "reference" for note in self.notes)
        origin = "reference" if shown_reference else "contrast" if examples.pairs else "prompt"
        return self.criteria_of(written, origin, attached)

    def criteria_of(
        self, written: Mapping[str, Any], origin: str, attached: Sequence[DraftCriterion]
    ) -> list[DraftCriterion]:
        task = self._criterion({"text": written.get("task", ""), "tier": "essential"}, "task", attached)
        text = PLAIN_TASK if task.flaw or not task.text else task.text
        fixed = {"kind": "hard_rule", "fixed": True}
        criteria = [task.model_copy(update=fixed | {"text": text, "flaw": None}), *attached]
        if conclusion := (written.get("final_answer") or "").strip():
            final = self._criterion({"text": conclusion, "tier": "essential"}, "final_answer", criteria)
            criteria.append(final.model_copy(update=fixed | {"tags": ["final_answer"]}))
        for fact in written.get("facts", ()):
            criteria.append(self._fact(fact, criteria))
        for step in written.get("steps", ()):
            criteria.append(self._criterion({"text": step}, "process", criteria))
        for entry in written["criteria"]:
            criteria.append(self._criterion(entry, origin, criteria))
        return criteria

    def _fact(self, fact: dict[str, Any], earlier: Sequence[DraftCriterion]) -> DraftCriterion:
        tier = "essential" if fact["vital"] else "important"
        criterion = self._criterion({"text": fact["text"], "tier": tier}, "passage", earlier)
        found = any(stands_in(fact["quote"], passage) for passage in self.prompt.passages)
        flaw = criterion.flaw if found else "unsupported"
        return criterion.model_copy(update={"quote": fact["quote"], "flaw": flaw})

    async def revise(
        self,
        criteria: Sequence[DraftCriterion],
        examples: Examples,
        verdicts: Mapping[str, Sequence[str]],
        dropped: Sequence[DroppedCriterion],
        problems: Sequence[str],
        origin: str,
    ) -> Revision:
        """`verdicts` has, for each criterion's text, its verdict on each of the examples."""
        most = max(2, self.settings.max_criteria * 3 // 2 - len(criteria))
        shown = [criterion.model_dump() | {"verdicts": verdicts[criterion.text]} for criterion in criteria]
        request = self._request(
            REVISION_TEMPLATE, examples, most=most, criteria=shown, dropped=dropped, problems=problems
        )
        written = await self._ask(request, revision_shape(most, brief=self.brief))
        changeable = {number: c.text for number, c in enumerate(criteria, start=1) if not c.fixed}
        added: list[DraftCriterion] = []
        for entry in written["add"]:
            criterion = self._criterion(entry, origin, [*criteria, *added])
            added.append(criterion.model_copy(update={"replaces": changeable.get(entry["replaces"])}))
        replaced = {criterion.replaces for criterion in added}
        removed = [text for number, text in changeable.items() if number in written.get("remove", ())]
        return Revision(added, [text for text in removed if text not in replaced])

    async def _ask(self, request: str, shape: type[BaseModel]) -> dict[str, Any]:
        models = self.grader.models
        reply = await models.ask_json("writer", request, shape, max_tokens=reply_limit(models, "writer"))
        return reply.model_dump()

    def _request(self, template: str, examples: Examples, **values: object) -> str:
        number = {response.key: index for index, response in enumerate(examples.responses, start=1)}
        return self.grader.templates.render(
            template,
            conversation=self.conversation,
            responses=shortened([response.text for response in examples.responses]),
            preferences=[(number[pair.better], number[pair.worse]) for pair in examples.pairs],
            notes=self.notes,
            brief=self.brief,
            **values,
        )

    def _criterion(
        self, entry: dict[str, Any], origin: str, earlier: Sequence[DraftCriterion]
    ) -> DraftCriterion:
        entry = {"kind": "principle", "tier": "important"} | entry
        is_rule = entry["kind"] == "hard_rule"
        criterion = DraftCriterion(
            id=self.prompt.id,
            text=" ".join(entry["text"].split()),
            kind=entry["kind"],
            tier=entry["tier"],
            weight=TIER_WEIGHTS[entry["tier"]],
            origin=origin,
            quote=entry.get("quote") if is_rule else None,
            proposed_check=self._usable(entry.get("check")) if is_rule else None,
        )
        flaw = flaw_of(criterion, self.conversation, [other.text for other in earlier if not other.flaw])
        return criterion.model_copy(update={"flaw": flaw})

    def _usable(self, written: dict[str, str] | None) -> Check | None:
        """A check that does not exist, or whose arguments do not fit, leaves its rule to the judge."""
        if written is None:
            return None
        check = Check.model_validate(written)
        try:
            checks.validate(check)
        except ValueError:
            return None
        return check
