"""DuckDB over every table. It lives in memory, so it never locks a build out."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from rubricmill.core.errors import InputError
from rubricmill.core.workspace import Workspace
from rubricmill.runner.storage_errors import naming_damage
from rubricmill.runner.tables import TableStore


def views_of(workspace: Workspace) -> dict[str, list[Path]]:
    """The files of each table, of the ledger, and of the dataset's `train` and `validation` rows."""
    views = {name: table.paths for name, table in TableStore(workspace.tables).tables().items()}
    if not views:
        raise InputError(f"Nothing has been built in {workspace.root}. Run `rubricmill build` first.")
    views |= {path.stem: [path] for path in (workspace.ledger, workspace.edits) if path.exists()}
    for split in ("train", "validation"):
        if shards := sorted((workspace.dataset / "data").glob(f"{split}-*.parquet")):
            views[split] = shards
    return views


@contextmanager
def connect(views: Mapping[str, list[Path]]) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        try:
            for name, paths in views.items():
                files = [glob.escape(str(path)) for path in paths]
                database.read_parquet(files, hive_partitioning=False).create_view(name)
            yield database
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException):
            raise
        except (duckdb.Error, OSError):
            # DuckDB often does not say which file it failed on.
            for path in (path for paths in views.values() for path in paths):
                with naming_damage(path), path.open("rb") as opened:
                    for _ in pq.ParquetFile(opened).iter_batches(1024):
                        pass
            raise
