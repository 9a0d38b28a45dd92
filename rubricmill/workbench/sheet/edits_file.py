"""The edits file as the review page uses it. Others may write to it too, so nothing is saved blind."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from rubricmill.core.errors import InputError, RunError
from rubricmill.core.files import replacing_named, stamp_of
from rubricmill.core.hashing import digest
from rubricmill.stages.rubrics.inputs.edits import COLUMNS, Cells, by_id, edit_of, id_in, read_rows
from rubricmill.workbench.sheet.spreadsheet import amend_workbook, require_writable_format, write_spreadsheet

FAULTY = "faulty"


class Conflict(RunError):
    """The rubric was changed in the file after the page had read it."""


@dataclass(frozen=True)
class Contents:
    stamp: str
    rows: list[Cells]
    decisions: dict[str, str]
    """By id, of the rubrics that someone has touched."""

    @cached_property
    def rubrics(self) -> dict[str, list[Cells]]:
        return by_id(self.rows)

    def revision(self, prompt_id: str) -> str:
        return revision_of(self.rubrics.get(prompt_id, []))


def revision_of(rows: list[Cells]) -> str:
    said = ([row[name] for name in COLUMNS if name != "id"] for row in rows)
    return digest(list(filter(any, said)))


def _decisions(rubrics: dict[str, list[Cells]]) -> Iterator[tuple[str, str]]:
    for prompt_id, rows in rubrics.items():
        try:
            if edit := edit_of(prompt_id, rows):
                yield prompt_id, edit.decision
        except ValueError:
            yield prompt_id, FAULTY


class EditsFile:
    def __init__(self, path: Path, lock: Path) -> None:
        self.path = path.resolve()
        self._lock = lock
        self._reading = threading.RLock()
        self._contents = Contents("", [], {})

    def contents(self) -> Contents:
        with self._reading:
            if (stamp := stamp_of([self.path])) != self._contents.stamp:
                rows = read_rows(self.path) if self.path.exists() else []
                self._contents = Contents(stamp, rows, dict(_decisions(by_id(rows))))
            return self._contents

    def save(self, prompt_id: str, rows: list[Cells], base: str) -> str:
        """Put `rows` in the place of the revision `base`, and return the new one."""
        with self._held():
            before = self.contents()
            own = _over(before.rubrics.get(prompt_id, []), rows)
            # A save is sent again if its answer was lost.
            if before.revision(prompt_id) == revision_of(own):
                return revision_of(own)
            if before.revision(prompt_id) != base:
                raise Conflict("This rubric was changed in another tab, or in the file itself.")
            after = _replaced(before.rows, prompt_id, own)
            self._write(after, prompt_id, own)
            others = {key: decision for key, decision in before.decisions.items() if key != prompt_id}
            decisions = others | dict(_decisions({prompt_id: own}))
            with self._reading:
                self._contents = Contents(stamp_of([self.path]), after, decisions)
            return revision_of(own)

    @contextmanager
    def _held(self) -> Iterator[None]:
        require_writable_format(self.path)
        for mark in (f"~${self.path.name}", f".~lock.{self.path.name}#"):
            if self.path.with_name(mark).exists():
                raise InputError(
                    f"{self.path.name} is open in a spreadsheet program, which would save over this edit. "
                    f"Close it there; if it is closed, delete {mark} beside it."
                )
        with FileLock(self._lock):
            yield

    def _write(self, rows: list[Cells], prompt_id: str, own: list[Cells]) -> None:
        if self.path.suffix.lower() == ".csv" or not self.path.exists():
            write_spreadsheet(self.path, rows, list(dict.fromkeys(name for row in rows for name in row)))
            return
        with replacing_named(self.path) as temporary:
            amend_workbook(self.path, temporary, prompt_id, own)
            # A workbook that is saved here keeps its formulas, and loses their values.
            try:
                read_rows(temporary)
            except InputError:
                raise InputError(
                    f"{self.path.name} has a formula among the rubrics, whose value a save would lose. "
                    "Paste its value in its place."
                ) from None


def _over(old: list[Cells], new: list[Cells]) -> list[Cells]:
    """Each criterion in the row that it had, so that it stays beside what the user wrote about it."""
    unplaced, blank, placed = list(new), dict.fromkeys(COLUMNS, "") | {"id": new[0]["id"]}, []
    for row in old:
        place = next((n for n, each in enumerate(unplaced) if each["details"] == row["details"]), None)
        placed.append(row | (blank if place is None else unplaced.pop(place)))
    return placed + unplaced


def _replaced(rows: list[Cells], prompt_id: str, own: list[Cells]) -> list[Cells]:
    places = [place for place, row in enumerate(rows) if id_in(row["id"]) == prompt_id]
    start = places[0] if places else len(rows)
    return [*rows[:start], *own, *(row for row in rows[start:] if id_in(row["id"]) != prompt_id)]
