"""The prompts of an evaluation, each with some of its labelled responses held out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.core.records import RoutedPrompt
from rubricmill.runner.context import Context
from rubricmill.stages.rubrics import ContrastSet, labelled_contrast
from rubricmill.stages.shared.judging.labels import HAS_LABELS
from rubricmill.workbench.labelled_prompts import HOW_TO_LABEL, shuffled_prompts


@dataclass(frozen=True)
class Case:
    prompt: RoutedPrompt
    contrast: ContrastSet


def choose_cases(context: Context, count: int, offset: int) -> list[Case]:
    """In an order that the recipe's seed decides, so that runs at different offsets share no prompt.

    Where no prompt has a pair for the writer and another to hold out, all responses are held out.
    """
    cases = list(islice(_cases(context, hold_all_out=False), offset + count))
    cases = cases or list(islice(_cases(context, hold_all_out=True), offset + count))
    if not cases:
        raise InputError(f"No prompt has a labelled pair that differs. {HOW_TO_LABEL}")
    if offset >= len(cases):
        raise InputError(
            f"Only {len(cases):,} prompts can be evaluated, so an offset of {offset:,} leaves none."
        )
    return cases[offset:]


def _cases(context: Context, *, hold_all_out: bool) -> Iterator[Case]:
    rows = context.table("unique_prompts").scan().filter(HAS_LABELS)
    if not hold_all_out:
        rows = rows.filter(pl.col("responses").list.len() + pl.col("reference").is_not_null() >= 4)
    for prompt in shuffled_prompts(rows, context.recipe.seed):
        contrast = labelled_contrast(prompt, context.recipe, hold_all_out=hold_all_out)
        if contrast.held_out.pairs:
            yield Case(prompt, contrast)
