"""Criteria that say what another says: alike in meaning, and given the same verdicts."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from rubricmill.embeddings import Embedder
from rubricmill.rubrics.filters import Fault
from rubricmill.rubrics.records import DraftCriterion
from rubricmill.rubrics.table import VerdictTable
from rubricmill.rubrics.weights import TIER_WEIGHTS
from rubricmill.rubrics.wording import words_of
from rubricmill.runner.context import Context

# The likeness from which two criteria are (alike, nearly the same).
_BY_EMBEDDING = (0.85, 0.93)
_BY_WORDS = (0.6, 0.8)
# How far their verdicts may then differ on average: a judge errs, and more is forgiven the closer the words.
_VERDICT_GAP = (0.26, 0.5)
_FILLER = frozenset(words_of("the a an of to in and or that is are it its for with as on by response answer"))


def embedder_of(context: Context) -> Embedder | None:
    """None where the recipe wants no embedding model loaded; shared words then stand in for meaning."""
    return Embedder.of(context) if context.recipe.decontaminate.semantic else None


@dataclass(frozen=True)
class Twins:
    """Two criteria that read alike. If their verdicts agree too, the lesser goes."""

    lesser: DraftCriterion
    greater: DraftCriterion
    likeness: float
    forgiven_gap: float

    def gaps(self, table: VerdictTable) -> dict[str, float]:
        left, right = table.row(self.lesser), table.row(self.greater)
        return {key: abs(credit - right[key]) for key, credit in left.items() if key in right}

    def agree(self, table: VerdictTable) -> bool:
        return fmean(self.gaps(table).values() or [1.0]) <= self.forgiven_gap


async def find_twins(criteria: Sequence[DraftCriterion], embedder: Embedder | None) -> list[Twins]:
    ordered = sorted(criteria, key=lambda c: (not c.fixed, c.kind != "hard_rule", -TIER_WEIGHTS[c.tier]))
    texts = [criterion.text for criterion in ordered]
    if embedder is None:
        words = [set(words_of(text)) - _FILLER for text in texts]
        likeness = [[len(left & right) / (len(left | right) or 1) for right in words] for left in words]
    else:
        vectors = await asyncio.to_thread(embedder.encode, texts)
        likeness = (vectors @ vectors.T).tolist()
    alike, nearly_the_same = _BY_WORDS if embedder is None else _BY_EMBEDDING
    return [
        Twins(lesser, greater, value, _VERDICT_GAP[value >= nearly_the_same])
        for index, lesser in enumerate(ordered)
        for greater, value in zip(ordered[:index], likeness[index], strict=False)
        if value >= alike and not lesser.fixed and not _differ_in_kind(lesser, greater)
    ]


def repeats(twins: Sequence[Twins], table: VerdictTable, gone: Collection[str]) -> dict[str, Fault]:
    """The criteria that repeat one that stays, by text."""
    found: dict[str, Fault] = {}
    for pair in twins:
        texts = pair.lesser.text, pair.greater.text
        if not any(text in gone or text in found for text in texts) and pair.agree(table):
            detail = f"it repeats, with likeness {pair.likeness:.2f}: {pair.greater.text}"
            found[pair.lesser.text] = Fault("duplicate", detail)
    return found


def _differ_in_kind(first: DraftCriterion, second: DraftCriterion) -> bool:
    """Differences that embeddings hardly see: polarity, another figure, another demand of the prompt."""
    figures = [set(re.findall(r"\d+", criterion.text)) for criterion in (first, second)]
    return (
        (first.kind == "pitfall") != (second.kind == "pitfall")
        or (all(figures) and figures[0] != figures[1])
        or (first.quote is not None and first.quote != second.quote)
    )
