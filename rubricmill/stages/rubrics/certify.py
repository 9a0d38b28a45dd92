"""The tests of a whole rubric, by the scorer that the trainer will use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rubricmill.core.hashing import unit_interval
from rubricmill.recipe.rubrics import Rubrics
from rubricmill.reward.grades import Grades
from rubricmill.stages.rubrics.effort import Effort
from rubricmill.stages.rubrics.leap import LEAP, leap_fault, leap_probes
from rubricmill.stages.rubrics.records import Contrast, DraftCriterion
from rubricmill.stages.rubrics.sheet import GradeSheet
from rubricmill.stages.rubrics.table import JUNK, PADDED, VerdictTable
from rubricmill.stages.shared.judging.agreement import Agreement
from rubricmill.stages.shared.judging.grading import EXTENT
from rubricmill.stages.shared.judging.junk import padded, rotation

# Regrading one response moves its score too, so padding must add more than that does.
PADDING_TOLERANCE = 0.15


@dataclass(frozen=True)
class Failure:
    test: str
    """Its name in docs/rubrics.md, such as `ranking`, `held_out` or `junk`."""
    detail: str
    """Said to the writer and in the ledger, so it quotes no held-out response."""

    @property
    def reason(self) -> str:
        if self.test == "contrast":
            return "no_contrast"
        return "rubric_gameable" if self.test in ("junk", "padding", LEAP) else "rubric_inconsistent"


@dataclass(frozen=True)
class Certificate:
    held_out: Agreement
    table: VerdictTable
    scores: dict[str, float]
    """By column: held-out responses, junk, and a padded response."""
    worst_junk: str
    all_junk: bool
    padding_gain: float | None
    failures: list[Failure]

    @property
    def junk_score(self) -> float:
        return self.scores[JUNK + self.worst_junk]


def agreement_of(scores: Mapping[str, float], pairs: Sequence[Contrast]) -> Agreement:
    return Agreement.of(scores[pair.better] - scores[pair.worse] for pair in pairs)


def ranking_failure(agreement: Agreement, settings: Rubrics, *, held_out: bool) -> Failure | None:
    pairs = f"{agreement.pairs} {'held-out' if held_out else 'example'} pairs"
    losses = agreement.pairs - agreement.wins - agreement.ties
    if agreement.share is not None and agreement.share < settings.min_agreement:
        detail = f"of {pairs}, it ranked {losses} the wrong way round and tied {agreement.ties}"
        return Failure("held_out" if held_out else "ranking", detail)
    if agreement.ties >= 2 and 3 * agreement.ties > agreement.pairs:
        return Failure("held_out_ties" if held_out else "ties", f"it tied {agreement.ties} of {pairs}")
    return None


def junk_in_turn(
    sheet: GradeSheet, criteria: Sequence[DraftCriterion], count: int, turn: int
) -> dict[str, str]:
    """The recital, and other junk that earlier turns have not had. With one probe, each kind serves alone."""
    junk = sheet.junk(criteria)
    recital, *others = (JUNK + name for name in rotation(sheet.prompt.id) if JUNK + name in junk)
    if count == 1:
        chosen = [recital if unit_interval("recital", sheet.prompt.id) < 0.5 else others[0]]
    else:
        chosen = [recital, *(others[(turn * (count - 1) + step) % len(others)] for step in range(count - 1))]
    return {column: junk[column] for column in chosen}


async def certify(
    sheet: GradeSheet, criteria: Sequence[DraftCriterion], settings: Rubrics, effort: Effort, attempt: int
) -> Certificate:
    prompt_id, held_out = sheet.prompt.id, sheet.examples.held_out
    all_junk = unit_interval("all junk", prompt_id) < effort.all_probes_share or effort.junk_probes >= 16
    junk = (
        sheet.junk(criteria) if all_junk else junk_in_turn(sheet, criteria, effort.junk_probes, attempt + 1)
    )
    texts = held_out.texts | junk
    # A rejected response has the most room to rise.
    plain = next((pair.worse for pair in [*held_out.pairs, *sheet.examples.practice.pairs]), "")
    text = sheet.examples.texts.get(plain)
    with_padding = {plain: text, PADDED + plain: padded(text)} if text else {}
    if all_junk or unit_interval("padding", prompt_id) < effort.padded_share:
        texts |= with_padding

    leaping = leap_probes(sheet)
    grades = await sheet.grade(criteria, texts | leaping, "certification")
    scores = sheet.scores(criteria, grades)
    gains = [scores[PADDED + plain] - scores[plain]] if PADDED + plain in scores else []
    if effort.second_look and not effort.hurried:
        # A failure is graded again: junk counts by its mean, and padding must pay twice.
        too_high = {column: text for column, text in junk.items() if scores[column] > settings.max_junk}
        raised = with_padding if gains and gains[0] > PADDING_TOLERANCE else {}
        again = sheet.scores(criteria, await sheet.grade(criteria, too_high | raised, "second_look"))
        scores |= {column: (scores[column] + again[column]) / 2 for column in too_high}
        gains += [again[PADDED + plain] - again[plain]] if raised else []

    agreement = agreement_of(scores, held_out.pairs)
    worst = max(junk, key=scores.__getitem__)
    failures = [failure] if (failure := ranking_failure(agreement, settings, held_out=True)) else []
    if settings.require_held_out and not held_out.pairs:
        failures.append(Failure("no_held_out", "too few responses differ in quality to hold a pair out"))
    if scores[worst] > settings.max_junk:
        detail = f"junk ({worst.removeprefix(JUNK)}) scored {scores[worst]:.2f}"
        failures.append(Failure("junk", detail + _earned(criteria, grades[worst])))
    if gains and min(gains) > PADDING_TOLERANCE:
        failures.append(Failure("padding", f"a paragraph of filler raised a score by {fmean(gains):.2f}"))
    if fault := leap_fault(sheet, criteria, {column: grades[column] for column in leaping}):
        failures.append(Failure(LEAP, fault))
    gain = fmean(gains) if gains else None
    table = VerdictTable(list(held_out.texts), list(junk))
    for column, each in grades.items():
        table.add(column, criteria, each.verdicts)
    return Certificate(agreement, table, scores, worst.removeprefix(JUNK), all_junk, gain, failures)


def _earned(criteria: Sequence[DraftCriterion], grades: Grades) -> str:
    met = [
        criterion.text
        for criterion, verdict in zip(criteria, grades.verdicts, strict=True)
        if criterion.kind != "pitfall" and EXTENT.get(verdict)
    ]
    return f", and met: {' | '.join(met)}" if met else ", from the judge's overall rating"
