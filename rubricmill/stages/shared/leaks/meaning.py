"""Similarity by embeddings, on one scale for every model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.embeddings.lexicon import GRID, lexicon_of
from rubricmill.stages.shared.leaks.gist import GistIndex
from rubricmill.stages.shared.leaks.text import Floats, Ints, is_latin, without_figures

CHARACTERS_COMPARED = 600
"""A text's opening shows its matter, and the model's time grows with its length."""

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


class MeaningIndex:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        probes = embedder.encode(_UNRELATED + _FIRST_TRANSLATED)
        cosines = probes @ probes.T
        # Some models put unrelated texts at 0, others at 0.7.
        self._unrelated = round(float(cosines[np.triu_indices(len(_UNRELATED), 1)].mean()), 3)
        translated = (cosines[0, len(_UNRELATED) :].max() - self._unrelated) / (1 - self._unrelated)
        self.multilingual = bool(translated > 0.5)

    def gist_of(self, texts: Sequence[str], owners: Ints) -> GistIndex:
        return GistIndex(lexicon_of(self._embedder.model), texts, owners)

    def reads(self, texts: pl.Series) -> NDArray[np.bool_]:
        """To an English model, all Chinese looks alike."""
        if self.multilingual:
            return np.ones(len(texts), bool)
        return pl.select(is_latin(pl.lit(texts))).to_series().to_numpy()

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """This runs the model, which takes a hundred times as long as all else."""
        return np.round(self._embedder.encode(texts) * GRID)

    def scaled(self, products: NDArray[np.float32]) -> Floats:
        """0 is unrelated, and 1 is the same."""
        return (products.astype(np.float64) / GRID**2 - self._unrelated) / (1 - self._unrelated)

    def compared(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds the `similarity` of the texts in `ours` and `theirs`."""
        texts = without_figures(pl.concat([pairs["ours"], pairs["theirs"]])).str.head(CHARACTERS_COMPARED)
        vectors = self.vectors(texts.to_list())
        products = (vectors[: pairs.height] * vectors[pairs.height :]).sum(axis=1)
        return pairs.with_columns(similarity=self.scaled(products))
