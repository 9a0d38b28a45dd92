"""The items that share the most stems with a text."""

import numpy as np
import polars as pl
from scipy import sparse

from rubricmill.leaks.stems import Stems
from rubricmill.leaks.text import Floats, Ints, KeyTable, Stream

UNSEEN_COLUMNS = 2**16
FLOOR = 0.12
"""Overlap below this is what unrelated texts have."""


class WordIndex:
    """A stem weighs 1 if at most one item has it, and less the more items do."""

    def __init__(self, views: Stream, owners: Ints) -> None:
        stems = Stems.of(views)
        self._table = KeyTable(stems.keys)
        self._views = self.bags(stems)
        self._is_number = np.zeros(self._views.shape[1], bool)
        self._is_number[self._columns(stems)] = stems.is_number
        self._is_number[len(self._table) + UNSEEN_COLUMNS :] = True

        view, column = self._views.nonzero()
        held = pl.DataFrame({"owner": owners[view], "column": column}).unique()
        counts = np.maximum(np.bincount(held["column"], minlength=self._views.shape[1]), 1)
        items = len(np.unique(owners))
        self._weights = 1 - np.log(counts) / np.log(items + 20)
        self._number_weights = self._weights * self._is_number
        self._squares = self._weights**2
        present = self._views.sign()

        # Common stems say little and make up most of the work, so the search leaves them out.
        searched = np.where(counts <= max(50, items // 25), self._squares, 0)
        scaled = present.multiply(searched).multiply(1 / np.sqrt(present @ self._squares + 1e-9)[:, None])
        self._postings = sparse.csr_array(scaled.T, dtype=np.float32)
        self._postings.eliminate_zeros()

    def _columns(self, stems: Stems) -> Ints:
        places = self._table.find(stems.keys)
        unseen = len(self._table) + (stems.keys >> np.uint64(48)).view(np.int64)
        return np.where(places >= 0, places, unseen + UNSEEN_COLUMNS * stems.is_number)

    def bags(self, stems: Stems) -> sparse.csr_array:
        """A row for each text, with the count of each of its stems."""
        shape = len(stems.offsets) - 1, len(self._table) + 2 * UNSEEN_COLUMNS
        columns, offsets = self._columns(stems).astype(np.int32), stems.offsets.astype(np.int32)
        bags = sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape)
        bags.sum_duplicates()
        return bags

    def search(self, bags: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
        """Text, view and overlap of the pairs above `FLOOR`, by text and then best first."""
        present = bags.sign()
        products = present @ self._postings
        norms = np.sqrt(present @ self._squares + 1e-9)
        least = np.repeat((FLOOR * norms).astype(np.float32), np.diff(products.indptr))
        above = np.flatnonzero(products.data > least)
        texts = np.searchsorted(products.indptr, above, side="right") - 1
        views, overlaps = products.indices[above].astype(np.int64), products.data[above] / norms[texts]
        order = np.argsort(texts - overlaps / 2, kind="stable")
        return texts[order], views[order], overlaps[order]

    def compare(self, bags: sparse.csr_array, texts: Ints, views: Ints) -> dict[str, Floats]:
        """For each pair, the weight of the words and of the numbers in the text, in the view and in both."""
        ours, theirs = bags[texts], self._views[views]
        sides = {"text": ours, "item": theirs, "shared": ours.minimum(theirs)}
        weighed = {}
        for side, stems in sides.items():
            present = stems.sign()
            weighed[f"{side}_weight"] = present @ self._weights
            weighed[f"{side}_number_weight"] = present @ self._number_weights
            weighed[f"{side}_numbers"] = stems @ self._is_number.astype(float)
        return weighed
