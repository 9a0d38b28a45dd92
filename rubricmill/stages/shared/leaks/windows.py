"""How much of each item's text another text holds, by runs of 16 letters."""

import numpy as np
import polars as pl
from scipy import sparse

from rubricmill.stages.shared.leaks.text import Floats, Ints, Keys, KeyTable, Stream, hashed

WINDOW = 16
STRIDE = 5
WORTH_A_LOOK = 0.3
BOILERPLATE = 8
"""A window is left out of an item when this many times more items hold it than hold the item's rarest."""


def _windows(letters: Stream, texts: Ints, stride: int) -> tuple[Ints, Keys]:
    """The windows of the chosen texts, each with the place of its text in `texts`."""
    lengths = letters.lengths[texts]
    counts = np.maximum((lengths - WINDOW) // stride + 1, 0)
    first = letters.ends[texts] - lengths - (np.cumsum(counts) - counts) * stride
    positions = np.repeat(first, counts) + np.arange(counts.sum()) * stride
    keys = hashed(letters.eights[positions], letters.eights[positions + 8])
    return np.repeat(np.arange(len(texts)), counts), keys


class WindowIndex:
    """Windows ignore digits, spaces and punctuation, so they need no words and outlast reformatting."""

    def __init__(self, letters: Stream, owners: Ints) -> None:
        texts, keys = _windows(letters, np.arange(len(owners)), 1)
        self._table = KeyTable(keys)
        holders, weight = pl.col("holders"), pl.col("holders").cast(pl.Float64) ** -2
        postings = (
            pl.DataFrame({"window": self._table.find(keys), "text": texts, "owner": owners[texts]})
            .unique(["window", "text"], maintain_order=True)
            .with_columns(holders=pl.col("owner").n_unique().over("window"))
            .filter(holders <= BOILERPLATE * holders.min().over("text"))
            .select("window", "text", share=weight / weight.sum().over("text"))
        )
        window, text, share = (column.to_numpy() for column in postings)
        self._shares = sparse.csr_array((share, (window, text)), (len(self._table), len(owners)))

    def _held(self, letters: Stream, texts: Ints, stride: int) -> sparse.coo_array:
        rows, keys = _windows(letters, texts, stride)
        windows = self._table.find(keys)
        known = np.flatnonzero(windows >= 0)
        shape = len(texts), len(self._table)
        held = sparse.csr_array((np.ones(len(known)), (rows[known], windows[known])), shape)
        held.data[:] = stride
        return (held @ self._shares).tocoo()

    def coverage(self, letters: Stream, least: float) -> tuple[Ints, Ints, Floats]:
        """Text, item and share of the pairs where the text holds at least `least` of the item."""
        sampled = self._held(letters, np.arange(len(letters.ends)), STRIDE)
        texts = np.unique(sampled.row[sampled.data >= WORTH_A_LOOK]).astype(np.int64)
        exact = self._held(letters, texts, 1)
        shares = exact.data.round(4)
        enough = shares >= least
        return texts[exact.row[enough]], exact.col[enough], shares[enough]
