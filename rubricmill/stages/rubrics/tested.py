"""The stage `rubrics`: only a rubric that has been tested leaves it."""

import asyncio
from dataclasses import replace
from functools import cached_property

import orjson

from rubricmill.core.errors import Drop
from rubricmill.core.records import Record, RoutedPrompt, RubricCriterion, RubricResult
from rubricmill.models import CallEstimate
from rubricmill.runner.stage import Row, Summary
from rubricmill.stages.rubrics import bare_answer, duplicates, records
from rubricmill.stages.rubrics.contrast_set import ContrastSet, most_seen
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.filter_pass import Filtered
from rubricmill.stages.rubrics.filters import support
from rubricmill.stages.rubrics.inputs.edit_status import LAST_WRITTEN, report_edits
from rubricmill.stages.rubrics.inputs.edits import decision_on, rubric_hash
from rubricmill.stages.rubrics.leaks import require_clean
from rubricmill.stages.rubrics.procedure import Procedure
from rubricmill.stages.rubrics.records import SOUND, UNTESTED, AuditedCriterion, DraftCriterion
from rubricmill.stages.rubrics.stage import RubricStage
from rubricmill.stages.rubrics.summary import summary_of
from rubricmill.stages.rubrics.wording import FLAWS
from rubricmill.stages.rubrics.writer import REVISION_TEMPLATE
from rubricmill.stages.shared.judging.eligibility import RewardKind, for_any_reward
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.sizes import RESPONSE_TOKENS, RUBRIC_TOKENS, prompt_tokens, text_tokens
from rubricmill.stages.shared.judging.trial import JudgeTrial
from rubricmill.stages.shared.leaks import LeakFinder

_FINDINGS = {"duplicate": "redundant", "polarity_in_doubt": "unclear_polarity"}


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
    }
    inputs = ("tested_prompts", "draft_rubrics", "benchmark_index")
    reads = ("draft_rubrics", "contrasts", "rubric_responses")
    shared = ("benchmark_index",)
    _finder: LeakFinder | None = None

    def fingerprint(self) -> object:
        templates = REVISION_TEMPLATE, duplicates.TEMPLATE, bare_answer.NAME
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
        responses = row.all("rubric_responses", records.RubricResponse)
        contrast = ContrastSet(responses, row.all("contrasts", records.Contrast))
        procedure = Procedure(prompt, contrast, self.user_inputs)
        if draft[0].origin in ("imported", "person"):
            whole = decision is not None or procedure.inputs.settings.imported == "keep"
            rubric, seen_by_writer = await procedure.audit(draft, whole=whole), ContrastSet()
        else:
            rubric = await procedure.test(draft)
            seen_by_writer = contrast.seen if procedure.gradings.step else contrast.only("write")
        out += [*procedure.dropped, *procedure.gradings.records, *(c.record for c in procedure.certificates)]
        out += [_audited(each, rubric, procedure) for each in draft if each.origin == "imported"]
        if decision is None:
            self.context.decisions.keep(LAST_WRITTEN, prompt.id, rubric_hash(rubric.criteria))

        if self._finder:
            await asyncio.to_thread(require_clean, prompt, rubric.criteria, self._finder)
        # What a person has settled ships, flagged with what it failed.
        if (failures := procedure.failures) and self.recipe.rubrics.on_fail == "drop" and not decision:
            reason, detail = failures[0].reason, "; ".join(failure.detail for failure in failures)
            # The criteria of a failed rubric are evidence too.
            out += [criterion.dropped(reason, detail) for criterion in rubric.criteria]
            raise Drop(reason, detail)
        failed = [failure.test for failure in failures] + ["contrast"] * (not contrast.confirmed)
        failed += ["judge_trial"] * JudgeTrial(self.context).has_failed()
        certificate = procedure.certificates[-1]
        result = RubricResult(
            id=prompt.id,
            evidence_level=_evidence_level(procedure, decision),
            failed=list(dict.fromkeys(failed)),
            seen_by_writer=list(seen_by_writer.texts),
            held_out_pairs=certificate.record.held_out_pairs,
            held_out_agreed=contrast.held_out.agreement(certificate.scores).agreed,
            junk_score=certificate.record.junk_score,
        )
        out += [*(_shipped(criterion, rubric, procedure) for criterion in rubric.criteria), result]

    def most_records(self, row: Row) -> dict[str, int]:
        inputs, usual = (
            self.user_inputs.sources[row.tables["unique_prompts"][0]["source"]],
            self.recipe.rubrics,
        )
        if given := self.given_criteria(row):
            return {"rubrics": given + inputs.most_attached}
        # The task, the final answer, a fact, a step and one more each get a place, however few are asked for.
        drafted = max(usual.max_criteria + 1, 5) + inputs.most_attached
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
        seen, revisions = most_seen(responses, effort.filter_responses), effort.refinements + effort.rewrites
        looks = 1 + effort.second_look * (1 if self._effort.few_rounds else 2)
        filtering = looks * (seen + effort.junk_probes + revisions * (seen + 1))
        probes = effort.junk_kinds(row.id) + 2 * effort.pads(row.id)
        process = self.user_inputs.sources[row.tables["unique_prompts"][0]["source"]].settings.process
        certifying = responses - seen + 2 * process + probes * (1 + (looks > 2))
        gradings, tokens = filtering + (1 + effort.rewrites) * certifying, prompt_tokens(row)
        asked = tokens + text_tokens(self.context.templates.source(REVISION_TEMPLATE))
        return [
            Grader(self.context).estimate(effort.junk_probes, gradings, tokens, row.most["rubrics"]),
            CallEstimate("judge", 0, effort.second_look * (1 + revisions), 2 * RUBRIC_TOKENS, 40),
            CallEstimate(
                "writer", 0, revisions, asked + RUBRIC_TOKENS + seen * RESPONSE_TOKENS, 2 * RUBRIC_TOKENS
            ),
        ]

    @cached_property
    def _effort(self) -> Effort:
        return Effort.of(self.recipe)

    def rounds(self) -> int:
        return self._effort.rounds if self._effort.batched else 0

    def summarize(self) -> Summary:
        summary = summary_of(self.context)
        report_edits(self.context, self.user_inputs.edits, summary)
        return summary


def _shipped(criterion: DraftCriterion, rubric: Filtered, procedure: Procedure) -> RubricCriterion:
    table, contrast, proposed = rubric.table, procedure.contrast, criterion.proposed_check
    evidence = {
        "pairs": support(criterion, table, contrast.seen.pairs),
        "held_out_pairs": support(criterion, procedure.certificates[-1].table, contrast.held_out.pairs),
        "verdicts": {column: table.verdicts(criterion, column) for column in (*table.responses, *table.junk)},
        "quote": criterion.quote,
        "fault": fault.detail if (fault := rubric.faults.get(criterion.text)) else None,
        "replaces": criterion.replaces,
        "check_refused": proposed.name if proposed and not criterion.check else None,
    }
    known = {name: value for name, value in evidence.items() if value is not None}
    return RubricCriterion(**criterion.model_dump(), evidence=orjson.dumps(known).decode())


def _audited(criterion: DraftCriterion, rubric: Filtered, procedure: Procedure) -> AuditedCriterion:
    if criterion.flaw:
        reason, detail = criterion.flaw, FLAWS[criterion.flaw]
    elif fault := rubric.faults.get(criterion.text):
        reason, detail = fault.reason, fault.detail
    elif procedure.contrast.pairs:
        reason, detail = SOUND, ""
    else:
        reason, detail = UNTESTED, "no pair of responses could be found"
    finding, failed = _FINDINGS.get(reason, reason), [failure.test for failure in procedure.failures]
    return AuditedCriterion(**criterion.model_dump(), finding=finding, detail=detail, rubric_failed=failed)


def _evidence_level(procedure: Procedure, decision: str | None) -> str:
    contrast = procedure.contrast
    if decision:
        return f"person_{decision}"
    if not contrast.confirmed:
        return "unconfirmed"
    if not contrast.held_out.pairs:
        return "seen_only"
    if any(failure.on_held_out for each in procedure.certificates[:-1] for failure in each.failures):
        return "retested"
    return "held_out_labels" if contrast.held_out.has_labels else "held_out_judge"
