"""The output folder of a recipe."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    output: Path
    preview: bool = False
    """A build with a row limit. It shares the cache, and leaves all else of the real build alone."""
    scratch: Path | None = None
    """Where a dry run keeps its tables and decisions."""

    @property
    def root(self) -> Path:
        return self.scratch or (self.output / "preview" if self.preview else self.output)

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def dataset(self) -> Path:
        return self.root / "dataset"

    @property
    def ledger(self) -> Path:
        return self.root / "ledger.parquet"

    @property
    def edits(self) -> Path:
        return self.root / "edits.parquet"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def decisions(self) -> Path:
        return self.root / "decisions"

    @property
    def cache(self) -> Path:
        return self.output / "cache"
