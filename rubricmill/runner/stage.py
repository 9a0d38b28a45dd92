"""What a stage is: a function from rows to results, drops and pending rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import polars as pl

from rubricmill.core.records import Record
from rubricmill.core.schema import frame_of

if TYPE_CHECKING:
    from rubricmill.models import CallEstimate
    from rubricmill.runner.context import Context

R = TypeVar("R", bound=Record)


class LedgerRow(Record):
    """Where one input record stands. A stage fills these for the rows that it drops or leaves pending."""

    source: str
    file: str
    source_row: int
    id: str | None = None
    status: Literal["kept", "dropped", "pending"] = "dropped"
    stage: str | None = None
    reason: str | None = None
    detail: str | None = None


def dropped(rows: pl.DataFrame, reason: str | pl.Expr, detail: str | pl.Expr = "") -> pl.DataFrame:
    """Ledger rows for a frame of prompts that leave the build."""
    return rows.select(
        "source",
        "file",
        "source_row",
        "id",
        status=pl.lit("dropped"),
        stage=pl.lit(None, pl.String),
        reason=pl.lit(reason) if isinstance(reason, str) else reason,
        detail=pl.lit(detail) if isinstance(detail, str) else detail,
    )


@dataclass
class Part:
    """A piece of a stage's result, small enough to hold in memory."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Rows by table name, in the schema of `Stage.tables`. A table left out has none."""
    left: pl.DataFrame = field(default_factory=lambda: frame_of(LedgerRow))
    """`LedgerRow`s of the records that were dropped or stay pending."""


@dataclass
class Summary:
    """What a stage says of its whole result, for Dagster, the terminal, the manifest and the report."""

    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values. Numbers chart across runs."""
    warnings: list[str] = field(default_factory=list)
    failure: str | None = None
    """Fails the build with this message, once the tables and the ledger are written."""


class Stage(ABC):
    """Constructing one is cheap and reads no data: Dagster does it to load the definitions."""

    name: ClassVar[str]
    tables: ClassVar[Mapping[str, type[Record]]]
    """The tables that it writes. The first has the stage's name; the others hold its evidence."""
    inputs: ClassVar[tuple[str, ...]] = ()
    """The stages whose tables it reads."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.recipe = context.recipe

    @abstractmethod
    def fingerprint(self) -> object:
        """Every setting, template and model that decides the result, as JSON. The runner adds the code.

        The user's data is no part of it: see `Unit.signature`, `WholeStage.data` and `RowStage.data`.
        """

    def validate(self) -> None:  # noqa: B027
        """Raise InputError for what is wrong and cheap to see. Called before any stage of a build runs."""

    def validate_with_benchmarks(self) -> None:  # noqa: B027
        """Likewise, once `benchmark_index` is built. Called before the first stage that may spend."""

    def validate_before_spending(self, prompts: pl.LazyFrame) -> None:  # noqa: B027
        """Raise for what would fail it. Called before any stage up to this one makes its first paid call.

        `prompts` are the unique prompts that still stand, routed if routing is done.
        """

    def summarize(self) -> Summary:
        """Called after every run, when `context.table` reads this stage's result."""
        return Summary()


@dataclass(frozen=True)
class Unit:
    """One file, Hub dataset or query."""

    label: str
    signature: object
    """JSON that changes when the result would: content and settings. None: it is always read."""
    handle: Any = None


class SourceStage(Stage):
    """Reads from outside. A unit whose signature is unchanged is not read again."""

    @abstractmethod
    def units(self) -> Sequence[Unit]: ...

    @abstractmethod
    def read(self, unit: Unit) -> Iterator[Part]: ...


class WholeStage(Stage):
    """Needs all rows at once. It is skipped when its inputs and fingerprint are unchanged."""

    @abstractmethod
    def run(self) -> Iterator[Part]:
        """Yield the result. Where row stages follow, in the order of `Span.covering` and sorted by id."""

    def data(self) -> object:
        """JSON that changes with what it reads from the user's files."""
        return None

    def is_intact(self) -> bool:
        """Whether all that the last run wrote outside its tables is still there."""
        return True


@dataclass
class Row:
    """One prompt, with its rows in the tables that a stage reads."""

    id: str
    tables: Mapping[str, list[dict[str, Any]]]
    most: Mapping[str, int] = field(default_factory=dict)
    """For an estimate: what the stages' `most_records` say."""

    def all(self, table: str, record: type[R]) -> list[R]:
        return [record.model_validate(row) for row in self.tables.get(table, [])]

    def one(self, table: str, record: type[R]) -> R:
        return record.model_validate(self.tables[table][0])


@dataclass
class Screened:
    """What `RowStage.screen` settled, and what it leaves to `work`."""

    settled: Part
    undecided: pl.DataFrame
    """Has an `id` column. Each of its rows reaches `work` as `row.tables["screen"][0]`."""


class RowStage(Stage):
    """Decides each prompt alone. It is given only prompts for which it has no result yet.

    A result is kept under the fingerprint and the prompt's rows in `prompts` and `reads`. Every table
    that the stage writes has an `id` column.
    """

    prompts: ClassVar[str]
    """The table of its prompts. Those that a stage in `inputs` dropped or left pending are taken out."""
    reads: ClassVar[tuple[str, ...]] = ()
    """Other tables with rows for each prompt."""
    unread_texts: ClassVar[tuple[str, ...]] = ()
    """Those of `reads` whose texts `work` never looks at. Their long ones stay marks."""
    shared: ClassVar[tuple[str, ...]] = ()
    """Stages whose whole result bears on every prompt."""

    @property
    def uses_gpu(self) -> bool:
        """Whether `screen` runs a model that a GPU would speed up."""
        return False

    def learned(self) -> object:
        """What it takes from the whole of its inputs, as JSON. When that changes, every prompt is redone."""
        return None

    def data(self) -> Mapping[str, str]:
        """By id, a hash of what the user's files say of a prompt. A change redoes that prompt alone."""
        return {}

    def screen(self, prompts: pl.DataFrame) -> Screened:
        """The vectorised first pass. It calls no language model, and may run on another machine.

        It is given marks in place of long responses, and passes them on as they are.
        """
        return Screened(Part(), prompts.select("id"))

    async def prepare(self) -> None:
        """Called once a run, before the first `work`. Raising Pending leaves all rows pending."""

    @abstractmethod
    async def work(self, row: Row, out: list[Record]) -> None:
        """Append the prompt's records to `out`; each goes to the table of its exact type.

        Raising Drop keeps `out` as evidence. Pending and ModelError discard it.
        """

    def edited_from(self, record: Record, row: Row) -> str:
        """The text in the row of which the record's is an edit, if any. What they share is stored once."""
        return ""

    def most_responses(self) -> int:
        """The most texts of models that `work` stores for one prompt. The runner sizes its parts by that."""
        return 0

    def most_records(self, row: Row) -> dict[str, int]:
        """The most rows that the prompt can get in a table, where a stage's calls depend on that."""
        return {}

    def estimate(self, row: Row) -> list[CallEstimate]:
        """The calls that `work` would make. `row` holds `unique_prompts`, and `routed_prompts` if made.

        The high figure is an upper bound, retries aside.
        """
        return []

    def estimate_prepare(self, *, routed: bool) -> list[CallEstimate]:
        """The calls that `prepare` would make. `routed`: it may read the table `routed_prompts`."""
        return []

    def rounds(self) -> int:
        """The most batch rounds that `work` needs."""
        return 0
