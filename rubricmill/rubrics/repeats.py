"""Criteria that say what another says: alike in meaning, and given the same verdicts."""

import asyncio
import re
from collections.abc import Sequence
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


async def repeats(
    criteria: Sequence[DraftCriterion], table: VerdictTable, embedder: Embedder | None
) -> dict[str, Fault]:
    """The criteria that repeat a weightier or earlier one, by text."""
    ordered = sorted(criteria, key=lambda c: (not c.fixed, c.kind != "hard_rule", -TIER_WEIGHTS[c.tier]))
    texts = [criterion.text for criterion in ordered]
    if embedder is None:
        likeness, levels = [[_shared_words(a, b) for b in texts] for a in texts], _BY_WORDS
    else:
        vectors = await asyncio.to_thread(embedder.encode, texts)
        likeness, levels = (vectors @ vectors.T).tolist(), _BY_EMBEDDING

    found: dict[str, Fault] = {}
    for index, criterion in enumerate(ordered):
        for other, alike in zip(ordered[:index], likeness[index], strict=False):
            if criterion.fixed or other.text in found or _differ_in_kind(criterion, other):
                continue
            gap = _verdict_gap(criterion, other, table)
            if any(alike >= level and gap <= most for level, most in zip(levels, _VERDICT_GAP, strict=True)):
                found[criterion.text] = Fault(
                    "duplicate", f"it repeats, with likeness {alike:.2f}: {other.text}"
                )
                break
    return found


def _differ_in_kind(first: DraftCriterion, second: DraftCriterion) -> bool:
    """Differences that embeddings hardly see: polarity, another figure, another demand of the prompt."""
    figures = [set(re.findall(r"\d+", criterion.text)) for criterion in (first, second)]
    return (
        (first.kind == "pitfall") != (second.kind == "pitfall")
        or (all(figures) and figures[0] != figures[1])
        or (first.quote is not None and first.quote != second.quote)
    )


def _shared_words(first: str, second: str) -> float:
    left, right = (set(words_of(text)) - _FILLER for text in (first, second))
    return len(left & right) / (len(left | right) or 1)


def _verdict_gap(first: DraftCriterion, second: DraftCriterion, table: VerdictTable) -> float:
    left, right = table.row(first), table.row(second)
    return fmean([abs(credit - right[key]) for key, credit in left.items() if key in right] or [1.0])
