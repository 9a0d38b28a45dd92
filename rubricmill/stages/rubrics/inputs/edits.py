"""The stored format of people's edits: a spreadsheet with a row for each criterion."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar, get_args

import orjson

from rubricmill.core.errors import Drop, InputError
from rubricmill.core.hashing import digest
from rubricmill.core.plugins import is_plugin
from rubricmill.core.records import Check, Criterion, Record, RoutedPrompt, Tier
from rubricmill.core.values import text_of
from rubricmill.recipe.reward import Reward
from rubricmill.reward.spec import TASK_CRITERION
from rubricmill.stages.rubrics.records import TIER_WEIGHTS, DraftCriterion
from rubricmill.stages.rubrics.replies import Kind
from rubricmill.stages.rubrics.wording import worded_as_avoidance
from rubricmill.stages.shared.sources import read_file
from rubricmill.verifiers import checks
from rubricmill.verifiers.kinds import task_verifier

EDITS_VERSION = 1
COLUMNS = (
    *("id", "prompt", "decision", "criterion", "kind", "tier", "weight", "note"),
    *("failed", "dropped", "why_dropped", "exported", "details"),
)
# These decide nothing. A dropped criterion has its own column, so that no slip can put it back in a rubric.
_OPTIONAL = ("prompt", "note", "failed", "dropped", "why_dropped")
Decision = Literal["approved", "edited", "rejected"]
Cells = dict[str, str]
T = TypeVar("T", bound=str)

_DECISIONS = {"approve": "approve", "approved": "approve", "reject": "reject", "rejected": "reject"}
# One cell, led by a letter, so that no spreadsheet takes it for a number.
_EXPORTED = re.compile(r"v(\d+)-([0-9a-f]+)", re.I)
# CSV has no types, so a formula, or an id that reads as a number, is led by an apostrophe.
NEEDS_GUARD = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[0-9e]{20}$)")


class _Details(Record):
    """What a person does not edit, and what is needed to tell which cells they did."""

    text: str = ""
    tier: Tier | None = None
    weight: float | None = None
    check: Check | None = None
    tags: list[str] = []


@dataclass(frozen=True)
class Edit:
    """A person's word on one rubric. It holds the whole rubric, so no later build can take it away."""

    id: str
    decision: Decision
    exported: str | None
    """The `rubric_hash` of the rubric as it was exported."""
    criteria: list[Criterion]
    note: str
    rows: list[Cells]

    def draft(self, own_checks: Sequence[Criterion]) -> list[DraftCriterion]:
        current = {each.check.name: each.check for each in own_checks if each.check}
        criteria = []
        for each in self.criteria:
            check = each.check and current.get(each.check.name, each.check)
            if check and is_plugin(check.name) and check.name not in current:
                raise InputError(
                    f"rubrics.edits: `{each.text}` of {self.id} is decided by {check.name}, which is not in "
                    "`rubrics.checks`. Name it there, or delete that row."
                )
            fields = each.model_dump() | {"check": check, "tags": [*each.tags, f"person:{self.decision}"]}
            criteria.append(DraftCriterion(**fields, id=self.id, origin="person"))
        return criteria


def task_beside(criteria: Sequence[Criterion], prompt: RoutedPrompt, settings: Reward) -> Criterion | None:
    """What a given or edited rubric of checks alone also needs, since junk can meet those."""
    if not all(each.check for each in criteria) or task_verifier(prompt.verifiers) or settings.checks_alone:
        return None
    return TASK_CRITERION.model_copy(update={"weight": sum(each.weight for each in criteria)})


def decision_on(draft: Sequence[DraftCriterion]) -> str | None:
    """As it stood when the draft was made. The file may have been edited since."""
    return draft[0].tags[-1].removeprefix("person:") if draft[0].origin == "person" else None


def rubric_hash(criteria: Sequence[Criterion]) -> str:
    """Blind to the order of rows, and to what a spreadsheet does to spaces and decimals."""
    return digest(sorted([_plain(c.text), c.kind, c.tier, f"{c.weight:.3f}"] for c in criteria))[:12]


def text_mark(text: str) -> str:
    return digest(_plain(text))[:8]


def exported_mark(row: Cells) -> str:
    """The `text_mark` of the row's criterion as it was exported, before any rewording."""
    return _details(row).text


def rows_of(
    prompt_id: str,
    prompt: str,
    criteria: Sequence[Criterion],
    dropped: Sequence[tuple[Criterion, str]] = (),
) -> list[Cells]:
    """A rubric as it is exported, in one row at least. `dropped` has each criterion with the reason."""
    rows = [
        *(_cells(each) | {"criterion": each.text} for each in criteria),
        *(_cells(each) | {"dropped": each.text, "why_dropped": why} for each, why in dropped),
    ]
    shared = dict.fromkeys(COLUMNS, "") | {
        "id": prompt_id,
        "exported": f"v{EDITS_VERSION}-{rubric_hash(criteria)}",
    }
    first, *others = (shared | row for row in rows or [{}])
    return [first | {"prompt": prompt}, *others]


def _cells(criterion: Criterion) -> Cells:
    details = _Details(**criterion.model_dump(exclude={"text"}), text=text_mark(criterion.text))
    return {
        "kind": criterion.kind,
        "tier": criterion.tier,
        "weight": f"{criterion.weight:.3f}".rstrip("0").rstrip("."),
        "details": details.model_dump_json(exclude_defaults=True),
    }


def read_edits(path: Path) -> dict[str, Edit]:
    return edits_among(by_id(read_rows(path)), path)


def edits_among(rubrics: Mapping[str, list[Cells]], path: Path) -> dict[str, Edit]:
    """By id. Rubrics that nobody touched are left out."""
    edits = {}
    if not rubrics:
        raise InputError(f"{path} holds no rubric. `rubricmill sheet` writes a file to edit.")
    for prompt_id, rows in rubrics.items():
        try:
            edit = edit_of(prompt_id, rows)
        except ValueError as error:
            raise InputError(f"{path}, id {prompt_id}: {error}") from None
        if edit:
            edits[prompt_id] = edit
    return edits


def read_rows(path: Path) -> list[Cells]:
    """Every row, with any columns that the user has added."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. `rubricmill sheet` writes one.")
    rows = []
    for record in read_file(path):
        named = {name.strip().casefold(): value for name, value in record.items()}
        try:
            cells = {name: _unguarded(text_of(named.get(name)).strip(), path) for name in COLUMNS}
        except Drop as broken:
            raise InputError(
                f"{path}: {broken.detail}. Start text that looks like a formula with '."
            ) from None
        if missing := [name for name in COLUMNS if name not in named and name not in _OPTIONAL]:
            raise InputError(
                f"{path} has no column `{missing[0]}`. Keep those that `rubricmill sheet` wrote."
            )
        if not cells["id"] and (given := cells["criterion"] or cells["decision"]):
            raise InputError(f"{path}: the row with `{given}` has no `id`. Copy it from its rubric's rows.")
        own = {name: value for name, value in record.items() if name.strip().casefold() not in COLUMNS}
        rows.append(cells | {name: text for name, text in own.items() if isinstance(text, str)})
    return rows


def id_in(cell: str) -> str:
    return cell.strip().lstrip("'").lower()


def note_in(rows: Iterable[Cells]) -> str:
    return " ".join(dict.fromkeys(row["note"] for row in rows if row["note"]))


def by_id(rows: Iterable[Cells]) -> dict[str, list[Cells]]:
    grouped: dict[str, list[Cells]] = defaultdict(list)
    for row in rows:
        if row["id"]:
            grouped[id_in(row["id"])].append(row)
    return dict(grouped)


def _unguarded(cell: str, path: Path) -> str:
    guarded = path.suffix.lower() != ".xlsx" and cell.startswith("'") and NEEDS_GUARD.match(cell)
    return cell[1:] if guarded else cell


def edit_of(prompt_id: str, rows: list[Cells]) -> Edit | None:
    """None for a rubric that nobody touched. Raises ValueError for rows that could be misread."""
    exported = _exported({row["exported"].lower() for row in rows} - {""})
    words = {_one_of(row, "decision", tuple(_DECISIONS), "") for row in rows} - {""}
    decisions = {_DECISIONS[word] for word in words}
    if len(decisions) > 1:
        raise ValueError("it is both approved and rejected. A decision is on the whole rubric.")
    note = note_in(rows)
    if "reject" in decisions:
        return Edit(prompt_id, "rejected", exported, [], note, rows)
    criteria = [criterion_in(row) for row in rows if row["criterion"]]
    changed = rubric_hash(criteria) != exported
    if not changed and not decisions:
        return None
    texts = [criterion.text for criterion in criteria]
    if not texts:
        raise ValueError("it has no criterion left. To take the prompt out, write `reject` under `decision`.")
    if twice := [text for text in texts if texts.count(text) > 1]:
        raise ValueError(f"`{twice[0]}` stands twice. Delete one of the rows.")
    return Edit(prompt_id, "edited" if changed else "approved", exported, criteria, note, rows)


def _exported(cells: set[str]) -> str | None:
    if len(cells) > 1:
        raise ValueError("its rows come from different exports, or from different rubrics. Keep one's.")
    if not cells:
        return None
    found = _EXPORTED.fullmatch(cells.pop())
    if not found:
        raise ValueError("its `exported` cell was changed. Copy it back from a fresh export.")
    if int(found[1]) != EDITS_VERSION:
        raise ValueError(f"it has version {found[1]}, and this release reads version {EDITS_VERSION}.")
    return found[2]


def _details(row: Cells) -> _Details:
    try:
        return _Details.model_validate(orjson.loads(row["details"] or "{}"))
    except ValueError:
        raise ValueError("a `details` cell was changed. Empty it, or copy it back.") from None


def criterion_in(row: Cells) -> Criterion:
    details, text = _details(row), _plain(row["criterion"])
    kind: Kind = _one_of(row, "kind", get_args(Kind), "principle")
    tier: Tier = _one_of(row, "tier", get_args(Tier), "important")
    weight = _weight(row["weight"]) if row["weight"] else None
    if weight is None or (details.tier not in (None, tier) and weight == round(details.weight or 0, 3)):
        weight = TIER_WEIGHTS[tier]
    reworded = text_mark(text) != details.text
    if reworded and kind == "pitfall" and worded_as_avoidance(text):
        raise ValueError(
            f"`{text}` is a pitfall, which is met when the bad thing happens. Word it as the fault."
        )
    # Code that decided "under 50 words" must not go on to decide "under 80".
    check = None if reworded else details.check
    if check and not is_plugin(check.name):
        checks.validate(check)
    tags = [tag for tag in details.tags if not tag.startswith("person:")]
    return Criterion(text=text, kind=kind, tier=tier, weight=weight, check=check, tags=tags)


def _one_of(row: Cells, column: str, allowed: tuple[T, ...], blank: T) -> T:
    written = "_".join(row[column].casefold().replace("-", " ").split())
    found = next((word for word in allowed if word == written), None)
    if written and found is None:
        raise ValueError(f"`{row[column]}` is no {column}. Write one of: {', '.join(allowed)}.")
    return found or blank


def _weight(cell: str) -> float:
    try:
        weight = float(cell.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise ValueError(f"`{cell}` is no weight. Write a number above 0; a pitfall subtracts its weight.")
    return weight


def _plain(text: str) -> str:
    return " ".join("".join(c if c >= " " else " " for c in unicodedata.normalize("NFC", text)).split())
