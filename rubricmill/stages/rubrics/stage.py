"""What the two rubric stages share."""

from functools import cached_property

from rubricmill.core.hashing import digest
from rubricmill.recipe.rubrics import SharedInputs
from rubricmill.runner.stage import Row, RowStage
from rubricmill.stages.rubrics import critic, notes, writer
from rubricmill.stages.rubrics.inputs import Inputs
from rubricmill.stages.shared.judging import comparison
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.stages.shared.judging.small_models import critic_role, is_small
from rubricmill.stages.shared.judging.trial import JudgeTrial

# The shared inputs count as each source has them.
_NOT_SHAPING = {"edits", "trial", "small_models", "on_fail", *SharedInputs.model_fields}
_SHAPING_TEMPLATES = (
    *(writer.DRAFT_TEMPLATE, writer.REVISION_TEMPLATE, critic.TEMPLATE, comparison.TEMPLATE),
    *notes.TEMPLATES,
)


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
            "critic": self.context.models.identity(critic_role(self.recipe)),
            "scorer": Grader(self.context).fingerprint(),
        }

    def shaping(self, source: str) -> str:
        """A hash of all that the user has said about a source's rubrics. The judge is no part of it."""
        return self._shaping[source]

    @cached_property
    def _shaping(self) -> dict[str, str]:
        settings = self.recipe.rubrics.model_dump(exclude=_NOT_SHAPING, exclude_defaults=True)
        overridden = [name for name in self.recipe.templates if name in _SHAPING_TEMPLATES]
        shared: list[object] = [settings, overridden and self.context.templates.hashes(*overridden)]
        shared += [self.context.models.identity("writer"), is_small(self.recipe, "writer")]
        return {name: digest([shared, each.fingerprint()]) for name, each in self.user_inputs.sources.items()}

    @cached_property
    def scorer(self) -> str:
        return digest([Grader(self.context).fingerprint(), self.recipe.rubrics.on_fail])

    def given_criteria(self, row: Row) -> int:
        """For an estimate: the size of a person's or a source's rubric, which is never rewritten."""
        prompt = row.tables["unique_prompts"][0]
        if edit := self.user_inputs.edits.get(row.id):
            # One for the task, which a rubric of checks is given.
            return len(edit.criteria) + 1
        ignored = self.user_inputs.sources[prompt["source"]].settings.imported == "ignore"
        given = [] if ignored else prompt["rubric"]
        return len(given) + any(each.get("check") for each in given)

    async def prepare(self) -> None:
        await JudgeTrial(self.context).require_pass()
