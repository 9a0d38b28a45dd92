"""Texts as unit vectors: from the cache where it has them, else from the model."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from numpy.typing import NDArray

from rubricmill.core.hashing import digest
from rubricmill.stages.shared.embeddings.cache import VectorCache
from rubricmill.stages.shared.embeddings.model import encode, load

if TYPE_CHECKING:
    from rubricmill.runner.context import Context

PRESETS = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
TEXTS_A_WRITE = 2048

# Weights are shared in a process, and a tokenizer cannot serve two threads at once.
_LOCK = threading.Lock()


class Embedder:
    """Constructing one loads nothing, and neither does encoding texts that are all cached."""

    def __init__(self, model: str, cache: Path | None = None) -> None:
        self.model = PRESETS.get(model, model)
        self._cache_folder = cache

    @staticmethod
    def of(context: Context, model: str | None = None) -> Embedder:
        """A model as the recipe writes it, by default that for benchmarks, with the build's cache."""
        model = model or context.recipe.decontaminate.embedding_model
        folder = context.recipe.path(model)
        is_folder = model not in PRESETS and folder.is_dir()
        return Embedder(str(folder) if is_folder else model, context.workspace.cache)

    @cached_property
    def identity(self) -> object:
        """What decides the vectors, as JSON. A folder may be trained over, so its files count."""
        folder = Path(self.model)
        if not folder.is_dir():
            return self.model
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return [[str(path.relative_to(folder)), path.stat().st_size, path.stat().st_mtime] for path in files]

    @cached_property
    def _cache(self) -> VectorCache | None:
        if self._cache_folder is None:
            return None
        return VectorCache.at(self._cache_folder / "embeddings" / digest(self.identity))

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit row for each text. A text's row does not depend on the other texts."""
        if not texts:
            return np.zeros((0, 0), np.float32)
        keys = [xxhash.xxh3_64_intdigest(text.encode("utf-8", "replace")) for text in texts]
        with _LOCK:
            vectors = self._cache.get(keys) if self._cache else {}
            missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
            by_length = sorted(missing, key=lambda key: len(missing[key]))
            for start in range(0, len(by_length), TEXTS_A_WRITE):
                chunk = by_length[start : start + TEXTS_A_WRITE]
                fresh = encode(load(self.model), [missing[key] for key in chunk]).astype(np.float16)
                vectors.update(zip(chunk, fresh, strict=True))
                if self._cache:
                    self._cache.put(chunk, fresh)
        rows = np.array([vectors[key] for key in keys], np.float32)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
        return rows
