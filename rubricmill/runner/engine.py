"""Where the part-by-part work of a stage runs."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from typing import Protocol

import polars as pl

from rubricmill.runner.pieces import store_parts
from rubricmill.runner.stage import RowStage, Screened, SourceStage, Unit
from rubricmill.runner.tables import Piece


class Engine(Protocol):
    @property
    def width(self) -> int:
        """How many parts it screens at once."""

    def read(self, stage: SourceStage, units: Sequence[tuple[Unit, str | None]]) -> Iterator[Piece]:
        """Read and store each unit under its key, and yield the pieces in the units' order."""

    async def screen(self, stage: RowStage, prompts: pl.DataFrame) -> Screened: ...

    def close(self) -> None: ...


class LocalEngine:
    """Threads of this process: polars, numpy and torch release the interpreter's lock as they work."""

    # Each part in hand takes a few hundred megabytes.
    width = min(os.cpu_count() or 1, 4)

    def read(self, stage: SourceStage, units: Sequence[tuple[Unit, str | None]]) -> Iterator[Piece]:
        for unit, key in units:
            yield store_parts(stage, key, stage.read(unit))

    async def screen(self, stage: RowStage, prompts: pl.DataFrame) -> Screened:
        return await asyncio.to_thread(stage.screen, prompts)

    def close(self) -> None:
        pass
