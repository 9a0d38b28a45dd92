"""What outdates a build apart from its settings, and a cheap way to see that it has changed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rubricmill.build.failures import last_failure
from rubricmill.build.stages import ancestors
from rubricmill.core.errors import RubricmillError
from rubricmill.core.files import stamp_of
from rubricmill.core.hashing import digest, file_sha256
from rubricmill.core.workspace import Workspace
from rubricmill.recipe import Recipe
from rubricmill.reward.manifest import MANIFEST, read_manifest
from rubricmill.runner.decisions import Decisions
from rubricmill.runner.tables import TableStore
from rubricmill.stages.decontaminate import benchmark_origins
from rubricmill.stages.export.curriculum import log_files
from rubricmill.stages.shared.grown import grown_file
from rubricmill.stages.shared.hacks import HACKS
from rubricmill.stages.shared.sources import HubDataset, Origin, database_stamp, origins


class _Place(NamedTuple):
    label: str
    stamp: Callable[[], str | None]
    is_slow: bool = False
    """It costs a request, or changes all the time, so a watcher looks at it only now and then."""


def _place(origin: Origin) -> _Place:
    return _Place(origin.label, origin.stamp, isinstance(origin, HubDataset) and origin.is_remote)


def _sources(recipe: Recipe) -> Iterator[_Place]:
    for source in recipe.sources:
        found = origins(source, recipe)
        yield from map(_place, found)
        if stamp := database_stamp(found):
            yield _Place(f"the databases of {source.name}", partial(str, stamp))
    if recipe.grow.methods and (grown := grown_file(recipe)).exists():
        yield _Place("the grown prompts", partial(stamp_of, [grown]))


def _benchmarks(recipe: Recipe) -> Iterator[_Place]:
    return (_place(origin) for listed in recipe.benchmarks for origin in benchmark_origins(listed, recipe))


def _edits(recipe: Recipe) -> Iterator[_Place]:
    yield _Place(str(recipe.rubrics.edits), partial(file_sha256, recipe.path(str(recipe.rubrics.edits))))


def _logs(recipe: Recipe) -> Iterator[_Place]:
    yield _Place(
        ", ".join(recipe.curriculum.feedback.logs), lambda: stamp_of(log_files(recipe)), is_slow=True
    )


def _hacks_file(recipe: Recipe) -> Path:
    return Decisions(Workspace(recipe.path(recipe.output)).decisions).file(HACKS)


def _hacks(recipe: Recipe) -> Iterator[_Place]:
    file = _hacks_file(recipe)
    yield _Place("what `monitor` found", lambda: file_sha256(file) if file.exists() else None)


def _unfinished(recipe: Recipe) -> Iterator[_Place]:
    workspace = Workspace(recipe.path(recipe.output))
    yield _Place("the last run that failed", partial(last_failure, workspace))
    index = TableStore(workspace.tables).index("shards")
    if index and index.facts.get("exported"):
        manifest = read_manifest(workspace.dataset)
        for name in manifest.checksums if manifest else [MANIFEST]:
            (workspace.dataset / name).stat()


@dataclass(frozen=True)
class Observation:
    stamps: list[tuple[str, str | None]] = field(default_factory=list)
    """For each file, dataset or query, what changes when it does."""
    slow: dict[str, str | None] = field(default_factory=dict)
    """Those of them that are seldom looked at."""
    problem: str | None = None

    @property
    def version(self) -> str:
        return "unreadable" if self.problem else self.version_once_mended

    @property
    def version_once_mended(self) -> str:
        return digest(self.stamps)


@dataclass(frozen=True)
class Outside:
    name: str
    reader: str
    """The first stage that reads it."""
    is_named_in: Callable[[Recipe], object]
    _places: Callable[[Recipe], Iterator[_Place]]

    def feeds(self, stage: str) -> bool:
        return self.reader in (stage, *ancestors(stage))

    def observe(self, recipe: Recipe, held: Mapping[str, str | None] | None = None) -> Observation:
        """`held` is the `slow` of an earlier observation, and stands in for another look at those."""
        seen, held = Observation(), held or {}
        try:
            for label, stamp, is_slow in self._places(recipe):
                seen.stamps.append((label, held[label] if is_slow and label in held else stamp()))
                if is_slow:
                    seen.slow[label] = seen.stamps[-1][1]
        except (RubricmillError, OSError) as error:
            # A file that has gone is a change like any other.
            return Observation(seen.stamps, dict(held), str(error))
        return seen


SOURCES = Outside("sources", "raw_prompts", lambda recipe: recipe.sources, _sources)
UNFINISHED = Outside("unfinished_work", "raw_prompts", lambda recipe: True, _unfinished)
_ALL = (
    SOURCES,
    UNFINISHED,
    Outside("benchmarks", "benchmark_index", lambda recipe: recipe.benchmarks, _benchmarks),
    Outside("edits", "draft_rubrics", lambda recipe: recipe.rubrics.edits, _edits),
    Outside(
        "hacks", "draft_rubrics", lambda r: r.curriculum.feedback.logs or _hacks_file(r).exists(), _hacks
    ),
    Outside("training_logs", "shards", lambda recipe: recipe.curriculum.feedback.logs, _logs),
)


def outside_of(recipe: Recipe) -> list[Outside]:
    return [each for each in _ALL if each.is_named_in(recipe)]
