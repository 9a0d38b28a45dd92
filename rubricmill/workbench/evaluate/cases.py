"""The prompts of an evaluation, each with some of its labelled responses held out."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import digest
from rubricmill.core.records import RoutedPrompt, UniquePrompt
from rubricmill.core.schema import records_of
from rubricmill.core.thinking import visible_text
from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.contrast import labelled_pairs, pool_of
from rubricmill.stages.rubrics.effort import effort_of
from rubricmill.stages.rubrics.examples import Examples, divide
from rubricmill.stages.shared.judging.labels import HAS_LABELS, given_responses, labels_of


@dataclass(frozen=True)
class Case:
    prompt: RoutedPrompt
    examples: Examples


def choose_cases(context: Context, count: int, offset: int) -> list[Case]:
    """In an order that the recipe's seed decides, so that runs at different offsets share no prompt.

    Where no prompt has a pair for the writer and another to hold out, all responses are held out.
    """
    cases = _first(_cases(context, with_contrast=True), offset + count)
    cases = cases or _first(_cases(context, with_contrast=False), offset + count)
    if not cases:
        raise InputError(
            "No prompt has a labelled pair that differs. Give a source with `chosen` and `rejected`, "
            "or with `responses` and a `label` or `ratings`."
        )
    if offset >= len(cases):
        raise InputError(
            f"Only {len(cases):,} prompts can be evaluated, so an offset of {offset:,} leaves none."
        )
    return cases[offset:]


def _first(cases: Iterator[Case], count: int) -> list[Case]:
    return [case for _, case in zip(range(count), cases, strict=False)]


def _cases(context: Context, *, with_contrast: bool) -> Iterator[Case]:
    rows = context.table("unique_prompts").scan().filter(HAS_LABELS)
    if with_contrast:
        rows = rows.filter(pl.col("responses").list.len() + pl.col("reference").is_not_null() >= 4)
    ids = sorted(rows.select("id").collect()["id"], key=lambda id: digest([context.recipe.seed, id]))
    for start in range(0, len(ids), 1000):
        some = ids[start : start + 1000]
        found = {p.id: p for p in records_of(UniquePrompt, rows.filter(pl.col("id").is_in(some)).collect())}
        for prompt_id in some:
            if case := _case(context, found[prompt_id], with_contrast):
                yield case


def _case(context: Context, prompt: UniquePrompt, with_contrast: bool) -> Case | None:
    labels = labels_of(prompt)
    in_pairs = {key for pair in labels.pairs for key in pair}
    responses = [response for response in given_responses(prompt) if response.key in in_pairs]
    if len({tuple(visible_text(response.text, False).split()) for response in responses} - {()}) < 2:
        return None
    pool = pool_of(responses, labels, context.recipe.rubrics.responses, thinking=False)
    pairs = labelled_pairs(prompt.id, pool, labels)
    if pairs and with_contrast:
        examples = divide(pool, pairs, effort_of(context).filter_responses)
    else:
        examples = Examples([response.model_copy(update={"use": "held_out"}) for response in pool], pairs)
    # It is the judge that is measured, so nothing is left for code to decide.
    fields = prompt.model_dump(exclude={"answer", "verifiers"})
    routed = RoutedPrompt(**fields, kind="open_ended", rendered=prompt.messages)
    return Case(routed, examples) if examples.held_out.pairs else None
