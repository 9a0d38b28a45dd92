"""DuckDB over every table. It lives in memory, so it never locks a build out."""

import glob

import duckdb

from rubricmill.core.errors import InputError
from rubricmill.core.workspace import Workspace
from rubricmill.runner.tables import TableStore


def connect(workspace: Workspace) -> duckdb.DuckDBPyConnection:
    """A view for each table, for the ledger, and for the dataset's `train` and `validation` rows."""
    tables = TableStore(workspace.tables).tables()
    if not tables:
        raise InputError(f"Nothing has been built in {workspace.root}. Run `rubricmill build` first.")
    views = {name: table.paths for name, table in tables.items()}
    views["ledger"] = [workspace.ledger] if workspace.ledger.exists() else []
    views["edits"] = [workspace.edits] if workspace.edits.exists() else []
    for split in ("train", "validation"):
        views[split] = sorted((workspace.dataset / "data").glob(f"{split}-*.parquet"))
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name, paths in views.items():
        if paths:
            files = [glob.escape(str(path)) for path in paths]
            database.read_parquet(files, hive_partitioning=False).create_view(name)
    return database


def view_names(database: duckdb.DuckDBPyConnection) -> list[str]:
    """Those that a user would ask for: the runner's own are left out."""
    names = [name for (name,) in database.sql("SHOW TABLES").fetchall()]
    return [name for name in names if not name.endswith(("_keys", "_left"))]
