"""Writes that leave the old file or the new one, never half of one."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import digest


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to; it becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing_named(path: Path) -> Iterator[Path]:
    """`replacing` for a file that the user named on the command line."""
    try:
        with replacing(path) as temporary:
            yield temporary
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def stamp_of(paths: Iterable[Path]) -> str:
    """Changes when one of the files is written, added or removed. It reads none of them."""
    found = ((path, path.stat()) for path in sorted(paths) if path.is_file())
    return digest([(os.fsencode(path).hex(), stat.st_size, stat.st_mtime_ns) for path, stat in found])


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
