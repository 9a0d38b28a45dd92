"""The stage `rubrics`: only a rubric that has been tested leaves it."""

from functools import cached_property

import orjson

from rubricmill.core.errors import Drop
from rubricmill.core.records import Record, RoutedPrompt, RubricCriterion, RubricResult
from rubricmill.models import CallEstimate
from rubricmill.runner.stage import Row, RowStage, Summary
from rubricmill.stages.rubrics import leap
from rubricmill.stages.rubrics.audit import audit_figures, audit_warnings, audited
from rubricmill.stages.rubrics.effort import Effort, effort_of
from rubricmill.stages.rubrics.examples import Examples
from rubricmill.stages.rubrics.figures import summary_of
from rubricmill.stages.rubrics.filters import support
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.rubrics.inputs.edits import rubric_hash
from rubricmill.stages.rubrics.inputs.review import LAST_WRITTEN, report_edits
from rubricmill.stages.rubrics.proving import Proof, Proving
from rubricmill.stages.rubrics.records import (
    AuditedCriterion,
    Certification,
    Contrast,
    CriterionVerdict,
    DraftCriterion,
    DroppedCriterion,
    RubricResponse,
)
from rubricmill.stages.rubrics.repeats import TEMPLATE as SAMENESS_TEMPLATE
from rubricmill.stages.rubrics.repeats import embedder_of
from rubricmill.stages.rubrics.sheet import GradeSheet
from rubricmill.stages.rubrics.writer import REVISION_TEMPLATE
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.need import likely_wants_rubric
from rubricmill.stages.shared.judging.sizes import RESPONSE_TOKENS, RUBRIC_TOKENS, prompt_tokens, text_tokens
from rubricmill.stages.shared.judging.trial import JudgeTrial


class TestedRubrics(RowStage):
    __test__ = False
    name = "rubrics"
    tables = {
        "rubrics": RubricCriterion,
        "rubric_results": RubricResult,
        "certifications": Certification,
        "dropped_criteria": DroppedCriterion,
        "verdicts": CriterionVerdict,
        "audit": AuditedCriterion,
    }
    inputs = ("routed_prompts", "draft_rubrics")
    prompts = "routed_prompts"
    reads = ("draft_rubrics", "contrasts", "rubric_responses")

    @cached_property
    def effort(self) -> Effort:
        return effort_of(self.context)

    @cached_property
    def embedder(self) -> Embedder | None:
        return embedder_of(self.context)

    @cached_property
    def own(self) -> Inputs:
        return Inputs(self.context)

    def validate(self) -> None:
        self.own = Inputs(self.context)

    def fingerprint(self) -> object:
        return {
            "settings": self.recipe.rubrics.model_dump(),
            "inputs": self.own.fingerprint,
            "effort": vars(self.effort),
            "templates": self.context.templates.hashes(REVISION_TEMPLATE, SAMENESS_TEMPLATE, leap.TEMPLATE),
            "writer": self.context.models.identity("writer"),
            "scorer": Grader(self.context).fingerprint(),
            "embeddings": self.embedder and self.embedder.identity,
        }

    async def prepare(self) -> None:
        await JudgeTrial(self.context).require_pass()

    async def work(self, row: Row, out: list[Record]) -> None:
        draft = row.all("draft_rubrics", DraftCriterion)
        if not draft:
            return
        examples = Examples(row.all("rubric_responses", RubricResponse), row.all("contrasts", Contrast))
        prompt = row.one("routed_prompts", RoutedPrompt)
        own, edit = self.own.of(prompt), self.own.edits.get(prompt.id)
        grader, notes = Grader(self.context), own.standing_notes(prompt)
        sheet = GradeSheet(prompt, examples, grader, own.filters, tests_process=own.settings.process)
        proving = Proving(sheet, self.recipe.rubrics, self.effort, self.embedder, notes=notes)
        given = draft[0].origin in ("imported", "person")
        if given:
            proof = await proving.examine(draft, whole=edit is not None or own.settings.imported == "keep")
        else:
            proof = await proving.prove(draft)
        out += [*proving.dropped, *sheet.verdicts, *_certifications(proof, sheet)]
        out += audited(draft, proof, has_pairs=bool(examples.pairs))
        if edit is None:
            self.context.decisions.keep(LAST_WRITTEN, prompt.id, rubric_hash(proof.rubric.criteria))

        # What a person has settled ships, flagged with what it failed.
        if proof.failures and self.recipe.rubrics.on_fail == "drop" and edit is None:
            reason, detail = proof.failures[0].reason, "; ".join(failure.detail for failure in proof.failures)
            # The criteria of a failed rubric are evidence too.
            out += [
                DroppedCriterion(**c.model_dump(), reason=reason, detail=detail)
                for c in proof.rubric.criteria
            ]
            raise Drop(reason, detail)
        out += [_shipped(criterion, proof, sheet) for criterion in proof.rubric.criteria]
        result = _result(proof, sheet, judge_failed=JudgeTrial(self.context).has_failed())
        if given:
            level = f"person_{edit.decision}" if edit else result.evidence_level
            result = result.model_copy(update={"evidence_level": level, "seen_by_writer": []})
        out.append(result)

    def estimate(self, row: Row) -> list[CallEstimate]:
        if not likely_wants_rubric(self.recipe, row):
            return []
        effort, responses = self.effort, self.recipe.rubrics.responses
        practice = max(2, min(effort.filter_responses, responses // 2))
        sifting = practice + effort.junk_probes
        probing = effort.junk_probes + effort.padded_share + 14 * effort.all_probes_share
        probing += 2 * any(source.settings.process for source in self.own.sources.values())
        revisions = effort.refinements + effort.rewrites
        # Held-out rollouts are graded again by the difficulty stage, from the cache, and are counted there.
        most = (
            (1 + revisions + effort.second_look) * sifting
            + probing
            + effort.rewrites * (responses - practice)
        )
        asked = prompt_tokens(row) + RUBRIC_TOKENS
        revising = (
            asked + text_tokens(self.context.templates.source(REVISION_TEMPLATE)) + practice * RESPONSE_TOKENS
        )
        return [
            Grader(self.context).estimate(effort.junk_probes, most, prompt_tokens(row)),
            CallEstimate("writer", 0, revisions, revising, 2 * RUBRIC_TOKENS),
        ]

    def rounds(self) -> int:
        models = self.context.models
        return self.effort.rounds if models.batched("judge") or models.batched("writer") else 0

    def summarize(self) -> Summary:
        summary = summary_of(self.context)
        if figures := audit_figures(self.context):
            summary.facts["audit"] = figures
            summary.warnings += audit_warnings(figures)
        report_edits(self.context, self.own.edits, summary)
        return summary


def _certifications(proof: Proof, sheet: GradeSheet) -> list[Certification]:
    return [
        Certification(
            id=sheet.prompt.id,
            attempt=attempt,
            held_out_pairs=certificate.held_out.pairs,
            held_out_wins=certificate.held_out.wins,
            held_out_ties=certificate.held_out.ties,
            by_user=any(pair.origin == "user" for pair in sheet.examples.held_out.pairs),
            junk_score=certificate.junk_score,
            worst_junk=certificate.worst_junk,
            all_junk=certificate.all_junk,
            padding_gain=certificate.padding_gain,
            failures=[failure.test for failure in certificate.failures],
        )
        for attempt, certificate in enumerate(proof.certificates)
    ]


def _shipped(criterion: DraftCriterion, proof: Proof, sheet: GradeSheet) -> RubricCriterion:
    table = proof.rubric.table
    evidence = {
        "pairs": support(criterion, table, sheet.examples.practice.pairs),
        "held_out_pairs": support(criterion, proof.certificates[-1].table, sheet.examples.held_out.pairs),
        "verdicts": {column: table.verdicts(criterion, column) for column in (*table.responses, *table.junk)},
        "quote": criterion.quote,
        "fault": fault.detail if (fault := proof.rubric.faults.get(criterion.text)) else None,
        "replaces": criterion.replaces,
        "check_refused": criterion.proposed_check.name
        if criterion.proposed_check and not criterion.check
        else None,
    }
    known = {name: value for name, value in evidence.items() if value is not None}
    return RubricCriterion(**criterion.model_dump(), evidence=orjson.dumps(known).decode())


def _result(proof: Proof, sheet: GradeSheet, *, judge_failed: bool) -> RubricResult:
    examples, certificate = sheet.examples, proof.certificates[-1]
    confirmed = bool(examples.pairs) and all(pair.confirmed for pair in examples.pairs)
    failed = [failure.test for failure in proof.failures] + ["contrast"] * (not confirmed)
    seen = examples.practice if sheet.step else examples.only("write")
    return RubricResult(
        id=sheet.prompt.id,
        evidence_level=_evidence_level(proof, examples) if confirmed else "unconfirmed",
        failed=list(dict.fromkeys(failed + ["judge_trial"] * judge_failed)),
        seen_by_writer=list(seen.texts),
        held_out_pairs=certificate.held_out.pairs,
        held_out_agreed=certificate.held_out.agreed,
        junk_score=certificate.junk_score,
    )


def _evidence_level(proof: Proof, examples: Examples) -> str:
    if not examples.held_out.pairs:
        return "seen_only"
    if any(
        failure.test.startswith("held_out") for each in proof.certificates[:-1] for failure in each.failures
    ):
        return "retested"
    return (
        "held_out_labels"
        if any(pair.origin == "user" for pair in examples.held_out.pairs)
        else "held_out_judge"
    )
