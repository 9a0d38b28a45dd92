"""The stage `draft_rubrics`: find a contrast, hold some of it out, and write from the rest."""

from rubricmill.hashing import digest
from rubricmill.judging import comparison
from rubricmill.judging.grading import Grader
from rubricmill.judging.labels import labels_of
from rubricmill.judging.need import likely_wants_rubric, sources_that_ask, wants_rubric
from rubricmill.judging.sizes import RESPONSE_TOKENS, RUBRIC_TOKENS, prompt_tokens, text_tokens
from rubricmill.judging.trial import JudgeTrial
from rubricmill.models import CallEstimate
from rubricmill.records import Record, Response, RoutedPrompt
from rubricmill.rubrics.contrast import find_contrast, pool_of
from rubricmill.rubrics.effort import effort_of
from rubricmill.rubrics.examples import SHOWN_TO_WRITER, divide
from rubricmill.rubrics.records import Contrast, DraftCriterion, RubricResponse
from rubricmill.rubrics.writer import DRAFT_TEMPLATE, Writer, notes_for
from rubricmill.runner.stage import Row, RowStage, Summary

_PINNED = "rubric_responses"
_CATALOGUE_TOKENS = 900


class DraftRubrics(RowStage):
    name = "draft_rubrics"
    tables = {
        "draft_rubrics": DraftCriterion,
        "contrasts": Contrast,
        "rubric_responses": RubricResponse,
    }
    inputs = ("routed_prompts", "responses")
    prompts = "routed_prompts"
    reads = ("responses",)

    def fingerprint(self) -> object:
        settings, models = self.recipe.rubrics, self.context.models
        return {
            "settings": settings.model_dump(include={"on_fail", "effort", "max_criteria", "responses"}),
            "notes": [vars(note) for note in notes_for(settings)],
            "sources": sources_that_ask(self.recipe),
            "templates": self.context.templates.hashes(comparison.TEMPLATE, DRAFT_TEMPLATE),
            "writer": models.identity("writer"),
            "scorer": Grader(self.context).fingerprint(),
        }

    async def prepare(self) -> None:
        await JudgeTrial(self.context).require_pass()

    async def work(self, row: Row, out: list[Record]) -> None:
        prompt = row.one("routed_prompts", RoutedPrompt)
        if not wants_rubric(self.recipe, prompt):
            return
        settings, grader, labels = self.recipe.rubrics, Grader(self.context), labels_of(prompt)
        responses = row.all("responses", Response)
        basis = self._basis(prompt, responses)
        pool = self._pinned(prompt.id, basis) or pool_of(
            responses, labels, settings.responses, thinking=self.recipe.reward.thinking
        )
        pairs = await find_contrast(prompt, pool, labels, grader, lenient=settings.on_fail == "mark")
        # Only once they hold a contrast, so that a new policy gets its chance at a prompt that had none.
        pinned = {"basis": basis, "responses": [response.model_dump() for response in pool]}
        self.context.decisions.keep(_PINNED, prompt.id, pinned)

        examples = divide(pool, pairs, effort_of(self.context).filter_responses)
        criteria = await Writer(prompt, grader, settings).draft(examples.only("write"))
        out += [*criteria, *examples.pairs, *examples.responses]

    def _basis(self, prompt: RoutedPrompt, responses: list[Response]) -> str:
        """All that, when it changes, is a reason to choose the responses anew. The policy is not."""
        return digest(
            [
                prompt.model_dump(include={"rendered", "responses", "preferences", "reference"}),
                [response.key for response in responses if response.origin == "teacher"],
                self.recipe.rubrics.responses,
            ]
        )

    def _pinned(self, prompt_id: str, basis: str) -> list[RubricResponse]:
        pinned = self.context.decisions.get(_PINNED, prompt_id)
        if pinned is None or pinned["basis"] != basis:
            return []
        return [RubricResponse.model_validate(response) for response in pinned["responses"]]

    def estimate(self, row: Row) -> list[CallEstimate]:
        if not likely_wants_rubric(self.recipe, row):
            return []
        asked, responses = prompt_tokens(row), self.recipe.rubrics.responses
        ranking, writing = (
            asked + text_tokens(self.context.templates.source(name))
            for name in (comparison.TEMPLATE, DRAFT_TEMPLATE)
        )
        return [
            CallEstimate("judge", 2, 2, ranking + responses * RESPONSE_TOKENS, 40 * responses),
            CallEstimate(
                "writer",
                1,
                1,
                writing + _CATALOGUE_TOKENS + SHOWN_TO_WRITER * RESPONSE_TOKENS,
                3 * RUBRIC_TOKENS,
            ),
        ]

    def rounds(self) -> int:
        return self.context.models.batched("judge") + self.context.models.batched("writer")

    def summarize(self) -> Summary:
        drafts = self.context.table("draft_rubrics").scan().select("id").collect()
        origins = self.context.table("contrasts").scan().group_by("origin").len().sort("origin").collect()
        facts = {"rubrics": drafts["id"].n_unique(), "criteria": drafts.height}
        return Summary(facts | {"pairs_by_origin": dict(origins.iter_rows())})
