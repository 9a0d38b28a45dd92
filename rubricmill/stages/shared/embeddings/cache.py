"""Vectors on disk. Each process appends to files of its own, so machines share the folder with no lock."""

from __future__ import annotations

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FORMAT = "v1"
_NAME = re.compile(r"\w+\.\d+\.keys")


def _is_unit(row: NDArray[np.float16]) -> bool:
    """Every stored vector has length 1, so any other row is damaged, and its text is embedded again."""
    with np.errstate(invalid="ignore"):
        return bool(abs(np.square(row, dtype=np.float32).sum() - 1) < 0.01)


class VectorCache:
    """`NAME.WIDTH.keys` holds 64-bit keys, and `NAME.WIDTH.vectors` their float16 rows in the same order."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / FORMAT
        self._rows: dict[Path, dict[int, int]] = {}
        self._keys_read: dict[Path, int] = defaultdict(int)
        self._own: tuple[int, Path] | None = None

    @staticmethod
    @cache
    def at(folder: Path) -> VectorCache:
        return VectorCache(folder)

    def get(self, keys: Sequence[int]) -> dict[int, NDArray[np.float16]]:
        self._read_new_keys()
        found: dict[int, NDArray[np.float16]] = {}
        wanted = set(keys)
        for path, rows in self._rows.items():
            if held := sorted(wanted & rows.keys(), key=rows.__getitem__):
                size = 2 * int(path.suffixes[0][1:])
                with path.with_suffix(".vectors").open("rb") as file:
                    for key in held:
                        file.seek(rows[key] * size)
                        data = file.read(size)
                        if len(data) == size and _is_unit(row := np.frombuffer(data, "<f2")):
                            found[key] = row
                wanted -= found.keys()
        return found

    def put(self, keys: Sequence[int], vectors: NDArray[np.float16]) -> None:
        own, self._own = self._own, None  # A write that fails leaves a ragged file, which is not added to.
        if own is None or own[0] != os.getpid() or not own[1].exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            own = os.getpid(), self._folder / f"{uuid.uuid4().hex}.{vectors.shape[1]}.keys"
        # Vectors reach the disk first, so no key ever points at a row that is not there.
        with own[1].with_suffix(".vectors").open("ab") as file:
            file.write(vectors.astype("<f2").tobytes())
            file.flush()
            os.fsync(file.fileno())
        with own[1].open("ab") as file:
            file.write(np.array(keys, "<u8").tobytes())
        self._own = own

    def _read_new_keys(self) -> None:
        named = (path for path in sorted(self._folder.glob("*.keys")) if _NAME.fullmatch(path.name))
        paths = [path for path in named if path.with_suffix(".vectors").is_file()]
        self._rows = {path: self._rows.get(path, {}) for path in paths}
        for path, rows in self._rows.items():
            first, total = self._keys_read[path], path.stat().st_size // 8
            if total > first:
                keys = np.fromfile(path, "<u8", count=total - first, offset=8 * first)
                rows.update(zip(keys.tolist(), range(first, total), strict=True))
                self._keys_read[path] = total
