"""What the two rubric stages share."""

from functools import cached_property

from rubricmill.runner.stage import Row, RowStage
from rubricmill.stages.rubrics import notes
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.small_models import is_small
from rubricmill.stages.shared.judging.trial import JudgeTrial


class RubricStage(RowStage):
    prompts = "tested_prompts"

    @cached_property
    def user_inputs(self) -> Inputs:
        return Inputs(self.context)

    def validate(self) -> None:
        # Read now, so that a faulty file costs nothing, and an edit during the build waits for the next.
        _ = self.user_inputs.edits
        if embedder := self.user_inputs.embedder:
            # A model that cannot be loaded must not show itself only after the rollouts are paid for.
            embedder.encode(["rubric"])

    def fingerprint_with(self, *templates: str, **more: object) -> object:
        return more | {
            "inputs": self.user_inputs.fingerprint,
            "templates": self.context.templates.hashes(*templates, *notes.TEMPLATES),
            "writer": self.context.models.identity("writer"),
            "small_models": [is_small(self.recipe, "writer"), is_small(self.recipe, "judge")],
            "scorer": Grader(self.context).fingerprint(),
        }

    def given_criteria(self, row: Row) -> int:
        """For an estimate: the size of a person's or a source's rubric, which is never rewritten."""
        prompt = row.tables["unique_prompts"][0]
        if edit := self.user_inputs.edits.get(row.id):
            # One for the task, which a rubric of checks is given.
            return len(edit.criteria) + 1
        ignored = self.user_inputs.sources[prompt["source"]].settings.imported == "ignore"
        return 0 if ignored else len(prompt["rubric"])

    async def prepare(self) -> None:
        await JudgeTrial(self.context).require_pass()
