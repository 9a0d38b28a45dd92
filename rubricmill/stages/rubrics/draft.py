"""The stage `draft_rubrics`: find a contrast, hold some of it out, and write from the rest."""

from collections import defaultdict
from dataclasses import asdict
from functools import cached_property

import polars as pl

from rubricmill.core.errors import Drop
from rubricmill.core.hashing import digest
from rubricmill.core.records import Record, Response, RoutedPrompt, response_key
from rubricmill.models import CallEstimate
from rubricmill.runner.stage import Row, Summary
from rubricmill.stages.rubrics import earlier
from rubricmill.stages.rubrics.contrast import find_pairs, pool_of
from rubricmill.stages.rubrics.contrast_set import SHOWN_TO_WRITER, ContrastSet
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.inputs.edit_status import REJECTED
from rubricmill.stages.rubrics.inputs.edits import decision_on, task_beside
from rubricmill.stages.rubrics.inputs.imported import imported_criteria
from rubricmill.stages.rubrics.leaks import require_clean_inputs
from rubricmill.stages.rubrics.notes import known_to_writer, note_tokens
from rubricmill.stages.rubrics.records import Contrast, DraftCriterion, RubricResponse
from rubricmill.stages.rubrics.stage import RubricStage
from rubricmill.stages.rubrics.summary import counts
from rubricmill.stages.rubrics.writer import DRAFT_TEMPLATE, Writer
from rubricmill.stages.shared.hacks import Hack, kept_hacks
from rubricmill.stages.shared.judging import comparison
from rubricmill.stages.shared.judging.eligibility import (
    RewardKind,
    for_any_reward,
    imports_rubric,
    wanting_rubrics,
    wants_rubric,
)
from rubricmill.stages.shared.judging.junk import REFUSAL
from rubricmill.stages.shared.judging.labels import labels_of
from rubricmill.stages.shared.judging.sizes import RESPONSE_TOKENS, RUBRIC_TOKENS, prompt_tokens, text_tokens
from rubricmill.stages.shared.judging.small_models import critic_role, is_small
from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.thinking import PolicyThinking, Thinking, ThinkingSeen
from rubricmill.verifiers import checks

_CATALOGUE_TOKENS = 900


class DraftRubrics(RubricStage):
    name = "draft_rubrics"
    tables = earlier.DRAFT_TABLES
    inputs = ("tested_prompts", "responses", "benchmark_index")
    reads = ("responses", "thinking")

    def validate_with_benchmarks(self) -> None:
        if any(each.own_rubrics or each.settings.house_rules for each in self.user_inputs.sources.values()):
            require_clean_inputs(self.user_inputs, LeakFinder.of(self.context))

    def validate_before_spending(self, prompts: pl.LazyFrame) -> None:
        sources, edits = self.user_inputs.sources, self.user_inputs.edits
        edited = prompts.filter(pl.col("id").is_in(list(edits))).select("id", "source").collect()
        for prompt_id, source in edited.iter_rows():
            edits[prompt_id].draft(sources[source].checks)
        # Every rubric meets junk, so a check that cannot take this would fail then.
        for check in {each.check for inputs in sources.values() for each in inputs.checks if each.check}:
            checks.holds(check, REFUSAL)
        # Else its weights would first be missed when the drafts had been paid for.
        if embedder := self.user_inputs.embedder:
            embedder.encode([REFUSAL])

    def fingerprint(self) -> object:
        settings = self.recipe.rubrics.model_dump(exclude={"edits", "trial"})
        return self.fingerprint_with(comparison.TEMPLATE, DRAFT_TEMPLATE, settings=settings)

    @cached_property
    def _hacks(self) -> dict[str, Hack]:
        return {key: hack for key, hack in kept_hacks(self.context.decisions).items() if hack.pitfalls}

    def data(self) -> dict[str, str]:
        said: dict[str, list[object]] = defaultdict(list)
        for edit in self.user_inputs.edits.values():
            said[edit.id] += [edit.decision, edit.note, [each.model_dump() for each in edit.criteria]]
        for hack in self._hacks.values():
            said[hack.id].append(hack.model_dump(exclude={"status"}))
        return {prompt_id: digest(each) for prompt_id, each in said.items()}

    def learned(self) -> object:
        earlier.keep_earlier_rubrics(self.context, self.shaping, self.scorer)
        self._policy = PolicyThinking.of(self.context)
        return asdict(self._policy)

    async def work(self, row: Row, out: list[Record]) -> None:
        prompt = row.one("tested_prompts", RoutedPrompt)
        inputs, edit = self.user_inputs.of(prompt), self.user_inputs.edits.get(prompt.id)
        if edit and edit.decision == "rejected":
            raise Drop(REJECTED, f"a person rejected its rubric. {edit.note}".strip())
        if not wants_rubric(self.recipe, prompt):
            return
        given = self._with_task(prompt, edit.draft(inputs.checks)) if edit else []
        if not given and imports_rubric(self.recipe, prompt):
            imported = imported_criteria(prompt, inputs.settings, inputs.attached(prompt))
            given = self._with_task(prompt, imported)
        responses, hack = row.all("responses", Response), None if given else self._hacks.get(prompt.id)
        # All that, when it changes, is a reason to choose the responses anew. The policy is not.
        own = prompt.model_dump(include={"rendered", "responses", "preferences", "reference"})
        teachers = [each.key for each in responses if each.origin == "teacher"]
        basis = digest([own, teachers, self.recipe.rubrics.responses])
        kept = earlier.earlier_draft(
            self.context, prompt.id, [self.shaping(prompt.source), basis, prompt.passages]
        )
        writer = Writer(prompt, inputs)
        if kept and (kept.criteria == given if given else not decision_on(kept.criteria)):
            criteria, contrast = kept
        else:
            thinking = self._policy.on(row.one("thinking", ThinkingSeen))
            contrast = await self._contrast(prompt, responses, thinking, basis, has_rubric=bool(given))
            criteria = given or await writer.draft(contrast.only("write"))
        if hack:
            criteria, contrast = writer.with_pitfalls(criteria, hack.pitfalls), _with_hack(contrast, hack)
        out += [*criteria, *contrast.pairs, *contrast.responses]

    def _with_task(self, prompt: RoutedPrompt, criteria: list[DraftCriterion]) -> list[DraftCriterion]:
        sound = [each for each in criteria if not each.flaw]
        if not sound or (task := task_beside(sound, prompt, self.recipe.reward)) is None:
            return criteria
        marks = {"id": prompt.id, "origin": "task", "fixed": True}
        return [*criteria, DraftCriterion(**task.model_dump() | marks)]

    async def _contrast(
        self,
        prompt: RoutedPrompt,
        responses: list[Response],
        thinking: Thinking,
        basis: str,
        has_rubric: bool,
    ) -> ContrastSet:
        """A rubric that exists needs no contrast: it can still be tried on near misses and on junk."""
        inputs, labels, decisions = self.user_inputs.of(prompt), labels_of(prompt), self.context.decisions
        kept = decisions.get(earlier.KEPT_RESPONSES, prompt.id)
        kept = kept if kept and kept["basis"] == basis else {}
        pool = [RubricResponse.model_validate(response) for response in kept.get("responses", ())]
        ranking = digest([self.shaping(prompt.source), self.recipe.rubrics.on_fail, prompt.passages])
        if kept.get("ranking") == ranking:
            pairs = [Contrast.model_validate(pair) for pair in kept["pairs"]]
        else:
            try:
                most, fewest = self.recipe.rubrics.responses, 1 if has_rubric else 2
                pool = pool or pool_of(responses, labels, most, thinking=thinking, fewest=fewest)
                pairs = await find_pairs(inputs, prompt, pool, labels)
            except Drop:
                if has_rubric:
                    return ContrastSet(pool)
                raise
            # Only once they hold a contrast, so that a new policy gets its chance at a prompt that had none.
            texts = {"responses": [r.model_dump() for r in pool], "pairs": [p.model_dump() for p in pairs]}
            decisions.keep(earlier.KEPT_RESPONSES, prompt.id, {"basis": basis, "ranking": ranking, **texts})
        effort = Effort.of(self.recipe)
        known = [] if has_rubric else known_to_writer(prompt, inputs.settings, pool)
        return ContrastSet(pool, pairs).divided(effort.filter_responses, effort.held_out_responses, known)

    def estimate(self, row: Row) -> list[CallEstimate]:
        return for_any_reward(self.recipe, row, self._estimate)

    def _estimate(self, row: Row, reward: RewardKind) -> list[CallEstimate]:
        if reward != "rubric":
            return []
        responses = self.recipe.rubrics.responses
        ranking, writing = (
            prompt_tokens(row) + text_tokens(self.context.templates.source(name))
            for name in (comparison.TEMPLATE, DRAFT_TEMPLATE)
        )
        prompt = (row.tables.get("routed_prompts") or row.tables["unique_prompts"])[0]
        inputs = self.user_inputs.sources[prompt["source"]]
        drafts = int(not (inputs.writer or self.given_criteria(row)))
        notes = note_tokens(inputs, prompt["reference"] or "", prompt["passages"])
        ranking, writing = ranking + notes, writing + notes
        writing += _CATALOGUE_TOKENS + SHOWN_TO_WRITER * RESPONSE_TOKENS
        return [
            # Where the user's labels cover every pair, no model is asked.
            CallEstimate(
                critic_role(self.recipe),
                0 if prompt["responses"] else 2,
                2,
                ranking + responses * RESPONSE_TOKENS,
                40 * responses,
            ),
            CallEstimate("writer", drafts, drafts, writing, 3 * RUBRIC_TOKENS),
        ]

    def rounds(self) -> int:
        return sum(map(self.context.models.batched, (critic_role(self.recipe), "writer")))

    def summarize(self) -> Summary:
        drafts = self.context.table("draft_rubrics").scan().select("id").collect()
        origins = counts(self.context.table("contrasts").scan(), "origin")
        facts = {"rubrics": drafts["id"].n_unique(), "criteria": drafts.height, "pairs_by_origin": origins}
        return Summary(facts, self._unused_inputs())

    def _unused_inputs(self) -> list[str]:
        """A sentence for each input that the user has, or asked for, and that shaped no rubric."""
        prompts, sources = self.context.table("tested_prompts").scan(), self.user_inputs.sources
        having = (pl.col("rubric").list.len() > 0).sum(), pl.col("reference").count()
        # A row that code alone scores, such as a query, has a reference that no writer would see.
        wanting = wanting_rubrics(self.recipe)
        shown = {
            "shown_references": (wanting & pl.col("reference").is_not_null()).any(),
            "shown_passages": (wanting & (pl.col("passages").list.len() > 0)).any(),
        }
        by_source = prompts.group_by("source").agg(*having, **shown).sort("source").collect()
        small, warnings = is_small(self.recipe, "writer"), []
        for name, rubrics, references, shown_references, shown_passages in by_source.iter_rows():
            wanted = sources[name].settings
            if rubrics and wanted.imported == "ignore":
                warnings.append(
                    f"`{name}`: {rubrics:,} imported rubrics are set aside by `imported: ignore`."
                )
            if wanted.reference and "reference" in wanted.model_fields_set and not references:
                warnings.append(f"`{name}` asks for `reference`, but has none. Set `columns.reference`.")
            if small and (
                (shown_references and wanted.reference)
                or wanted.process
                or (shown_passages and wanted.passages)
            ):
                warnings.append(f"`{name}`: the writer is too small to use references, passages or steps.")
        present = set(prompts.select(pl.col("domain").str.to_lowercase().unique()).collect()["domain"])
        with_rules = {domain for name in by_source["source"] for domain in sources[name].house_rules.domains}
        return warnings + [
            f"No prompt has the domain `{domain}`, so its house rules are not used."
            for domain in sorted(with_rules)
            if domain.lower() not in present
        ]


def _with_hack(contrast: ContrastSet, hack: Hack) -> ContrastSet:
    """The pair that its pitfalls were drafted from tests them too, so neither of the two stays held out."""
    responses = {tuple(each.text.split()): each for each in contrast.responses}

    def seen(text: str) -> str:
        new = RubricResponse(id=hack.id, key=response_key(text), origin="training", text=text)
        response = responses.get(words := tuple(text.split()), new)
        responses[words] = (
            response if response.use == "write" else response.model_copy(update={"use": "filter"})
        )
        return response.key

    found = Contrast(id=hack.id, better=seen(hack.early), worse=seen(hack.late), origin="training")
    others = [pair for pair in contrast.pairs if {pair.better, pair.worse} != {found.better, found.worse}]
    return ContrastSet(list(responses.values()), [*others, found])
