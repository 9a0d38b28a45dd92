"""The labelled pairs that rules are drawn from and measured on."""

from dataclasses import dataclass

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import digest
from rubricmill.core.records import RoutedPrompt, UniquePrompt
from rubricmill.core.schema import records_of
from rubricmill.runner.context import Context
from rubricmill.stages.shared.judging.labels import HAS_LABELS, labels_of

FEWEST = 4


@dataclass(frozen=True)
class Pair:
    prompt: RoutedPrompt
    better: str
    worse: str


def choose_pairs(context: Context, count: int) -> list[Pair]:
    """One for a family of prompts, so that the pairs are independent and no twin of one is held out."""
    rows = context.table("clean_prompts").scan().filter(HAS_LABELS)
    families = rows.group_by("family").agg(pl.col("id").min()).collect()
    ids = sorted(families["id"], key=lambda id: digest([context.recipe.seed, id]))
    pairs: list[Pair] = []
    for start in range(0, len(ids), count):
        some = ids[start : start + count]
        found = {p.id: p for p in records_of(UniquePrompt, rows.filter(pl.col("id").is_in(some)).collect())}
        pairs += filter(None, (_pair(found[prompt_id]) for prompt_id in some))
        if len(pairs) >= count:
            break
    if len(pairs) < FEWEST:
        raise InputError(
            f"Rules need {FEWEST} or more prompts with a labelled pair, and there are {len(pairs)}. Give a "
            "source with `chosen` and `rejected`, or with `responses` and a `label` or `ratings`."
        )
    return pairs[:count]


def _pair(prompt: UniquePrompt) -> Pair | None:
    labels = labels_of(prompt)
    if not labels.pairs:
        return None
    fields = prompt.model_dump(exclude={"answer", "verifiers"})
    better, worse = (labels.texts[key] for key in labels.pairs[0])
    return Pair(RoutedPrompt(**fields, kind="open_ended", rendered=prompt.messages), better, worse)
