"""A first look at meaning that runs no model: texts as weighted bags of a model's token vectors."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from rubricmill.stages.shared.embeddings.lexicon import GRID, Lexicon, on_grid
from rubricmill.stages.shared.leaks.blas import one_thread
from rubricmill.stages.shared.leaks.sets import holders_of, rarity_among
from rubricmill.stages.shared.leaks.stems import STOP_WORDS
from rubricmill.stages.shared.leaks.text import Ints
from rubricmill.stages.shared.leaks.words import rarity_of

SIGN_WEIGHT = 0.2
UNRELATED, SYNONYMS = 0.2, 0.6
"""The cosines of two tokens between which one counts more and more as the other."""


class GistIndex:
    def __init__(self, lexicon: Lexicon, texts: Sequence[str], owners: Ints) -> None:
        from wordfreq import get_frequency_dict

        self._lexicon = lexicon
        shares = get_frequency_dict("en", "small")
        rarity, self._is_word = np.zeros((2, len(lexicon.vectors)))
        spelled = {
            place: token.lstrip("#▁Ġ").lower() for token, place in lexicon.tokenizer.get_vocab().items()
        }
        words = {place: word for place, word in spelled.items() if word.isalpha() and len(word.encode()) > 1}
        rarity[list(spelled)] = [1 if token.isdigit() else SIGN_WEIGHT for token in spelled.values()]
        rarity[list(words)] = rarity_of(np.array([shares.get(word, 0) for word in words.values()]))
        self._is_word[[place for place, word in words.items() if word not in STOP_WORDS]] = 1

        self._weights = np.ones(len(rarity), np.float32)
        self._weights *= rarity * rarity_among(holders_of(self._bags_of(texts), owners), owners)
        self._bags = self._bags_of(texts)
        self._vectors = on_grid(self._bags @ lexicon.vectors)

    def _bags_of(self, texts: Sequence[str]) -> sparse.csr_array:
        """A row for each text, with the weight of each token that it has."""
        tokens = self._lexicon.tokens(texts)
        offsets = np.cumsum([0, *map(len, tokens)])
        columns = np.fromiter(chain.from_iterable(tokens), np.int64, offsets[-1])
        shape = len(texts), len(self._weights)
        bags = sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape)
        bags.sum_duplicates()
        bags.data = np.sqrt(bags.data) * self._weights[bags.indices]
        return bags

    @one_thread()
    def similarities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text and a column for each view."""
        return on_grid(self._bags_of(texts) @ self._lexicon.vectors) @ self._vectors.T / GRID**2

    @one_thread()
    def aligned(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds the weight of each side's words, and how much of it has a like word on the other.

        A pair has a text as `ours`, and the place of the `indexed` one.
        """
        rows = {text: row for row, text in enumerate(pairs["ours"].unique())}
        bags, measures = self._bags_of(list(rows)), np.zeros((4, pairs.height))
        for place, (text, view) in enumerate(pairs["ours", "indexed"].iter_rows()):
            ours, theirs = self._words(bags, rows[text]), self._words(self._bags, view)
            cosines = self._lexicon.vectors[ours] @ self._lexicon.vectors[theirs].T / GRID**2
            alike = ((cosines - UNRELATED) / (SYNONYMS - UNRELATED)).clip(0, 1)
            text_weights, item_weights = self._weights[ours], self._weights[theirs]
            measures[:, place] = (
                text_weights.sum(),
                item_weights.sum(),
                (alike.max(axis=1, initial=0) * text_weights).sum(),
                (alike.max(axis=0, initial=0) * item_weights).sum(),
            )
        names = "text_tokens", "item_tokens", "text_aligned", "item_aligned"
        return pairs.with_columns(map(pl.Series, names, measures))

    def _words(self, bags: sparse.csr_array, row: int) -> Ints:
        tokens: Ints = bags.indices[bags.indptr[row] : bags.indptr[row + 1]]
        return tokens[self._is_word[tokens] > 0]
