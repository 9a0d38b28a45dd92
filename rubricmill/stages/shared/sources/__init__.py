"""Reading: the plain records of a file, and the prompts of any location."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rubricmill.core.errors import InputError
from rubricmill.core.files import stamp_of
from rubricmill.core.records import Prompt
from rubricmill.core.values import Fields, Unreadable
from rubricmill.recipe.sources import Location, Source
from rubricmill.stages.shared.sources.formats.any_file import read_any
from rubricmill.stages.shared.sources.formats.file import File
from rubricmill.stages.shared.sources.gym import GymTask
from rubricmill.stages.shared.sources.hub import HubDataset
from rubricmill.stages.shared.sources.local import local_files
from rubricmill.stages.shared.sources.origin import Origin
from rubricmill.stages.shared.sources.query import Query
from rubricmill.stages.shared.sources.reading import Reader, Skipped, read_prompts
from rubricmill.verifiers.sql.databases import databases_of

if TYPE_CHECKING:
    from rubricmill.recipe import Recipe

__all__ = [
    "HubDataset",
    "Origin",
    "Reader",
    "Skipped",
    "Unreadable",
    "database_stamp",
    "origins",
    "prompts_at",
    "read_file",
    "read_prompts",
]


def origins(location: Location, recipe: Recipe) -> list[Origin]:
    """The files of a location, in the order of their names, or its dataset or query. Reads none of them."""
    found, databases = _origins(location, recipe), databases_of(location, recipe.folder)
    for origin in found:
        origin.databases = databases
    return found


def database_stamp(found: Sequence[Origin]) -> str | None:
    """Changes when a database does that one location's `origins` share. None where they have none."""
    paths = [path for origin in found[:1] for each in origin.databases.values() for path in each]
    return stamp_of(log for path in paths for log in (path, Path(f"{path}-wal"))) if paths else None


def _origins(location: Location, recipe: Recipe) -> list[Origin]:
    if isinstance(location, Source) and location.reasoning_gym:
        return [GymTask.of(location, recipe.sources, recipe.seed)]
    if location.hub is not None:
        parts = (location.hub, location.config, location.split)
        return [HubDataset(":".join(filter(None, parts)), location, recipe.folder)]
    if location.query is not None:
        return [Query("query", location, recipe.folder)]
    edits = recipe.path(recipe.rubrics.edits) if recipe.rubrics.edits else None
    return list(local_files(location, recipe.folder, recipe.path(recipe.output), edits))


def prompts_at(location: Location, recipe: Recipe, source_name: str) -> Iterator[Prompt]:
    """The prompts of a location, without the records that give none."""
    for origin in origins(location, recipe):
        yield from (prompt for prompt in read_prompts(origin, source_name) if isinstance(prompt, Prompt))


def read_file(path: Path) -> Iterator[Fields]:
    """The records of a file, for uses in which none may be lost. JSON numbers come as their written text."""
    mend = 'Save it as UTF-8, which Excel calls "CSV UTF-8".'
    file = File(str(path), lambda: path.open("rb"), Location(path=str(path)), lambda _: None, mend)
    for line, record in read_any(file):
        if isinstance(record, Unreadable):
            raise InputError(f"{path}, {file.counts_in} {line}: {record.cause}.")
        yield record
