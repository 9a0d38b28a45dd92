"""A user's own writer, check or filter, made to look like the bundled ones."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rubricmill.core.errors import InputError
from rubricmill.core.plugins import blaming, load_plugin
from rubricmill.core.records import Criterion, RoutedPrompt
from rubricmill.stages.rubrics.examples import Examples
from rubricmill.stages.rubrics.filters import Fault, OwnFilter
from rubricmill.stages.rubrics.records import DraftCriterion
from rubricmill.stages.rubrics.replies import Plugged
from rubricmill.stages.rubrics.weights import TIER_WEIGHTS
from rubricmill.verifiers.checks.plugged import plug_in

OwnWriter = Callable[[RoutedPrompt, Examples], Awaitable[list[dict[str, Any]]]]
_CRITERIA = TypeAdapter(list[Plugged])


def writer_of(name: str, folder: Path) -> OwnWriter:
    function = load_plugin(name, folder, takes=("prompt", "pairs"))

    async def write(prompt: RoutedPrompt, examples: Examples) -> list[dict[str, Any]]:
        pairs = [(examples.texts[pair.better], examples.texts[pair.worse]) for pair in examples.pairs]
        with blaming(name):
            written = await asyncio.to_thread(function, prompt, pairs)
            written = await written if inspect.isawaitable(written) else written
        try:
            return [criterion.model_dump() for criterion in _CRITERIA.validate_python(written)]
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"`{name}` must return a list of dicts with `text`, and any of `kind`, `tier` and `quote`. "
                f"At {list(first['loc'])}: {first['msg']}."
            ) from None

    return write


def rule_of(name: str, folder: Path) -> Criterion:
    text = inspect.getdoc(load_plugin(name, folder, takes=("response",)))
    if not text:
        raise InputError(f"`{name}` has no docstring. Write one sentence there: it is the criterion's text.")
    return Criterion(
        text=" ".join(text.partition("\n\n")[0].split()),
        kind="hard_rule",
        tier="essential",
        weight=TIER_WEIGHTS["essential"],
        check=plug_in(name, folder),
    )


def filter_of(name: str, folder: Path) -> OwnFilter:
    function = load_plugin(name, folder, takes=("criterion", "verdicts"))

    def test(criterion: DraftCriterion, verdicts: Sequence[tuple[str, str]]) -> Fault | None:
        with blaming(name):
            reason = function(Criterion(**criterion.model_dump()), dict(verdicts))
        if reason is not None and not isinstance(reason, str):
            raise InputError(
                f"`{name}` must return None to keep a criterion, or the reason to drop it as text."
            )
        return Fault("filtered", f"{name}: {reason}") if reason else None

    return test
