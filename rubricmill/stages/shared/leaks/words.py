"""The items that share the most stems with a text."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from rubricmill.stages.shared.leaks.sets import UNSEEN_COLUMNS, holders_of, rarity_among
from rubricmill.stages.shared.leaks.stems import Stems
from rubricmill.stages.shared.leaks.text import Floats, Ints, KeyTable, Stream

FLOOR = 0.1
"""Overlap below this is what unrelated texts have."""
COMMON_WORDS = 8000
OTHER_SCRIPT_RARITY = 0.6
"""What an average English stem has."""


def _common_english() -> tuple[Stems, Floats]:
    """The stems of common words, each with its word's share of English text."""
    from wordfreq import get_frequency_dict

    shares = {word: share for word, share in get_frequency_dict("en", "small").items() if word.isascii()}
    words = [word for word in shares if word.isalpha()][:COMMON_WORDS]
    stems = Stems.of(Stream.of(pl.Series(words)))
    return stems, np.repeat([shares[word] for word in words], np.diff(stems.offsets))


def rarity_of(shares: Floats) -> Floats:
    """Up to 1, for words with these shares of English text."""
    zipf: Floats = 9 + np.log10(shares + 1e-9)
    return np.clip((6.5 - zipf) / 3, 0.15, 1)


class WordIndex:
    """A stem weighs 1 if it is rare both in the index and in English, and less as it is common in either."""

    def __init__(self, views: Stream, owners: Ints) -> None:
        stems, (english, shares) = Stems.of(views), _common_english()
        self._table = KeyTable(np.concatenate([stems.keys, english.keys]))
        self._views = self.bags(stems)
        width = self._views.shape[1]

        kinds = np.repeat(
            [Stems.LATIN, *Stems.KINDS], [len(self._table), *[UNSEEN_COLUMNS] * len(Stems.KINDS)]
        )
        for known in (stems, english):
            kinds[self._columns(known)] = known.kinds
        self._is_number = (kinds == Stems.NUMBER).astype(np.float64)
        in_english = rarity_of(np.bincount(self._columns(english), shares, width).astype(np.float64))
        rarity = np.choose(kinds, [in_english, 1, OTHER_SCRIPT_RARITY])

        holders, items = holders_of(self._views, owners), len(np.unique(owners))
        self._weights = rarity * rarity_among(holders, owners)
        self._number_weights = self._weights * self._is_number
        self._squares = self._weights**2
        # Names and unusual things, which a problem keeps when its numbers change.
        self._rare = (self._weights - self._number_weights) ** 3

        # Stems that many items hold say little and make up most of the work, so the search leaves them out.
        searched = np.where(holders <= max(60, items // 20), self._squares, 0)
        self._postings, self._all_postings = (
            sparse.csr_array(self._unit(self._views).multiply(weights).T, dtype=np.float32)
            for weights in (searched, self._squares)
        )
        self._postings.eliminate_zeros()

    def _columns(self, stems: Stems) -> Ints:
        places = self._table.find(stems.keys)
        unseen = (
            len(self._table) + (stems.keys >> np.uint64(48)).view(np.int64) + UNSEEN_COLUMNS * stems.kinds
        )
        return np.where(places >= 0, places, unseen)

    def bags(self, stems: Stems) -> sparse.csr_array:
        """A row for each text, with the count of each of its stems."""
        shape = len(stems.offsets) - 1, len(self._table) + len(Stems.KINDS) * UNSEEN_COLUMNS
        columns, offsets = self._columns(stems).astype(np.int32), stems.offsets.astype(np.int32)
        bags = sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape)
        bags.sum_duplicates()
        return bags

    def search(self, bags: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
        """Text, view and overlap of the pairs above `FLOOR`, by text and then best first."""
        overlaps = self._unit(bags) @ self._postings
        above = np.flatnonzero(overlaps.data > FLOOR)
        texts = np.repeat(np.arange(bags.shape[0]), np.diff(np.searchsorted(above, overlaps.indptr)))
        views, values = overlaps.indices[above].astype(np.int64), overlaps.data[above].astype(np.float64)
        order = np.argsort(texts - values / 2, kind="stable")
        return texts, views[order], values[order]

    def cosines(self, bags: sparse.csr_array) -> NDArray[np.float32]:
        """A row for each text and a column for each view."""
        cosines: NDArray[np.float32] = (self._unit(bags) @ self._all_postings).toarray()
        return cosines

    def _unit(self, bags: sparse.csr_array) -> sparse.csr_array:
        present = _present(bags)
        norms = np.sqrt(present @ self._squares + 1e-9).astype(np.float32)
        present.data /= np.repeat(norms, np.diff(present.indptr))
        return present

    def compare(self, bags: sparse.csr_array, texts: Ints, views: Ints) -> dict[str, Floats]:
        """For each pair, what the text has, what the item has and what they share."""
        ours, theirs = bags[texts], self._views[views]
        measures = {}
        for side, stems in {"text": ours, "item": theirs, "shared": ours.minimum(theirs)}.items():
            present = _present(stems)
            measures[f"{side}_weight"] = present @ self._weights
            measures[f"{side}_number_weight"] = present @ self._number_weights
            measures[f"{side}_rare"] = present @ self._rare
            measures[f"{side}_numbers"] = stems @ self._is_number
        return measures


def _present(bags: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.ones_like(bags.data), bags.indices, bags.indptr), bags.shape)
