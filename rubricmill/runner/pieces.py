"""Storing a stage's parts, and committing them as its result."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from rubricmill.core.hashing import digest
from rubricmill.core.records import Record
from rubricmill.core.schema import frame_of
from rubricmill.runner.code_hash import code_hash
from rubricmill.runner.stage import LedgerRow, Part, Stage
from rubricmill.runner.tables import PartFile, Piece, StageIndex, TableStore, keys_table, left_table


def code_of(stage: Stage) -> str:
    return digest([code_hash(Path(inspect.getfile(type(stage)))), stage.name])


def fingerprint_of(stage: Stage) -> str:
    # A change of code runs the stage again, which costs no call that was made before.
    return digest([code_of(stage), stage.fingerprint()])


def tables_of(stage: Stage) -> dict[str, type[Record]]:
    return {**stage.tables, left_table(stage.name): LedgerRow}


def frames_of(stage: Stage, part: Part) -> dict[str, pl.DataFrame]:
    """The part's rows by table, held to each table's schema."""
    given = {**part.tables, left_table(stage.name): part.left.with_columns(stage=pl.lit(stage.name))}
    records = tables_of(stage)
    schemas = {name: frame_of(records[name]).schema for name in given}
    return {name: frame.select(schemas[name].names()).cast(schemas[name]) for name, frame in given.items()}


def store_frames(store: TableStore, frames: Mapping[str, pl.DataFrame]) -> dict[str, list[PartFile]]:
    return {name: [store.write(name, frame)] for name, frame in frames.items() if frame.height}


def store_parts(stage: Stage, key: str | None, parts: Iterable[Part]) -> Piece:
    files: dict[str, list[PartFile]] = {}
    for part in parts:
        for name, written in store_frames(stage.context.store, frames_of(stage, part)).items():
            files.setdefault(name, []).extend(written)
    return Piece(key=key, files=files)


def reusable_pieces(stage: Stage) -> dict[str, Piece]:
    store = stage.context.store
    previous = store.index(stage.name)
    pieces = previous.pieces if previous else []
    return {piece.key: piece for piece in pieces if piece.key and store.is_whole(piece)}


def input_versions(stage: Stage) -> dict[str, str]:
    return {name: stage.context.store.built(name).version for name in stage.inputs}


def commit(stage: Stage, pieces: Sequence[Piece], records: Mapping[str, type[Record]]) -> StageIndex:
    store = stage.context.store
    # The first piece names every table, and gives an empty one a part that holds its columns.
    filled = {name for piece in pieces for name in piece.files}
    columns = {
        name: [] if name in filled else [store.write(name, frame_of(record))]
        for name, record in records.items()
    }
    index = StageIndex(
        stage=stage.name,
        fingerprint=fingerprint_of(stage),
        inputs=input_versions(stage),
        version="",
        pieces=[Piece(key=None, files=columns), *pieces],
    )
    results = [name for name in records if name != keys_table(stage.name)]
    content = {name: [file.name for file in index.files(name)] for name in results}
    # Which prompts a row stage let through is part of its result, though it may write no row for them.
    index.version = digest([content, index.inputs if len(results) < len(records) else None])
    left = store.table_of(index, left_table(stage.name)).scan()
    counts = left.group_by("status", "reason").len().sort("len", "reason", descending=[True, False]).collect()
    for status, reason, count in counts.iter_rows():
        {"dropped": index.dropped, "pending": index.pending, "kept": index.restored}[status][reason] = count
    store.commit(index)
    return index
