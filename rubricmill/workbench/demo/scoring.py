"""The sample responses, scored with the reward that stands in the dataset's shards."""

from collections import defaultdict

from rubricmill.build import Build
from rubricmill.build.standing import bill_of
from rubricmill.core.errors import InputError
from rubricmill.core.values import text_of
from rubricmill.models import gather
from rubricmill.recipe import Recipe
from rubricmill.reward.grades import Score
from rubricmill.reward.grading import score
from rubricmill.reward.spec import RewardSpec
from rubricmill.runner.context import Context
from rubricmill.stages.shared.sources import read_file
from rubricmill.workbench.demo.folder import RESPONSES
from rubricmill.workbench.response_file import specs_named
from rubricmill.workbench.separate_run import run_separately

Samples = list[tuple[str, str]]
"""Responses to one prompt, each after its label."""


def shipped_samples(build: Build) -> list[tuple[RewardSpec, Samples]]:
    """For each prompt that has sample responses and ships with a rubric, in the order of the file."""
    path, samples = build.recipe.path(RESPONSES), defaultdict[str, Samples](list)
    for fields in read_file(path):
        if not {"prompt", "label", "response"} <= fields.keys():
            raise InputError(f"each line of {RESPONSES} needs `prompt`, `label` and `response`.")
        prompt, label, response = (text_of(fields[name]) for name in ("prompt", "label", "response"))
        samples[prompt.strip()].append((label, response))
    specs = specs_named(build.context.workspace.dataset, set(samples))
    return [(spec, given) for key, given in samples.items() for spec in specs.get(key, ()) if spec.criteria]


def scores_of(build: Build, spec: RewardSpec, samples: Samples) -> list[Score]:
    """Any call of the judge is cached, so that the demo shows the same again for nothing."""
    # The samples are not the policy's, and so owe no think block.
    spec = spec.model_copy(update={"thinking": False})

    async def work(context: Context) -> list[Score]:
        return await gather(*(score(spec, response, context.models) for _, response in samples))

    return run_separately(_with_calls_left(build), build.context.workspace.output / "demo", work)


def _with_calls_left(build: Build) -> Recipe:
    """Work beside a build would otherwise get a whole allowance of its own. Two scenes share what is left."""
    recipe, budget = build.recipe, build.recipe.budget
    if budget.calls is None:
        return recipe
    left = max(0, budget.calls - bill_of(build.context)[0].total().calls) // 2
    return recipe.model_copy(update={"budget": budget.model_copy(update={"calls": left})})
