"""The reward spec: all that scoring needs, as versioned JSON that travels with each row."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal

import orjson
from pydantic import Field, ValidationError

from rubricmill.core.errors import InputError
from rubricmill.core.records import AnswerKind, Check, CodeTests, Criterion, Message, Record, RoutedPrompt
from rubricmill.core.version import __version__
from rubricmill.recipe.reward import Formula, Reward, Sandbox

if TYPE_CHECKING:
    from rubricmill.core.templates import Templates
    from rubricmill.models import Models

SPEC_VERSION = 1
# Raise it when the same spec and response could get another score, so that builds grade again.
SCORER_REVISION = 4


class AnswerSpec(Record):
    value: str
    kind: AnswerKind
    choices: list[str] = []


class JudgeSpec(Record):
    """The judge that the rubric was tested with, and how it was asked."""

    model: str
    sampling: dict[str, Any] = {}
    template: str
    comparison_template: str
    partial_credit: bool
    call_per_criterion: bool
    votes: int = Field(ge=1)
    reasons: bool
    max_judged_characters: int = Field(ge=2)


class RewardSpec(Record):
    """How the responses to one prompt are scored."""

    version: Literal[1] = 1
    dataset: str = ""
    id: str = ""
    variant: str = ""
    prompt: list[Message]
    formula: Formula = "gated"
    rating_share: float = Field(0.5, ge=0, le=1)
    thinking: bool = False
    answer: AnswerSpec | None = None
    tests: CodeTests | None = None
    sandbox: Sandbox | None = None
    checks: list[Check] = []
    criteria: list[Criterion] = []
    judge: JudgeSpec | None = None
    """Absent where code decides everything."""

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)

    @classmethod
    def from_json(cls, text: str) -> RewardSpec:
        try:
            fields = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise InputError(f"The reward spec is not JSON ({error}). Export the dataset again.") from None
        version = fields.get("version") if isinstance(fields, dict) else None
        if version != SPEC_VERSION:
            raise InputError(
                f"The reward spec has version {version}, and rubricmill {__version__} reads version "
                f"{SPEC_VERSION}. Install the release that built the dataset; its manifest.json names it."
            )
        try:
            spec = cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"The reward spec is damaged at `{place}`: {first['msg']}.") from None
        if spec.judge is None and _needs_judge(spec):
            raise InputError("The reward spec needs a judge but has no `judge`. Export the dataset again.")
        return spec


def _needs_judge(spec: RewardSpec) -> bool:
    decided_by_code = spec.answer or spec.tests or spec.checks or spec.criteria
    return not decided_by_code or any(criterion.check is None for criterion in spec.criteria)


def shipped_name(model: str) -> str:
    """Of a model that is a folder, only the last part: the rest is the user's own business."""
    return PurePath(model).name if model.startswith(("/", "~", "../")) else model


def _judge_spec(settings: Reward, models: Models, templates: Templates) -> JudgeSpec:
    return JudgeSpec(
        model=shipped_name(models.name("judge")),
        sampling=models.sampling("judge"),
        template=templates.source("judge"),
        comparison_template=templates.source("judge_comparison"),
        partial_credit=settings.partial_credit,
        call_per_criterion=settings.call_per_criterion,
        votes=settings.votes,
        reasons=settings.reasons,
        max_judged_characters=settings.max_judged_characters,
    )


def make_spec(
    prompt: RoutedPrompt,
    criteria: Sequence[Criterion],
    settings: Reward,
    models: Models,
    templates: Templates,
    *,
    dataset: str = "",
    variant: str = "",
    rate: bool = False,
) -> RewardSpec:
    """With `rate`, the judge rates responses even where no criterion is left to it."""
    answer = None
    if prompt.answer is not None and prompt.answer_kind is not None:
        answer = AnswerSpec(value=prompt.answer, kind=prompt.answer_kind, choices=prompt.choices)
    tests = prompt.tests if prompt.tests and (prompt.tests.asserts or prompt.tests.cases) else None
    spec = RewardSpec(
        dataset=dataset,
        id=prompt.id,
        variant=variant,
        prompt=prompt.rendered,
        formula=settings.formula,
        rating_share=settings.rating_share,
        thinking=settings.thinking,
        answer=answer,
        tests=tests,
        sandbox=settings.sandbox if tests else None,
        checks=prompt.checks,
        # A subclass's own fields, such as its evidence, stay behind.
        criteria=[Criterion.model_validate(criterion.model_dump()) for criterion in criteria],
    )
    if rate or _needs_judge(spec):
        return spec.model_copy(update={"judge": _judge_spec(settings, models, templates)})
    return spec


def scorer_fingerprint(settings: Reward, models: Models, templates: Templates) -> dict[str, Any]:
    """All that decides a score, for the fingerprint of a stage that scores."""
    return {
        "revision": SCORER_REVISION,
        "settings": settings.model_dump(mode="json"),
        "judge": models.identity("judge"),
        "templates": templates.hashes("judge"),
    }
