"""Sets of hashed keys, in which a member weighs less the more items have it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray
from scipy import sparse

from rubricmill.stages.shared.leaks.text import Floats, Ints, Keys, KeyTable, hashed

UNSEEN_COLUMNS = 2**16
"""Keys that an index does not know are spread over this many columns, so that each still counts once."""


@dataclass(frozen=True)
class Members:
    """A list of keys for each of `count` texts, as one array."""

    count: int
    texts: Ints
    keys: Keys

    @staticmethod
    def of(sets: Sequence[Collection[str]]) -> "Members":
        keys = [xxhash.xxh3_64_intdigest(each.encode(errors="replace")) for one in sets for each in one]
        texts = np.repeat(np.arange(len(sets)), [len(one) for one in sets])
        return Members(len(sets), texts, np.array(keys, np.uint64))

    def __add__(self, other: "Members") -> "Members":
        return Members(self.count, np.append(self.texts, other.texts), np.append(self.keys, other.keys))

    def where(self, chosen: NDArray[np.bool_] | Ints) -> "Members":
        return Members(self.count, self.texts[chosen], self.keys[chosen])

    @property
    def offsets(self) -> Ints:
        return np.searchsorted(self.texts, np.arange(self.count + 1))

    def firsts(self) -> "Members":
        """Each key at its first place in its text."""
        return self.where(
            pl.Series(hashed(self.keys, self.texts.view(np.uint64))).is_first_distinct().to_numpy()
        )

    def strings(self) -> list[str]:
        """A character for each key, so that two lists can be aligned as text."""
        codes = (hashed(self.keys, self.keys) >> np.uint64(45)).astype("<u4") + np.uint32(2**16)
        joined = codes.tobytes().decode("utf-32-le")
        return [joined[start:end] for start, end in pairwise(self.offsets.tolist())]


def holders_of(rows: sparse.csr_array, owners: Ints) -> Ints:
    """For each column the items that have it, and at least one. Rows with one owner are one item."""
    row, column = rows.nonzero()
    held = pl.DataFrame({"owner": owners[row], "column": column}).unique()
    return np.maximum(np.bincount(held["column"], minlength=rows.shape[1]), 1)


def rarity_among(holders: Ints, owners: Ints) -> Floats:
    rarity: Floats = 1 - np.log(holders) / np.log(len(np.unique(owners)) + 20)
    return rarity


class SetIndex:
    def __init__(self, sets: Members, owners: Ints | None = None) -> None:
        owners = np.arange(sets.count) if owners is None else owners
        self._table = KeyTable(hashed(sets.keys, sets.keys))
        self.items = self.rows(sets)
        self.weights = rarity_among(holders_of(self.items, owners), owners)
        self._squares = self.weights**2
        self._postings = sparse.csr_array(self.items.multiply(self._squares).T, dtype=np.float32)
        self._norms = self._norms_of(self.items)

    def rows(self, sets: Members) -> sparse.csr_array:
        """A row for each set, with 1 in the column of each member."""
        keys = hashed(sets.keys, sets.keys)
        places, known = self._table.find(keys), len(self._table)
        columns = np.where(places >= 0, places, known + (keys >> np.uint64(48)).view(np.int64))
        entries = np.ones(len(keys), np.float32), (sets.texts.astype(np.int32), columns.astype(np.int32))
        rows = sparse.csr_array(entries, (sets.count, known + UNSEEN_COLUMNS))
        rows.data[:] = 1
        return rows

    def shared(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        """A column for each item, with the squared weights that it and the row both have."""
        weights: NDArray[np.float32] = (rows @ self._postings).toarray()
        return weights

    def cosines(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        cosines = self.shared(rows)
        cosines /= self._norms_of(rows)[:, None]
        cosines /= self._norms
        return cosines

    def compare(self, name: str, rows: sparse.csr_array, texts: Ints, items: Ints) -> dict[str, Floats]:
        """For each pair, the weight that the text has, that the item has and that they share."""
        ours, theirs = rows[texts], self.items[items]
        sides = {"text": ours, "item": theirs, "shared": ours.multiply(theirs)}
        return {f"{side}_{name}": members @ self.weights for side, members in sides.items()}

    def _norms_of(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        norms: NDArray[np.float32] = np.sqrt(rows @ self._squares + 1e-9).astype(np.float32)
        return norms
