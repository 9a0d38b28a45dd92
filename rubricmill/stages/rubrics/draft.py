"""The stage `draft_rubrics`: find a contrast, hold some of it out, and write from the rest."""

from functools import cached_property

import polars as pl

from rubricmill.core.errors import Drop
from rubricmill.core.hashing import digest
from rubricmill.core.records import Record, Response, RoutedPrompt
from rubricmill.models import CallEstimate
from rubricmill.runner.stage import Row, RowStage, Summary
from rubricmill.stages.rubrics.contrast import find_contrast, pool_of
from rubricmill.stages.rubrics.effort import effort_of
from rubricmill.stages.rubrics.examples import SHOWN_TO_WRITER, Examples, divide
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.rubrics.inputs.imported import imported_criteria
from rubricmill.stages.rubrics.inputs.review import REJECTED
from rubricmill.stages.rubrics.records import Contrast, DraftCriterion, RubricResponse
from rubricmill.stages.rubrics.writer import DRAFT_TEMPLATE, Writer
from rubricmill.stages.shared.judging import comparison
from rubricmill.stages.shared.judging.brevity import needs_brevity
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.labels import labels_of
from rubricmill.stages.shared.judging.need import (
    imports_rubric,
    likely_wants_rubric,
    sources_that_import,
    wants_rubric,
)
from rubricmill.stages.shared.judging.sizes import RESPONSE_TOKENS, RUBRIC_TOKENS, prompt_tokens, text_tokens
from rubricmill.stages.shared.judging.trial import JudgeTrial
from rubricmill.stages.shared.leaks import LeakFinder

_PINNED = "rubric_responses"
_CATALOGUE_TOKENS = 900


class DraftRubrics(RowStage):
    name = "draft_rubrics"
    tables = {
        "draft_rubrics": DraftCriterion,
        "contrasts": Contrast,
        "rubric_responses": RubricResponse,
    }
    inputs = ("routed_prompts", "responses", "benchmark_index")
    prompts = "routed_prompts"
    reads = ("responses",)

    @cached_property
    def own(self) -> Inputs:
        return Inputs(self.context)

    def validate(self) -> None:
        self.own = Inputs(self.context)

    def validate_with_benchmarks(self) -> None:
        if shown := {source.own_rubrics for source in self.own.sources.values() if source.own_rubrics}:
            finder = LeakFinder.of(self.context)
            for own_rubrics in shown:
                own_rubrics.refuse_leaks(finder)

    def fingerprint(self) -> object:
        settings, models = self.recipe.rubrics, self.context.models
        return {
            "settings": settings.model_dump(include={"on_fail", "effort", "max_criteria", "responses"}),
            "inputs": self.own.fingerprint,
            "templates": self.context.templates.hashes(comparison.TEMPLATE, DRAFT_TEMPLATE),
            "writer": models.identity("writer"),
            "scorer": Grader(self.context).fingerprint(),
        }

    async def prepare(self) -> None:
        await JudgeTrial(self.context).require_pass()

    async def work(self, row: Row, out: list[Record]) -> None:
        prompt = row.one("routed_prompts", RoutedPrompt)
        edit = self.own.edits.get(prompt.id)
        if edit and edit.decision == "rejected":
            raise Drop(REJECTED, f"a person rejected its rubric. {edit.note}".strip())
        if not wants_rubric(self.recipe, prompt):
            return
        given = edit.draft(self.own.of(prompt).checks) if edit else self._imported(prompt)
        try:
            examples = await self._examples(prompt, row.all("responses", Response))
        except Drop:
            if not given:
                raise
            # A rubric that exists can still be tried on junk.
            examples = Examples([], [])
        criteria = given or await self._written(prompt, examples.only("write"))
        out += [*criteria, *examples.pairs, *examples.responses]

    def _imported(self, prompt: RoutedPrompt) -> list[DraftCriterion]:
        if not imports_rubric(self.recipe, prompt):
            return []
        own = self.own.of(prompt)
        criteria = imported_criteria(prompt, own.settings)
        # The source's points have a scale of their own.
        scale, texts = max(c.weight for c in criteria), {c.text for c in criteria}
        return criteria + [
            c.model_copy(update=dict.fromkeys(("weight", "given_weight"), c.weight * scale))
            for c in own.attached(prompt)
            if c.text not in texts
        ]

    async def _written(self, prompt: RoutedPrompt, shown: Examples) -> list[DraftCriterion]:
        own = self.own.of(prompt)
        notes = [] if own.writer else await own.draft_notes(prompt)
        writer = Writer(prompt, Grader(self.context), self.recipe.rubrics, notes)
        if own.writer:
            written = {"criteria": await own.writer(prompt, shown)}
            return writer.criteria_of(written, "plugin", own.attached(prompt))
        return await writer.draft(shown, own.attached(prompt))

    async def _examples(self, prompt: RoutedPrompt, responses: list[Response]) -> Examples:
        settings, grader, labels = self.recipe.rubrics, Grader(self.context), labels_of(prompt)
        basis = self._basis(prompt, responses)
        pool = self._pinned(prompt.id, basis) or pool_of(
            responses, labels, settings.responses, thinking=self.recipe.reward.thinking
        )
        pairs = await find_contrast(prompt, pool, labels, grader, lenient=settings.on_fail == "mark")
        # Only once they hold a contrast, so that a new policy gets its chance at a prompt that had none.
        pinned = {"basis": basis, "responses": [response.model_dump() for response in pool]}
        self.context.decisions.keep(_PINNED, prompt.id, pinned)

        wanted = self.own.of(prompt).settings
        known = [r.key for r in pool if r.origin == "reference" and (wanted.reference or wanted.process)]
        return divide(pool, pairs, effort_of(self.context).filter_responses, known)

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
        prompt = (row.tables.get("routed_prompts") or row.tables["unique_prompts"])[0]
        own = self.own.sources[prompt["source"]]
        drafts = int(not (own.writer or (prompt["rubric"] and own.settings.imported != "ignore")))
        writing += own.note_tokens(prompt["reference"] or "", prompt["passages"])
        return [
            CallEstimate("judge", 2, 2, ranking + responses * RESPONSE_TOKENS, 40 * responses),
            CallEstimate(
                "writer",
                drafts,
                drafts,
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
        return Summary(facts | {"pairs_by_origin": dict(origins.iter_rows())}, self._unused_inputs())

    def _unused_inputs(self) -> list[str]:
        """A sentence for each input that the user has, or asked for, and that shaped no rubric."""
        counts = (
            self.context.table("routed_prompts")
            .scan()
            .group_by("source")
            .agg(
                (pl.col("rubric", "passages").list.len() > 0).sum(),
                pl.col("reference").count(),
                pl.col("domain").str.to_lowercase().unique(),
            )
            .sort("source")
            .collect()
        )
        brief, warnings = needs_brevity(self.context.models, "writer"), []
        domains = set(counts["domain"].explode())
        for name, rubrics, passages, references, _ in counts.iter_rows():
            own = self.own.sources[name]
            if rubrics and name not in sources_that_import(self.recipe):
                warnings.append(
                    f"`{name}`: {rubrics:,} imported rubrics are set aside by `imported: ignore`."
                )
            if own.settings.reference and not references:
                warnings.append(f"`{name}` asks for `reference`, but has none. Set `columns.reference`.")
            if brief and (
                own.settings.reference or own.settings.process or (passages and own.settings.passages)
            ):
                warnings.append(f"`{name}`: the writer is too small to use references, passages or steps.")
            warnings += [
                f"No prompt has the domain `{domain}`, so its house rules are not used."
                for domain in own.house_rules.domains
                if domain.lower() not in domains
            ]
        return list(dict.fromkeys(warnings))
