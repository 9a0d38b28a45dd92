"""Kept decisions: what one build settled and the next must respect."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from rubricmill.core.files import replacing
from rubricmill.runner.tables import FORMAT_VERSION, require_known_version


class Decisions:
    """Whole tables (`families`, `splits`), and JSON values for single prompts."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._database: sqlite3.Connection | None = None

    def frame(self, name: str) -> pl.DataFrame | None:
        path = self.folder / f"{name}.parquet"
        if not path.exists():
            return None
        require_known_version(int(pl.read_parquet_metadata(path)["rubricmill_format"]), path)
        return pl.read_parquet(path, glob=False)

    def keep_frame(self, name: str, frame: pl.DataFrame) -> None:
        with replacing(self.folder / f"{name}.parquet") as temporary:
            frame.write_parquet(temporary, metadata={"rubricmill_format": str(FORMAT_VERSION)})

    def get(self, kind: str, key: str) -> Any:
        found = self._connection().execute("SELECT value FROM decisions WHERE kind=? AND key=?", (kind, key))
        with closing(found):
            row = found.fetchone()
        return orjson.loads(row[0]) if row else None

    def keep(self, kind: str, key: str, value: object) -> None:
        self._connection().execute(
            "REPLACE INTO decisions VALUES (?, ?, ?)", (kind, key, orjson.dumps(value))
        )

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            path = self.folder / "prompts.sqlite"
            self.folder.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            require_known_version(database.execute("PRAGMA user_version").fetchone()[0], path)
            database.executescript(
                f"""PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA user_version={FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS decisions
                (kind TEXT, key TEXT, value BLOB, PRIMARY KEY (kind, key))"""
            )
            self._database = database
        return self._database
