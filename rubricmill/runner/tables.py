"""Tables on disk: Parquet parts, and for each stage one index file that makes them its result."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from rubricmill.core.errors import InputError, RunError
from rubricmill.core.files import replacing, write_text
from rubricmill.core.hashing import file_sha256
from rubricmill.core.long_texts import FOLDER, LongTexts
from rubricmill.runner.text_columns import marks_in, restored

FORMAT_VERSION = 3
ROWS_A_PART = 32_000
BYTES_A_PART = 64_000_000
_ROWS_A_GROUP = 4096
# A query takes a row group at a time, and restores its long texts together.
_LONG_BYTES_A_GROUP = 16_000_000


def left_table(stage: str) -> str:
    """The table of the records that a stage dropped or left pending."""
    return f"{stage}_left"


def keys_table(stage: str) -> str:
    """The table of what a row stage has done, and under which keys."""
    return f"{stage}_keys"


def offered(tables: Iterable[str]) -> list[str]:
    """The names to show a user. The runner's own tables can be read too, but are left out."""
    return sorted(name for name in tables if not name.endswith((keys_table(""), left_table(""))))


def require_known_version(version: int, path: Path, known: int) -> None:
    if version > known:
        raise InputError(
            f"{path} has format {version}, from a newer rubricmill. Upgrade rubricmill to open it."
        )


@dataclass(frozen=True)
class Span:
    """The ids from `low` up to, but not including, `high`. Ids are hashes, so equal spans fill evenly."""

    low: str = ""
    high: str = "g"

    @staticmethod
    def covering(rows: int, text_bytes: int = 0, rows_a_part: int = ROWS_A_PART) -> list[Span]:
        """Equal spans that cover all ids: a power of two, so that they seldom move as a table grows."""
        needed = max(rows / rows_a_part, text_bytes / BYTES_A_PART, 1)
        count = min(2 ** math.ceil(math.log2(needed)), 16**4)
        edges = ["", *(f"{index * 16**4 // count:04x}" for index in range(1, count)), "g"]
        return [Span(edges[index], edges[index + 1]) for index in range(count)]

    @property
    def holds(self) -> pl.Expr:
        return (pl.col("id") >= self.low) & (pl.col("id") < self.high)


class PartFile(BaseModel):
    name: str
    rows: int
    text_bytes: int
    long_bytes: int = 0
    """Of the long texts that its marks stand for."""
    first_id: str | None = None
    last_id: str | None = None


class Piece(BaseModel):
    """The files that one unit of work wrote, by table, under the key of all that decided them."""

    key: str | None
    files: dict[str, list[PartFile]]


class StageIndex(BaseModel):
    format_version: int = FORMAT_VERSION
    stage: str
    fingerprint: str
    inputs: dict[str, str]
    """The version of each input stage when this result was made."""
    version: str
    """A hash of the result's content."""
    pieces: list[Piece]
    dropped: dict[str, int] = {}
    pending: dict[str, int] = {}
    restored: dict[str, int] = {}
    """Counts by reason. A stage restores a row that an earlier one dropped by marking it `kept`."""
    facts: dict[str, Any] = {}
    warnings: list[str] = []
    failure: str | None = None

    @property
    def table_names(self) -> list[str]:
        return list(self.pieces[0].files)

    def files(self, table: str) -> list[PartFile]:
        return [file for piece in self.pieces for file in piece.files.get(table, [])]


@dataclass(frozen=True)
class Table:
    """Always has at least one part, so an empty table still has its columns."""

    folder: Path
    files: Sequence[PartFile]
    texts: LongTexts | None = None
    """From where its long texts are restored. Without it, their marks are read."""

    @property
    def as_stored(self) -> Table:
        """For work on many rows that passes their responses on, or only counts them."""
        return replace(self, texts=None)

    @property
    def long_bytes(self) -> int:
        return sum(file.long_bytes for file in self.files)

    @property
    def paths(self) -> list[Path]:
        return [self.folder / file.name for file in self.files]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def text_bytes(self) -> int:
        """About what it takes in memory."""
        return sum(file.text_bytes for file in self.files) + (self.long_bytes if self.texts else 0)

    def scan(self, *where: pl.Expr) -> pl.LazyFrame:
        """`where` is tested on the rows as stored, so that the long texts of the others are not read."""
        rows = pl.scan_parquet(self.paths, glob=False, hive_partitioning=False)
        return self._restored(rows.filter(where) if where else rows)

    def _restored(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return restored(rows, self.texts) if self.texts and self.long_bytes else rows

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        for path in self.paths:
            part = pl.read_parquet(path, columns=list(columns) if columns else None, glob=False)
            yield self._restored(part.lazy()).collect()

    def within(self, span: Span) -> Table:
        """Only the parts that may hold ids of the span."""
        touching = [
            file
            for file in self.files
            if file.first_id and file.last_id and file.last_id >= span.low and file.first_id < span.high
        ]
        return replace(self, files=touching or self.files[:1])

    def read(self, span: Span) -> pl.DataFrame:
        return self.within(span).scan(span.holds).collect()


class DamagedTable(RunError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged or missing. Run `rubricmill build`, which makes it again; "
            "no reply is paid for twice."
        )


def _part_name(path: Path) -> str:
    return f"part-{file_sha256(path)[:20]}.parquet"


def _is_intact(part: Path) -> bool:
    return part.exists() and _matches_its_name(part, (found := part.stat()).st_size, found.st_ctime_ns)


@lru_cache(maxsize=65_536)
def _matches_its_name(part: Path, size: int, changed: int) -> bool:
    """`size` and `changed` only keep the cache from answering for a file that has been written since."""
    return _part_name(part) == part.name


def _not_built(name: str) -> RunError:
    return RunError(f"`{name}` has not been built. Materialize it first, or run `rubricmill build`.")


class TableStore:
    def __init__(self, folder: Path, beside: Sequence[Path] = ()) -> None:
        """`beside` are the folders whose long texts it may link to."""
        self.folder = folder
        self.texts = LongTexts(folder / FOLDER, [other / FOLDER for other in beside])

    def index(self, stage: str) -> StageIndex | None:
        path = self.folder / f"{stage}.json"
        if not path.exists():
            return None
        try:
            index = StageIndex.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise DamagedTable(path) from error
        require_known_version(index.format_version, path, FORMAT_VERSION)
        return index

    def built(self, stage: str) -> StageIndex:
        index = self.index(stage)
        if index is None:
            raise _not_built(stage)
        return index

    def indexes(self) -> list[StageIndex]:
        return [index for path in sorted(self.folder.glob("*.json")) if (index := self.index(path.stem))]

    def tables(self) -> dict[str, Table]:
        return {name: self.table_of(index, name) for index in self.indexes() for name in index.table_names}

    def table_of(self, index: StageIndex, name: str) -> Table:
        return Table(self.folder / name, index.files(name), self.texts)

    def table(self, name: str) -> Table:
        own = self.index(name)
        found = self.table_of(own, name) if own else self.tables().get(name)
        if found is None:
            raise _not_built(name)
        return found

    def write(self, table: str, frame: pl.DataFrame) -> PartFile:
        """Store a part under the hash of its bytes. It belongs to no result until an index names it."""
        folder = self.folder / table
        unnamed = folder / f".{uuid.uuid4().hex}.tmp"
        long_bytes = int(marks_in([frame.lazy()])["length"].sum())
        fitting = frame.height * _LONG_BYTES_A_GROUP // long_bytes + 1 if long_bytes else _ROWS_A_GROUP
        with replacing(unnamed) as temporary:
            frame.rechunk().write_parquet(
                temporary, compression_level=1, row_group_size=min(fitting, _ROWS_A_GROUP)
            )
        name = _part_name(unnamed)
        unnamed.replace(folder / name)
        ids = frame.get_column("id", default=pl.Series(dtype=pl.String))
        return PartFile.model_validate(
            {
                "name": name,
                "rows": frame.height,
                "text_bytes": int(frame.estimated_size()),
                "long_bytes": long_bytes,
                "first_id": ids.min(),
                "last_id": ids.max(),
            }
        )

    def is_whole(self, piece: Piece) -> bool:
        return all(map(_is_intact, self._paths(piece)))

    def require_whole(self, index: StageIndex) -> None:
        for path in (path for piece in index.pieces for path in self._paths(piece)):
            if not _is_intact(path):
                raise DamagedTable(path) from None

    def _paths(self, piece: Piece) -> list[Path]:
        return [self.folder / table / file.name for table, files in piece.files.items() for file in files]

    def discard_damaged(self, log: Callable[[str], None] = lambda message: None) -> None:
        """Without its index a stage runs again, which loses nothing."""
        for path in self.folder.glob("*.json"):
            try:
                self.index(path.stem)
            except DamagedTable:
                path.unlink()
                log(f"{path} was damaged, and is made again.")
        indexes = self.indexes()
        lost = [name for name, size in self._marks(indexes).iter_rows() if not self.texts.holds(name, size)]
        if lost:
            others = f", like {len(lost) - 1:,} other long texts" if lost[1:] else ""
            log(f"{self.texts.path(lost[0])} was damaged or missing{others}, and is made again.")
        for index in indexes if lost else ():
            if self._marks([index])["name"].is_in(lost).any():
                (self.folder / f"{index.stage}.json").unlink()

    def discard_unnamed_texts(self) -> None:
        """Stages share their texts, so this waits for the end of a run."""
        names = self._marks(self.indexes())["name"]
        self.texts.keep_only(lambda opening: set(names.filter(names.str.starts_with(opening))))

    def _marks(self, indexes: Iterable[StageIndex]) -> pl.DataFrame:
        """Each once. A damaged part is left out, since it is made again with its texts."""
        found = marks_in([]).drop("length")
        for index in indexes:
            for name in index.table_names:
                paths = [self.folder / name / file.name for file in index.files(name) if file.long_bytes]
                if parts := [pl.scan_parquet(path, glob=False) for path in paths if _is_intact(path)]:
                    found = pl.concat([found, marks_in(parts).drop("length")]).unique()
        return found

    def commit(self, index: StageIndex) -> None:
        """Make the index the stage's result in one step, then delete the parts that it does not name."""
        write_text(self.folder / f"{index.stage}.json", index.model_dump_json())
        for table in index.table_names:
            named = {file.name for file in index.files(table)}
            for path in (self.folder / table).iterdir():
                if path.name not in named:
                    path.unlink()
