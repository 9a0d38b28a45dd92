"""What the review page asks for. It follows the recipe, the build and the edits as they change."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from polars.exceptions import PolarsError

from rubricmill.build.lock import is_building
from rubricmill.core.errors import InputError, RubricmillError
from rubricmill.core.files import stamp_of
from rubricmill.core.hashing import digest
from rubricmill.recipe.loading import load_recipe, recipe_file_at
from rubricmill.runner.context import Context
from rubricmill.runner.storage_errors import explained
from rubricmill.runner.tables import Table
from rubricmill.stages.rubrics.inputs.edits import COLUMNS, Cells, edit_of
from rubricmill.workbench.explain.story import PromptRows, Story
from rubricmill.workbench.glossary import REASONS, STAGE_TITLES
from rubricmill.workbench.review.catalogue import Catalogue, Search
from rubricmill.workbench.review.prompt_page import PromptPage
from rubricmill.workbench.sheet.edits_file import FAULTY, Contents, EditsFile
from rubricmill.workbench.sheet.naming import name_edits_file, usual_edits_file
from rubricmill.workbench.sheet.spreadsheet import storable

T = TypeVar("T")
PAGE = 60


class Desk:
    def __init__(self, recipe_file: Path, *, preview: bool = False) -> None:
        self._file = recipe_file_at(recipe_file)
        self._limit = 1 if preview else None
        self._recipe_stamp = stamp_of([self._file])
        self._context = Context(load_recipe(self._file), self._limit)
        self._recipe_fault: str | None = None
        self._naming_fault: str | None = None
        self._catalogued: tuple[str, Catalogue | None] = ("", None)
        self._cataloguing, self._changing = threading.Lock(), threading.RLock()
        self._edits_files: dict[Path, EditsFile] = {}
        self._tables = lru_cache(maxsize=1)(self._read_tables)
        self._pages = lru_cache(maxsize=64)(self._read_page)

    @property
    def context(self) -> Context:
        """That of the last recipe that could be read."""
        with self._changing:
            if (stamp := stamp_of([self._file])) != self._recipe_stamp:
                self._recipe_stamp, self._recipe_fault = stamp, None
                try:
                    self._context = Context(load_recipe(self._file), self._limit)
                except InputError as error:
                    self._recipe_fault = str(error)
            return self._context

    def summary(self) -> dict[str, Any]:
        context, catalogue, (saved, fault) = self.context, self._catalogue(), self._saved()
        faulty = [key for key, decision in saved.decisions.items() if decision == FAULTY]
        notices = [
            self._recipe_fault,
            fault,
            None if context.recipe.rubrics.edits else self._naming_fault,
            faulty
            and f"The next build will refuse the edits of {', '.join(faulty[:5])}. Open them to see why.",
            catalogue
            and self._catalogued[0] != self._tables_stamp()
            and "A build is running. The list follows when it ends.",
            not catalogue
            and "Nothing has been built yet. This page fills when a build has read the sources.",
        ]
        return {
            "name": context.recipe.name + " (preview)" * context.workspace.preview,
            "place": digest(str(self._file.resolve())),
            "edits_file": self._edits().path.name,
            "report": context.workspace.report.exists() and ("/preview/report" if self._limit else "/report"),
            "build": self._catalogued[0],
            "edits": saved.stamp,
            "notices": list(filter(None, notices)),
            "facets": catalogue.facets if catalogue else {},
            "progress": catalogue.progress(saved.decisions) if catalogue else None,
            "reasons": REASONS,
            "stages": STAGE_TITLES,
        }

    def records(self, search: Search, start: int) -> dict[str, Any]:
        if (catalogue := self._catalogue()) is None:
            return {"total": 0, "records": []}
        decisions = self._saved()[0].decisions
        total, found = self._patiently(lambda: catalogue.find(search, decisions, start, PAGE))
        records = [
            each | {"decision": decisions.get(each["id"]) if each["is_own"] else None} for each in found
        ]
        return {"total": total, "records": records}

    def prompt(self, prompt_id: str) -> dict[str, Any]:
        return self._patiently(lambda: self._page(prompt_id).shown(self._saved()[0]))

    def story(self, prompt_id: str) -> list[dict[str, Any]]:
        workspace = self.context.workspace
        return self._patiently(lambda: [each._asdict() for each in Story(workspace, prompt_id).chapters()])

    def tried(self, prompt_id: str, rows: list[Cells]) -> dict[str, Any]:
        return self._patiently(lambda: self._page(prompt_id).tried(_checked(prompt_id, rows)))

    def save(self, prompt_id: str, rows: list[Cells], base: str) -> dict[str, Any]:
        """It reads no table, so an edit is kept even if a build has since dropped its prompt."""
        edits = self._edits()
        revision = edits.save(prompt_id, _checked(prompt_id, rows), base)
        with self._changing:
            if not self.context.recipe.rubrics.edits:
                try:
                    name_edits_file(self._file, usual_edits_file(self._file))
                except InputError as error:
                    self._naming_fault = str(error)
        return {"revision": revision}

    def _edits(self) -> EditsFile:
        with self._changing:
            context = self.context
            path = context.recipe.path(context.recipe.rubrics.edits or usual_edits_file(self._file))
            return self._edits_files.setdefault(path, EditsFile(path, context.workspace.cache / "edits.lock"))

    def _saved(self) -> tuple[Contents, str | None]:
        try:
            return self._edits().contents(), None
        except InputError as error:
            return Contents("", [], {}), f"{error} Until that is mended, no edit can be saved."

    def _tables_stamp(self) -> str:
        return stamp_of(self.context.workspace.tables.glob("*.json"))

    def _catalogue(self) -> Catalogue | None:
        with self._cataloguing:
            context, stamp, (made_at, catalogue) = self.context, self._tables_stamp(), self._catalogued
            # Halfway through a build, the ledger has lost the later stages.
            is_due = stamp != made_at and not (catalogue and is_building(context.workspace.output))
            if is_due and context.store.index("raw_prompts"):
                self._catalogued = stamp, self._patiently(lambda: Catalogue(context.store))
            return self._catalogued[1]

    def _page(self, prompt_id: str) -> PromptPage:
        return self._pages(prompt_id, self._tables_stamp(), self._recipe_stamp)

    def _read_page(self, prompt_id: str, stamp: str, recipe_stamp: str) -> PromptPage:
        return PromptPage(self.context, PromptRows(self._tables(stamp), prompt_id))

    def _read_tables(self, stamp: str) -> dict[str, Table]:
        return self.context.store.tables()

    def _patiently(self, read: Callable[[], T]) -> T:
        """A build deletes the parts that it has replaced, perhaps in the middle of a read."""
        with suppress(OSError, PolarsError, RubricmillError):
            return read()
        with explained(self.context.workspace):
            return read()


def _checked(prompt_id: str, rows: list[Cells]) -> list[Cells]:
    """As the file will hold them. Raises ValueError for rows that a build would refuse."""
    cells = [
        {name: storable(row.get(name, "")).strip() for name in COLUMNS} | {"id": prompt_id} for row in rows
    ]
    edit_of(prompt_id, cells)
    return cells
