"""Criteria that say what another says: alike in meaning, and given much the same verdicts."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from pydantic import BaseModel, Field, create_model

from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.filters import Fault
from rubricmill.stages.rubrics.records import DraftCriterion
from rubricmill.stages.rubrics.table import VerdictTable
from rubricmill.stages.rubrics.weights import TIER_WEIGHTS
from rubricmill.stages.rubrics.wording import words_of
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.judging.grading import Grader

TEMPLATE = "same_matter"
# Embeddings put "the advantages of X" closer to "the disadvantages of X" than to most rewordings of it,
# so short of near identity they only propose, and the judge decides.
_ALIKE_EMBEDDINGS, _SAME_EMBEDDINGS = 0.6, 0.94
_ALIKE_WORDS, _SAME_WORDS = 0.3, 0.75
_MOST_REVIEWED = 8
# A judge errs, so twins may differ by this much on the average response.
_VERDICT_GAP = 0.5
_FILLER = frozenset(words_of("the a an of to in and or that is are it its for with as on by response answer"))


@dataclass(frozen=True)
class Twins:
    """Two criteria that read alike and get like verdicts. Once that is `sure`, the lesser goes."""

    lesser: DraftCriterion
    greater: DraftCriterion
    likeness: float
    sure: bool


def embedder_of(context: Context) -> Embedder | None:
    """None where the recipe wants no embedding model loaded; shared words then stand in for meaning."""
    return Embedder.of(context) if context.recipe.decontaminate.semantic else None


async def find_twins(
    criteria: Sequence[DraftCriterion], table: VerdictTable, embedder: Embedder | None
) -> list[Twins]:
    ordered = sorted(criteria, key=lambda c: (not c.fixed, c.kind != "hard_rule", -TIER_WEIGHTS[c.tier]))
    texts = [criterion.text for criterion in ordered]
    words = [set(words_of(text)) - _FILLER for text in texts]
    vectors = await asyncio.to_thread(embedder.encode, texts) if embedder else None
    twins = []
    for later, lesser in enumerate(ordered):
        for earlier, greater in enumerate(ordered[:later]):
            left, right = words[later], words[earlier]
            shared = len(left & right) / (len(left | right) or 1)
            close = 0.0 if vectors is None else float(vectors[later] @ vectors[earlier])
            alike = shared >= _ALIKE_WORDS if vectors is None else close >= _ALIKE_EMBEDDINGS
            sure = close >= _SAME_EMBEDDINGS or (shared >= _SAME_WORDS and (left <= right or right <= left))
            if (alike or sure) and _may_repeat(lesser, greater, table):
                twins.append(Twins(lesser, greater, max(shared, close), sure))
    return twins


def _may_repeat(lesser: DraftCriterion, greater: DraftCriterion, table: VerdictTable) -> bool:
    """Not if they differ in polarity, in a figure, in the demand that they quote, or in their verdicts."""
    figures = [set(re.findall(r"\d+", criterion.text)) for criterion in (lesser, greater)]
    left, right = table.row(lesser), table.row(greater)
    gaps = [abs(credit - right[key]) for key, credit in left.items() if key in right]
    return not (
        lesser.fixed
        or (lesser.kind == "pitfall") != (greater.kind == "pitfall")
        or (all(figures) and figures[0] != figures[1])
        or (lesser.quote is not None and lesser.quote != greater.quote)
        or fmean(gaps or [1.0]) > _VERDICT_GAP
    )


@cache
def _reply_shape(count: int) -> type[BaseModel]:
    return create_model("Sameness", same=(list[bool], Field(min_length=count, max_length=count)))


async def reviewed(twins: Sequence[Twins], grader: Grader) -> list[Twins]:
    """The twins, with the judge's word on the likeliest of those in doubt."""
    doubted = sorted((pair for pair in twins if not pair.sure), key=lambda pair: -pair.likeness)[
        :_MOST_REVIEWED
    ]
    if not doubted:
        return list(twins)
    request = grader.templates.render(
        TEMPLATE, pairs=[(pair.greater.text, pair.lesser.text) for pair in doubted]
    )
    reply = await grader.models.ask_json("judge", request, _reply_shape(len(doubted)), temperature=0)
    confirmed = [pair for pair, same in zip(doubted, reply.model_dump()["same"], strict=True) if same]
    return [replace(pair, sure=True) if pair in confirmed else pair for pair in twins]


def repeats(twins: Sequence[Twins], gone: Collection[str]) -> dict[str, Fault]:
    """The criteria that repeat one that stays, by text."""
    found: dict[str, Fault] = {}
    for pair in twins:
        texts = pair.lesser.text, pair.greater.text
        if pair.sure and not any(text in gone or text in found for text in texts):
            found[pair.lesser.text] = Fault("duplicate", f"it repeats: {pair.greater.text}")
    return found
