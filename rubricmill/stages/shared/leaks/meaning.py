"""Similarity by embeddings, on one scale for every model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rubricmill.stages.shared.embeddings import Embedder

_UNRELATED = [
    "How long should I boil an egg so that the yolk stays soft?",
    "Prove that the sum of two odd integers is even.",
    "Write a function that reverses a linked list.",
    "Why did the Western Roman Empire fall?",
    "Draft a polite email that asks my landlord to fix the heating.",
    "Which organ filters the blood?",
]
_FIRST_TRANSLATED = [
    "鸡蛋要煮多久蛋黄才能保持软嫩？",
    "Сколько нужно варить яйцо, чтобы желток остался жидким?",
]
_OTHER_SCRIPT = r"[\p{L}&&[^\p{Latin}\p{Greek}]]"
# Products of whole numbers this small are exact in float32, so no batch can change a cosine's last bit.
_GRID = 2048


class MeaningIndex:
    def __init__(self, embedder: Embedder, views: pl.Series) -> None:
        self._embedder = embedder
        probes = embedder.encode(_UNRELATED + _FIRST_TRANSLATED)
        cosines = probes @ probes.T
        # Some models put unrelated texts at 0, others at 0.7.
        self._unrelated = round(float(cosines[np.triu_indices(len(_UNRELATED), 1)].mean()), 3)
        translated = (cosines[0, len(_UNRELATED) :].max() - self._unrelated) / (1 - self._unrelated)
        self.multilingual = bool(translated > 0.5)
        self._views = self._on_grid(views.to_list())
        self.readable_views = self.reads(views)

    def _on_grid(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.round(self._embedder.encode(texts) * _GRID)

    def reads(self, texts: pl.Series) -> NDArray[np.bool_]:
        """To an English model, all Chinese looks alike."""
        if self.multilingual:
            return np.ones(len(texts), bool)
        return (texts.str.count_matches(_OTHER_SCRIPT) * 5 <= texts.str.len_chars()).to_numpy()

    def similarities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text and a column for each view: 0 is unrelated, 1 is the same."""
        cosines = self._on_grid(texts) @ self._views.T / _GRID**2
        return np.where(self.readable_views, (cosines - self._unrelated) / (1 - self._unrelated), 0)
