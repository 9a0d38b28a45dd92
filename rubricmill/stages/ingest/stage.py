"""The stage `raw_prompts`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, ClassVar

import polars as pl

from rubricmill.core.hashing import digest
from rubricmill.core.plugins import plugin_fingerprint
from rubricmill.core.records import Prompt, Record
from rubricmill.core.schema import frame_of, records_of
from rubricmill.recipe.sources import GYM_KEYS, Location, Source
from rubricmill.runner.context import Context
from rubricmill.runner.stage import Part, SourceStage, Summary, Unit
from rubricmill.stages.ingest.filters import RowFilters
from rubricmill.stages.ingest.grown import drafts_of
from rubricmill.stages.ingest.parts import parts_of, stowing
from rubricmill.stages.ingest.sampling import sampled, share_for, spread
from rubricmill.stages.shared.grown import FILE_PREFIX, grown_rows
from rubricmill.stages.shared.sources import Origin, Reader, database_stamp, origins

_MOST_WARNINGS = 10
_READING_KEYS = {
    "name",
    "domain",
    "answer_type",
    "sample",
    "turns",
    "citations",
    "environment",
    "keep_columns",
    *GYM_KEYS,
}


class SourceFile(Record):
    """A file, Hub dataset or query, as it was when it was read."""

    source: str
    file: str
    version: str | None
    """The file's SHA-256, or the dataset's commit."""
    records: int
    prompts: int
    unreadable: int
    columns: list[str]
    """What was read from which column, as `role: column`."""
    unused: list[str] = []
    """The columns that nothing read."""
    notes: list[str]


@dataclass(frozen=True)
class _Reading:
    source: Source
    origin: Origin
    limit: int | None


@dataclass(frozen=True)
class _Grown:
    source: Source
    candidates: pl.DataFrame


class RawPrompts(SourceStage):
    name = "raw_prompts"
    tables: ClassVar[Mapping[str, type[Record]]] = {"raw_prompts": Prompt, "source_files": SourceFile}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._shares: dict[str, float] = {}

    @cached_property
    def _filters(self) -> RowFilters:
        return RowFilters(self.recipe)

    def fingerprint(self) -> object:
        located, recipe = set(Location.model_fields), self.recipe
        sources = [
            [each.model_dump(mode="json", include=located), self._settings(each)] for each in recipe.sources
        ]
        return [sources, list(recipe.grow.methods)]

    def _settings(self, source: Source) -> object:
        return [
            source.model_dump(include=_READING_KEYS),
            (source.sample or source.reasoning_gym) and self.recipe.seed,
            [plugin_fingerprint(name, self.recipe.folder) for name in source.verifiers],
            self._filters.fingerprint(source),
        ]

    def validate(self) -> None:
        self._filters.validate()
        for source in self.recipe.sources:
            origins(source, self.recipe)

    def units(self) -> Sequence[Unit]:
        found = [origins(source, self.recipe) for source in self.recipe.sources]
        units = []
        for source, files, limits in zip(self.recipe.sources, found, self._limits(found), strict=True):
            signatures = [origin.signature() for origin in files]
            # Which prompts are among a fixed number depends on every file of the source.
            shared = [
                self._settings(source),
                database_stamp(files),
                digest(signatures) if (source.sample or 0) > 1 else None,
            ]
            for origin, signature, limit in zip(files, signatures, limits, strict=True):
                if limit != 0:
                    settings = signature and [signature, limit, origin.alone, shared]
                    units.append(Unit(origin.label, settings, _Reading(source, origin, limit)))
        return [*units, *self._grown_units()]

    def _grown_units(self) -> Iterator[Unit]:
        sources = {source.name: source for source in self.recipe.sources}
        grown = grown_rows(self.context.decisions, self.recipe)
        for (name, method), rows in grown.group_by("source", "method", maintain_order=True):
            source = sources[str(name)]
            signature = [name, digest(rows["id", "key", "writers"].rows()), self._filters.fingerprint(source)]
            yield Unit(f"{FILE_PREFIX}{method}", signature, _Grown(source, rows))

    def _limits(self, found: list[list[Origin]]) -> list[Sequence[int | None]]:
        limit = self.context.limit
        if limit is None:
            return [[None] * len(files) for files in found]
        sizes = [_first_counts(files, limit) for files in found]
        shares = spread(limit, [sum(counts) for counts in sizes])
        return [
            [min(count, max(share - sum(counts[:index]), 0)) for index, count in enumerate(counts)]
            for counts, share in zip(sizes, shares, strict=True)
        ]

    def read(self, unit: Unit) -> Iterator[Part]:
        return self._read_grown(unit) if isinstance(unit.handle, _Grown) else self._read_origin(unit)

    def _read_grown(self, unit: Unit) -> Iterator[Part]:
        source, ids = unit.handle.source, unit.handle.candidates["id"]
        # Redacting gives a draft another id, and a grown prompt's is what ties it to its parents.
        drafts = (
            draft | {"id": ids[draft["source_row"]]} if isinstance(draft, dict) else draft
            for draft in self._filters.applied(drafts_of(unit.handle.candidates), source)
        )
        return parts_of(stowing(drafts, self.context.store.texts), source.name, unit.label, source.domain)

    def _read_origin(self, unit: Unit) -> Iterator[Part]:
        source, origin = unit.handle.source, unit.handle.origin
        version = origin.version()
        reader = Reader(origin, unit.handle.limit)
        drafts = self._filters.applied(reader.drafts(), source)
        # A preview's few records are a sample already.
        if source.sample and self.context.limit is None:
            drafts = sampled(drafts, self._share(source), self.recipe.seed)
        drafts = stowing(drafts, self.context.store.texts)
        prompts = unreadable = 0
        for part in parts_of(drafts, source.name, origin.label, source.domain):
            prompts += part.tables[self.name].height
            unreadable += part.left.filter(pl.col("reason") == "unreadable").height
            self.context.progress(origin.label, reader.records, None)
            yield part
        file = SourceFile(
            source=source.name,
            file=origin.label,
            version=version,
            records=reader.records,
            prompts=prompts,
            unreadable=unreadable,
            columns=[f"{role}: {column}" for role, column in reader.roles.items()],
            unused=reader.unused,
            notes=origin.notes,
        )
        yield Part({"source_files": frame_of(SourceFile, [file])})

    def _share(self, source: Source) -> float:
        if source.sample is None or source.sample < 1:
            return source.sample or 1.0
        if source.name not in self._shares:
            drafts = chain.from_iterable(
                self._filters.applied(Reader(origin).drafts(), source)
                for origin in origins(source, self.recipe)
            )
            self._shares[source.name] = share_for(int(source.sample), drafts, self.recipe.seed)
        return self._shares[source.name]

    def summarize(self) -> Summary:
        files = list(records_of(SourceFile, self.context.table("source_files").scan().collect()))
        warnings = [f"{file.file}: {note}." for file in files for note in file.notes] + [
            f"{file.file}: {file.unreadable:,} of {file.records:,} records are unreadable; see the ledger."
            for file in files
            if file.unreadable
        ]
        warnings += [
            f"{file.file}: no record became a prompt; see the ledger."
            for file in files
            if file.records and not file.prompts
        ]
        if len(warnings) > _MOST_WARNINGS:
            more = len(warnings) - _MOST_WARNINGS
            warnings[_MOST_WARNINGS:] = [f"{more:,} more warnings are in the table `source_files`."]
        facts = {
            "records": sum(file.records for file in files),
            "unreadable": sum(file.unreadable for file in files),
            "sources": [
                _described(source, [f for f in files if f.source == source.name])
                for source in self.recipe.sources
            ],
        }
        return Summary(facts, warnings)


def _first_counts(files: list[Origin], limit: int) -> list[int]:
    """How many of a source's first `limit` records each of its files holds."""
    counts: list[int] = []
    for origin in files:
        counts.append(sum(1 for _ in islice(origin.records(), limit - sum(counts))))
    return counts


def _described(source: Source, files: list[SourceFile]) -> dict[str, Any]:
    keys = {"name", "license", "redistributable", "path", "hub", "query", "config", "split"}
    task = source.model_dump(include=set(GYM_KEYS), exclude_none=True)
    return source.model_dump(include=keys) | {
        "commit": files[0].version if source.hub and files else None,
        "generated": task | {"version": files[0].version} if task and files else None,
        "files": [{"file": file.file, "sha256": file.version} for file in files if source.path],
        "records": sum(file.records for file in files),
        "rows": sum(file.prompts for file in files),
        "read": list(dict.fromkeys(column for file in files for column in file.columns)),
        "unused": list(dict.fromkeys(column for file in files for column in file.unused)),
    }
