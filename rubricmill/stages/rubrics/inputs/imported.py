"""Rubrics that came with their prompts: the wording and points are kept, and the polarity made explicit."""

import re
from collections.abc import Sequence

from rubricmill.core.errors import Drop
from rubricmill.core.records import Check, GivenCriterion, Prompt, Tier
from rubricmill.recipe.rubrics import SourceRubrics
from rubricmill.stages.rubrics.records import TIER_WEIGHTS, DraftCriterion
from rubricmill.stages.rubrics.replies import Kind
from rubricmill.stages.rubrics.wording import worded_as_avoidance
from rubricmill.verifiers import checks

# "Does not mention X" at -1 is the fault in some datasets, and the way to avoid it in others.
_NEGATED = re.compile(
    r"\W*(?:(?:the )?(?:response|answer|reply|model|assistant|it) )?"
    r"(?:(?:does|do|did|is|must|should|will|shall)(?: not|n['’]t)|never|no|not|without)\b",
    re.I,
)
_OWN_TAG = re.compile(r"(?:kind|tier|check|person):|(?:hard_rule|principle|pitfall)$")


def imported_criteria(
    prompt: Prompt, settings: SourceRubrics, attached: Sequence[DraftCriterion] = ()
) -> list[DraftCriterion]:
    criteria: list[DraftCriterion] = []
    scale = max(abs(given.points or 0) for given in prompt.rubric)
    for given in prompt.rubric:
        tags = {tag.casefold().removeprefix("kind:").removeprefix("tier:") for tag in given.tags}
        kind, flaw = _polarity(given, tags, settings)
        tier = next((tier for tier in TIER_WEIGHTS if tier in tags), None) or _tier_of(given.points, scale)
        weight = abs(given.points or 0) or TIER_WEIGHTS[tier] * (scale or 1)
        if given.points == 0:
            flaw = "no_points"
        elif any(given.text == earlier.text and not earlier.flaw for earlier in criteria):
            flaw = flaw or "duplicate"
        criteria.append(
            DraftCriterion(
                id=prompt.id,
                text=given.text,
                kind=kind,
                tier=tier,
                weight=weight,
                tags=[tag for tag in given.tags if not _OWN_TAG.match(tag) and tag not in TIER_WEIGHTS],
                check=given.check and _usable(given.check),
                origin="imported",
                flaw=flaw,
            )
        )
    # The source's points have a scale of their own.
    most, texts = max(c.weight for c in criteria), {c.text for c in criteria}
    return criteria + [
        c.model_copy(update={"weight": c.weight * most}) for c in attached if c.text not in texts
    ]


def _usable(check: Check) -> Check:
    """To hand its criterion to the judge instead would change the row's reward silently."""
    try:
        checks.validate(check)
    except ValueError as error:
        raise Drop("unknown_check", str(error)) from None
    return check


def _polarity(given: GivenCriterion, tags: set[str], settings: SourceRubrics) -> tuple[Kind, str | None]:
    points = given.points or 0
    if points >= 0 and "pitfall" not in tags:
        return "hard_rule" if "hard_rule" in tags else "principle", None
    # Only rubricmill's own shards have the last of these tags, and their pitfalls are always faults.
    if settings.pitfall_wording == "fault" or "kind:pitfall" in given.tags:
        return "pitfall", None
    negated = worded_as_avoidance(given.text) or _NEGATED.match(given.text) is not None
    if points > 0 and negated:
        return "principle", None
    # "Does not mention X" is the fault in some datasets and its absence in others: a guess could reward it.
    return "pitfall", "polarity_in_doubt" if negated or points > 0 else None


def _tier_of(points: float | None, scale: float) -> Tier:
    if not points:
        return "important"
    return min(TIER_WEIGHTS, key=lambda tier: abs(TIER_WEIGHTS[tier] - abs(points) / scale))
