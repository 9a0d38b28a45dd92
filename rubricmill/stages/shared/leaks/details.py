"""What a bag of words cannot show of a pair: its formulas and ideas, and what comes in which order."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist
from scipy import sparse

from rubricmill.stages.shared.leaks.notation import Notation
from rubricmill.stages.shared.leaks.sets import Members, SetIndex
from rubricmill.stages.shared.leaks.text import Floats, Ints, hashed, head_of

SMALL_NUMBERS = [head_of(digit) for digit in "012"]
"""They come and go in a rewording: `x^2`, `square`, `both`, `positive`."""


def _sets(notation: Notation) -> dict[str, Members]:
    numbers = notation.numbers
    is_small = np.isin(numbers.keys, SMALL_NUMBERS)
    first, second = numbers.keys[:-1], numbers.keys[1:]
    neighbours = Members(
        numbers.count, numbers.texts[1:], hashed(np.minimum(first, second), np.maximum(first, second))
    ).where(numbers.texts[1:] == numbers.texts[:-1])
    sets = {"signs": notation.signs(), "terms": notation.terms(), "values": numbers.where(~is_small)}
    signature = sets["signs"] + sets["terms"] + sets["values"] + neighbours
    return sets | {
        "small": numbers.where(is_small),
        "concepts": notation.concepts(),
        "phrases": notation.phrases(),
        "figures": notation.figures(),
        "neighbours": neighbours,
        "formula": signature,
    }


@dataclass(frozen=True)
class Details:
    """Of some texts, in the columns of one index."""

    rows: dict[str, sparse.csr_array]
    digits: sparse.csr_array
    """The values that are written in digits."""
    in_order: dict[str, NDArray[np.object_]]


class DetailIndex:
    def __init__(self, views: pl.Series, owners: Ints) -> None:
        notation = Notation(views)
        self._indexes = {name: SetIndex(sets, owners) for name, sets in _sets(notation).items()}
        self._views = self._details(notation, {name: index.items for name, index in self._indexes.items()})

    def read(self, plain: pl.Series) -> Details:
        notation = Notation(plain)
        rows = {name: self._indexes[name].rows(sets) for name, sets in _sets(notation).items()}
        return self._details(notation, rows)

    def _details(self, notation: Notation, rows: dict[str, sparse.csr_array]) -> Details:
        ordered = {"values": notation.numbers, "words": notation.words(), "wording": notation.wording}
        return Details(
            rows,
            self._indexes["values"].rows(notation.digits()).multiply(rows["values"]),
            {name: np.array(members.strings(), object) for name, members in ordered.items()},
        )

    def similarities(self, details: Details) -> dict[str, NDArray[np.float32]]:
        """A row for each text and a column for each view."""
        searched = ("formula", "values", "concepts", "phrases")
        return {name: self._indexes[name].cosines(details.rows[name]) for name in searched}

    def compare(self, details: Details, texts: Ints, views: Ints) -> dict[str, Floats]:
        measures: dict[str, Floats] = {}
        for name in ("signs", "terms", "values", "small", "concepts", "phrases", "figures", "neighbours"):
            measures |= self._indexes[name].compare(name, details.rows[name], texts, views)
        text, item = (details, texts), (self._views, views)
        for side, (one, places), (other, others) in (("text", text, item), ("item", item, text)):
            digits = one.digits[places]
            matched = digits.multiply(other.rows["values"][others])
            measures[f"{side}_digits_unmatched"] = digits.sum(axis=1) - matched.sum(axis=1)
            for name in ("words", "wording"):
                measures[f"{side}_{name}"] = np.fromiter(map(len, one.in_order[name][places]), float)
        for name, ours in details.in_order.items():
            theirs = self._views.in_order[name][views]
            measures[f"{name}_in_order"] = cpdist(ours[texts], theirs, scorer=LCSseq.similarity)
        return {name: values.astype(np.float64) for name, values in measures.items()}
