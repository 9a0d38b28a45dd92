"""Kept decisions: what one build settled and the next must respect."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from rubricmill.core.errors import RunError
from rubricmill.core.files import replacing
from rubricmill.core.long_texts import FOLDER, LONG, MARK, MARK_OPENING, DamagedText, LongTexts
from rubricmill.runner.tables import require_known_version

_FRAME_VERSION = 1
_DATABASE_VERSION = 2
_MARKED = MARK_OPENING.encode()

_LOSSES = {
    "prompts": "rubrics may be written again",
    "hacks": "what `monitor` found is forgotten",
    "grown": "the grown prompts leave the dataset",
    "validation": "other prompts may be chosen for validation",
    "curves": "learning curves are judged afresh",
}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DamagedText as error:
        raise RunError(
            f"{error.path} is damaged or missing. Restore it from a backup, or delete {path}: "
            f"then {_LOSSES[path.stem]}."
        ) from None
    except sqlite3.OperationalError:
        raise  # A full disk or a lock, and not the file's fault.
    except (
        sqlite3.DatabaseError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        KeyError,
        OSError,
        ValueError,
    ):
        loss = _LOSSES.get(path.stem, "prompts may change sides of the split")
        raise RunError(f"{path} is damaged. Restore it from a backup, or delete it: then {loss}.") from None


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_with_strings(each, change) for each in value]
    if isinstance(value, dict):
        return {key: _with_strings(each, change) for key, each in value.items()}
    return change(value) if isinstance(value, str) else value


class Decisions:
    """Whole tables (such as `families`, `splits` and `grown`), and JSON values for single prompts."""

    def __init__(self, folder: Path, beside: Sequence[Path] = ()) -> None:
        """`beside` are the folders whose long texts it may link to."""
        self.folder = folder
        self._texts = LongTexts(folder / FOLDER, [other / FOLDER for other in beside], durable=True)
        self._database_file = folder / "prompts.sqlite"
        self._database: sqlite3.Connection | None = None

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def frame(self, name: str) -> pl.DataFrame | None:
        path = self.file(name)
        if not path.exists():
            return None
        with _reading(path):
            require_known_version(
                int(pl.read_parquet_metadata(path)["rubricmill_format"]), path, _FRAME_VERSION
            )
            return pl.read_parquet(path, glob=False)

    def require_readable(self) -> None:
        for path in self.folder.glob("*.parquet"):
            self.frame(path.stem)
        if self._database_file.exists():
            with closing(self), _reading(self._database_file):
                if self._execute("PRAGMA quick_check") != [("ok",)]:
                    raise ValueError
                for name, size in self._marks():
                    if not self._texts.holds(name, int(size)):
                        raise DamagedText(self._texts.path(name))

    def discard_unnamed_texts(self) -> None:
        if self._texts.folder.exists():
            names = {name for name, _ in self._marks()}
            self._texts.keep_only(lambda opening: names)

    def _marks(self) -> Iterator[tuple[str, str]]:
        marked = self._connection().execute("SELECT value FROM decisions WHERE instr(value, ?)", [_MARKED])
        return (mark[:2] for (value,) in marked for mark in MARK.findall(value.decode()))

    def keep_frame(self, name: str, frame: pl.DataFrame, *, compress: bool = True) -> None:
        with replacing(self.file(name)) as temporary:
            frame.write_parquet(
                temporary,
                compression="zstd" if compress else "uncompressed",
                metadata={"rubricmill_format": str(_FRAME_VERSION)},
            )

    def get(self, kind: str, key: str) -> Any:
        found = self._execute("SELECT value FROM decisions WHERE kind=? AND key=?", kind, key)
        if not found:
            return None
        with _reading(self._database_file):
            value = orjson.loads(found[0][0])
            return _with_strings(value, self._texts.restored) if _MARKED in found[0][0] else value

    def keep(self, kind: str, key: str, value: object) -> None:
        written = orjson.dumps(value)
        if len(written) >= LONG or _MARKED in written:
            written = orjson.dumps(_with_strings(orjson.loads(written), self._texts.stowed))
        self._execute("REPLACE INTO decisions VALUES (?, ?, ?)", kind, key, written)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _execute(self, statement: str, *values: object) -> list[Any]:
        if self._database is None:
            self.folder.mkdir(parents=True, exist_ok=True)
        with _reading(self._database_file):
            return self._connection().execute(statement, values).fetchall()

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            path = self._database_file
            database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            require_known_version(
                database.execute("PRAGMA user_version").fetchone()[0], path, _DATABASE_VERSION
            )
            database.executescript(
                f"""PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
                PRAGMA user_version={_DATABASE_VERSION};
                CREATE TABLE IF NOT EXISTS decisions
                (kind TEXT, key TEXT, value BLOB, PRIMARY KEY (kind, key))"""
            )
            self._database = database
        return self._database
