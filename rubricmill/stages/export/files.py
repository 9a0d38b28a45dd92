"""The files that the rows' verifiers read, put beside the shards."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rubricmill.core.errors import RunError
from rubricmill.core.hashing import file_sha256
from rubricmill.core.records import VerifierEntry
from rubricmill.runner.tables import Table
from rubricmill.stages.export.folder import link
from rubricmill.verifiers import Verifier
from rubricmill.verifiers.files import ShippedFile, located
from rubricmill.verifiers.kinds import kind_named, load


def _kinds_with_files(part: Path) -> list[str]:
    """Arrow can read the names without the arguments, which for code are most of the table."""
    with part.open("rb") as opened:
        verifiers = pq.ParquetFile(opened).read(["verifiers.list.element.name"])["verifiers"]
    names = pc.struct_field(pc.list_flatten(verifiers), "name").unique().to_pylist()
    return [name for name in names if kind_named(name).shipped_files is not Verifier.shipped_files]


def _files_of(prompts: Table, ids: pl.Series) -> Iterator[ShippedFile]:
    for path in prompts.paths:
        if names := _kinds_with_files(path):
            part = pl.read_parquet(path, columns=["id", "verifiers"], glob=False)
            entries = part.filter(pl.col("id").is_in(ids.implode()))["verifiers"].explode().struct.unnest()
            for entry in entries.filter(pl.col("name").is_in(names)).iter_rows(named=True):
                yield from load(VerifierEntry(**entry)).shipped_files()


def write_files(prompts: Table, ids: pl.Series, staged: Path, dataset: Path) -> dict[str, str]:
    """The SHA-256 of each, by its path. One that the last dataset has whole is linked, not copied again."""
    written = {}
    for file in sorted(set(_files_of(prompts, ids)), key=lambda each: each.path):
        target, earlier = staged / file.path, dataset / file.path
        if file.path in written:
            continue
        if earlier.is_file() and file_sha256(earlier) == file.sha256:
            link(dataset, staged, [file.path])
        else:
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(located(file), target)
            if file_sha256(target) != file.sha256:
                raise RunError(f"{file.name} has changed during the build. Build again.")
        written[file.path] = file.sha256
    return written
