"""The stage `rubrics`: only a rubric that has been tested leaves it."""

import asyncio
from dataclasses import replace
from functools import cached_property

from rubricmill.core.errors import Drop
from rubricmill.core.records import Record, RoutedPrompt, RubricCriterion, RubricResult
from rubricmill.models import CallEstimate
from rubricmill.runner.stage import Row, Summary
from rubricmill.stages.rubrics import bare_answer, duplicates, records
from rubricmill.stages.rubrics.contrast_set import SHOWN_TO_WRITER, ContrastSet
from rubricmill.stages.rubrics.critic import NEAR_MISSES
from rubricmill.stages.rubrics.critic import TEMPLATE as CRITIC_TEMPLATE
from rubricmill.stages.rubrics.earlier import records_in
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.evidence import audited, result_of, shipped
from rubricmill.stages.rubrics.filter_pass import Filtered
from rubricmill.stages.rubrics.inputs.edit_status import LAST_WRITTEN, report_edits
from rubricmill.stages.rubrics.inputs.edits import decision_on, rubric_hash
from rubricmill.stages.rubrics.leaks import require_clean
from rubricmill.stages.rubrics.notes import note_tokens
from rubricmill.stages.rubrics.procedure import Procedure
from rubricmill.stages.rubrics.records import (
    AuditedCriterion,
    Contrast,
    DraftCriterion,
    RubricResponse,
)
from rubricmill.stages.rubrics.settled import Settled
from rubricmill.stages.rubrics.stage import RubricStage
from rubricmill.stages.rubrics.summary import summary_of
from rubricmill.stages.rubrics.writer import REVISION_TEMPLATE
from rubricmill.stages.shared.hacks import MOST_PITFALLS
from rubricmill.stages.shared.judging import comparison
from rubricmill.stages.shared.judging.eligibility import RewardKind, for_any_reward
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.sizes import RESPONSE_TOKENS, RUBRIC_TOKENS, prompt_tokens, text_tokens
from rubricmill.stages.shared.judging.small_models import critic_role
from rubricmill.stages.shared.judging.trial import JudgeTrial
from rubricmill.stages.shared.leaks import LeakFinder


class TestedRubrics(RubricStage):
    __test__ = False
    name = "rubrics"
    tables = {
        "rubrics": RubricCriterion,
        "rubric_results": RubricResult,
        "certifications": records.Certification,
        "dropped_criteria": records.DroppedCriterion,
        "verdicts": records.CriterionVerdict,
        "response_grades": records.ResponseGrade,
        "audit": AuditedCriterion,
        "near_misses": records.NearMiss,
    }
    inputs = ("tested_prompts", "draft_rubrics", "benchmark_index")
    reads = ("draft_rubrics", "contrasts", "rubric_responses")
    shared = ("benchmark_index",)
    _finder: LeakFinder | None = None

    def fingerprint(self) -> object:
        templates = (
            REVISION_TEMPLATE,
            CRITIC_TEMPLATE,
            comparison.TEMPLATE,
            duplicates.TEMPLATE,
            bare_answer.NAME,
        )
        settings, effort = self.recipe.rubrics.model_dump(exclude={"edits"}), vars(Effort.of(self.recipe))
        copies = self.recipe.benchmarks and self.recipe.decontaminate.copy_threshold
        return self.fingerprint_with(*templates, settings=settings, effort=effort, copies=copies)

    async def prepare(self) -> None:
        await super().prepare()
        if self.recipe.benchmarks:
            self._finder = await asyncio.to_thread(LeakFinder.of, self.context)

    async def work(self, row: Row, out: list[Record]) -> None:
        draft = row.all("draft_rubrics", DraftCriterion)
        if not draft:
            return
        prompt, decision = row.one("tested_prompts", RoutedPrompt), decision_on(draft)
        pairs, responses = row.all("contrasts", Contrast), row.all("rubric_responses", RubricResponse)
        basis = Settled.basis_of(self.shaping(prompt.source), [*draft, *pairs, *responses])
        settled = Settled.kept(self.context.decisions, prompt.id, basis)
        if settled and settled.results and settled.scorer == self.scorer:
            out += records_in(settled.results, self.tables)
            await self._require_clean(prompt, settled.criteria)
            return

        trusted = not JudgeTrial(self.context).has_failed()
        is_first = not settled or (settled.is_first and settled.scorer == self.scorer)
        effort = self._effort if is_first else replace(self._effort, rewrites=0, refinements=0)
        # A new judge costs no call of the writer, so a rubric from before there was a critic meets none.
        effort = replace(effort, near_misses=0) if settled and settled.results else effort
        contrast = ContrastSet(responses, pairs)
        procedure = Procedure(prompt, contrast, self.user_inputs, effort=effort, trusts_judge=trusted)
        by_people = draft[0].origin in ("imported", "person")
        if by_people:
            rubric = await procedure.audit(draft, "keep" if decision else procedure.inputs.settings.imported)
        elif settled and settled.criteria and settled.scorer != self.scorer:
            rubric = await procedure.retest(draft, settled)
        else:
            # Under the same judge the cache gives the same rubric again, with all its evidence.
            rubric = await procedure.test(draft)
            if trusted:
                self._settled(basis, rubric, procedure, is_first).keep(self.context.decisions, prompt.id)
        out += [*procedure.dropped, *procedure.gradings.records, *procedure.near_miss_records]
        out += [each.record for each in procedure.certificates]
        out += [audited(each, rubric, procedure) for each in draft if each.origin == "imported"]
        if decision is None:
            self.context.decisions.keep(LAST_WRITTEN, prompt.id, rubric_hash(rubric.criteria))

        await self._require_clean(prompt, rubric.criteria)
        # What a person has settled ships, flagged with what it failed.
        if (failures := procedure.failures) and self.recipe.rubrics.on_fail == "drop" and not decision:
            reason, detail = failures[0].reason, "; ".join(failure.detail for failure in failures)
            # The criteria of a failed rubric are evidence too.
            out += [criterion.dropped(reason, detail) for criterion in rubric.criteria]
            raise Drop(reason, detail)
        out += [shipped(criterion, rubric, procedure) for criterion in rubric.criteria]
        out.append(result_of(rubric, procedure, decision, by_people=by_people))

    def edited_from(self, record: Record, row: Row) -> str:
        if not isinstance(record, records.NearMiss):
            return ""
        responses = row.tables.get("rubric_responses", ())
        return next((each["text"] for each in responses if each["key"] == record.original), "")

    def _settled(self, basis: str, rubric: Filtered, procedure: Procedure, is_first: bool) -> Settled:
        ships = not procedure.failures or self.recipe.rubrics.on_fail == "mark"
        return Settled(
            basis=basis,
            scorer=self.scorer,
            criteria=rubric.criteria if ships else [],
            dropped=procedure.dropped if ships else [],
            revisions=procedure.gradings.step,
            is_retested=procedure.is_retested,
            is_first=is_first,
        )

    async def _require_clean(self, prompt: RoutedPrompt, criteria: list[DraftCriterion]) -> None:
        if self._finder:
            await asyncio.to_thread(require_clean, prompt, criteria, self._finder)

    def most_records(self, row: Row) -> dict[str, int]:
        inputs, usual = (
            self.user_inputs.sources[row.tables["unique_prompts"][0]["source"]],
            self.recipe.rubrics,
        )
        if given := self.given_criteria(row):
            return {"rubrics": given + inputs.most_attached}
        # The task, the final answer, the background, a fact, a step and one more each get a place anyway.
        drafted = max(usual.max_criteria + 1, 6) + inputs.most_attached + MOST_PITFALLS
        revisions = self._effort.refinements + self._effort.rewrites
        return {
            "rubrics": max(drafted, usual.max_criteria * 3 // 2) + 2 * revisions if revisions else drafted
        }

    def estimate(self, row: Row) -> list[CallEstimate]:
        return for_any_reward(self.recipe, row, self._estimate)

    def _estimate(self, row: Row, reward: RewardKind) -> list[CallEstimate]:
        if reward != "rubric":
            return []
        effort, responses = self._effort, self.recipe.rubrics.responses
        if self.given_criteria(row):
            effort = replace(effort, refinements=0, rewrites=0)
        prompt = row.tables["unique_prompts"][0]
        inputs, critic = self.user_inputs.sources[prompt["source"]], critic_role(self.recipe)
        revisions, looks, criticised = (
            effort.refinements + effort.rewrites,
            1 + effort.second_look,
            bool(effort.near_misses),
        )
        # The reference beside a labelled pair, and the pair of a hack.
        seen = responses if self.given_criteria(row) else SHOWN_TO_WRITER + effort.filter_responses + 3
        filtering = looks * (min(seen, responses + 2) + max(effort.junk_probes, 2)) + 2 * criticised
        probes = (
            looks * (max(effort.junk_kinds(row.id), 2) + 2 * effort.pads(row.id)) + inputs.settings.process
        )
        certifying = max(responses - SHOWN_TO_WRITER, 0) + (NEAR_MISSES + 2) * criticised + probes
        gradings = (1 + revisions) * filtering + (1 + effort.retest * effort.rewrites) * certifying
        tokens = prompt_tokens(row)
        known = tokens + note_tokens(inputs, prompt["reference"] or "", prompt["passages"])
        revising, criticising = (
            known + RUBRIC_TOKENS + text_tokens(self.context.templates.source(name))
            for name in (REVISION_TEMPLATE, CRITIC_TEMPLATE)
        )
        shown = (SHOWN_TO_WRITER + effort.filter_responses + 2) * RESPONSE_TOKENS
        return [
            Grader(self.context).estimate(effort.junk_probes, gradings, tokens, row.most["rubrics"]),
            CallEstimate("judge", 0, effort.reworded_duplicates * (1 + revisions), 2 * RUBRIC_TOKENS, 40),
            CallEstimate(critic, 0, int(criticised), criticising + RESPONSE_TOKENS, 2 * RESPONSE_TOKENS),
            CallEstimate(critic, 0, int(criticised), known + (NEAR_MISSES + 2) * RESPONSE_TOKENS, 200),
            CallEstimate("writer", 0, revisions, revising + shown, 2 * RUBRIC_TOKENS),
        ]

    @cached_property
    def _effort(self) -> Effort:
        return Effort.of(self.recipe)

    def rounds(self) -> int:
        batched = self.context.models.batched
        return self._effort.rounds if batched("judge") or batched("writer") else 0

    def summarize(self) -> Summary:
        summary = summary_of(self.context)
        report_edits(self.context, self.user_inputs.edits, summary)
        return summary
