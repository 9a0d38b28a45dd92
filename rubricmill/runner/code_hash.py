"""A hash of a stage's code, so that no table outlives a change to the code that made it."""

import re
from functools import cache
from pathlib import Path

from rubricmill.core.hashing import digest, file_sha256

_LIBRARY = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^\s*from rubricmill\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def code_hash(file: Path) -> str:
    """Of the file's package, and of every package of the library that is imported from there, in turn.

    Whole packages count, since they also hold templates, weights, and modules that only a subprocess runs.
    """
    file = file.resolve()
    inside = file.is_relative_to(_LIBRARY)
    waiting = [_package_of(file.relative_to(_LIBRARY).with_suffix("").parts) if inside else file]
    hashes: dict[Path, str] = {}
    while waiting:
        if (package := waiting.pop()) not in hashes:
            hashes[package], imported = _read(package)
            waiting += imported
    return digest(sorted(hashes.values()))


def _package_of(module: tuple[str, ...]) -> Path:
    """Each stage is one, and so is each thing that stages share."""
    depth = 3 if module[:2] == ("stages", "shared") else 2 if module[0] == "stages" else 1
    path = _LIBRARY.joinpath(*module[:depth])
    return path if path.is_dir() else path.with_suffix(".py")


@cache
def _read(package: Path) -> tuple[str, set[Path]]:
    found = package.rglob("*") if package.is_dir() else [package]
    files = sorted(path for path in found if path.is_file() and path.suffix != ".pyc" and path.name[0] != ".")
    imported = {
        _package_of((*module.split("."), name))
        for path in files
        if path.suffix == ".py"
        for module, names in _IMPORT.findall(path.read_text("utf-8"))
        for name in re.findall(r"\w+", names)
    }
    return digest(
        [(path.relative_to(package.parent).as_posix(), file_sha256(path)) for path in files]
    ), imported
