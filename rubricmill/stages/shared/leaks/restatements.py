"""Evidence that a text restates an item in other words."""

import numpy as np
import polars as pl
from scipy import sparse

from rubricmill.stages.shared.leaks.details import DetailIndex
from rubricmill.stages.shared.leaks.meaning import MeaningIndex
from rubricmill.stages.shared.leaks.nearest import CROWD, NEAREST, TEXTS_A_PRODUCT, nearest, weighed
from rubricmill.stages.shared.leaks.stems import Stems
from rubricmill.stages.shared.leaks.text import Floats, Ints, Stream
from rubricmill.stages.shared.leaks.words import FLOOR, WordIndex

NEARNESS = {"gist": 1, "said": 1, "formula": 0.8, "values": 0.3, "concepts": 0.3, "phrases": 1.5}
LEAST_LEAD = 0.08
"""A leak stands out from the other items of its topic."""

_ENGLISH = r"(?i)\b(?:the|of|and|is|to|what|how|if|are|for|that|with|find|let)\b"


def _word_candidates(texts: Ints, views: Ints, overlaps: Floats, count: int) -> tuple[pl.DataFrame, Floats]:
    sizes = np.bincount(texts, minlength=count)
    ranks = np.arange(len(texts)) - (np.cumsum(sizes) - sizes)[texts]
    crowding = (ranks >= CROWD.start) & (ranks < CROWD.stop)
    crowd = FLOOR + np.bincount(texts[crowding], overlaps[crowding] - FLOOR, count) / len(CROWD)
    best = ranks < NEAREST
    return pl.DataFrame({"passage": texts[best], "view": views[best]}), crowd


class RestatementIndex:
    def __init__(self, views: pl.DataFrame, meaning: MeaningIndex | None) -> None:
        owners = views["owner"].to_numpy()
        self._texts = views["text"]
        self._words = WordIndex(Stream.of(views["plain"]), owners)
        self._meaning = meaning
        self._vectors = None
        if meaning:
            self._details = DetailIndex(views["plain"], owners)
            self.gist = meaning.gist_of(self._texts.to_list(), owners)
            self._readable = meaning.reads(self._texts)
            # A translation shares no token with its item, so only the model itself can pair them.
            self._vectors = meaning.vectors(self._texts.to_list()) if meaning.multilingual else None

    def evidence(self, passages: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """Pairs of a passage and a nearby view: by words alone, and by all that a model's tokens can add.

        The first says of each pair whether the model `reads` its passage.
        """
        bags = self._bags(passages)
        pairs, crowd = _word_candidates(*self._words.search(bags), passages.height)
        reads = self._meaning.reads(passages["passage"]) if self._meaning else np.zeros(passages.height, bool)
        chosen, texts = np.flatnonzero(reads), pairs["passage"].to_numpy()
        by_words = self._compared(pairs, bags).with_columns(word_crowd=crowd[texts], reads=reads[texts])
        parts = [
            self._read(passages, chosen[start : start + TEXTS_A_PRODUCT], bags)
            for start in range(0, len(chosen), TEXTS_A_PRODUCT)
        ]
        return by_words, pl.concat(parts) if parts else None

    def translations(self, passages: pl.DataFrame) -> pl.DataFrame | None:
        """The same by the vectors of a multilingual model, which has to read every passage."""
        if self._meaning is None or self._vectors is None or passages.is_empty():
            return None
        bags = self._bags(passages)
        found = []
        for start in range(0, passages.height, TEXTS_A_PRODUCT):
            texts = passages["passage"][start : start + TEXTS_A_PRODUCT].to_list()
            similar = self._meaning.scaled(self._meaning.vectors(texts) @ self._vectors.T)
            # Names and numbers lead to an item too.
            ranking = similar + self._words.cosines(bags[start : start + len(texts)])
            found.append(
                nearest(ranking, NEAREST, similarity=similar).with_columns(pl.col("passage") + start)
            )
        pairs = self._compared(pl.concat(found), bags)
        ours, theirs = passages["passage"].gather(pairs["passage"]), self._texts.gather(pairs["view"])
        # Names can be most of a short problem's rare words, and a translation keeps them.
        is_foreign = ~ours.str.contains(_ENGLISH) & (ours.str.count_matches(r"\p{L}{2,}") >= 10)
        return pairs.with_columns(only_item_is_english=is_foreign & theirs.str.contains(_ENGLISH))

    def _bags(self, passages: pl.DataFrame) -> sparse.csr_array:
        return self._words.bags(Stems.of(Stream.of(passages["plain"])))

    def _compared(self, pairs: pl.DataFrame, bags: sparse.csr_array) -> pl.DataFrame:
        texts, views = pairs["passage"].to_numpy(), pairs["view"].to_numpy()
        return pairs.with_columns(**self._words.compare(bags, texts, views))

    def _read(self, passages: pl.DataFrame, chosen: Ints, bags: sparse.csr_array) -> pl.DataFrame:
        details = self._details.read(passages["plain"].gather(chosen))
        measures = {
            "gist": self.gist.similarities(passages["passage"].gather(chosen).to_list()),
            "said": self._words.cosines(bags[chosen]),
            **self._details.similarities(details),
        }
        nearness = weighed(measures, NEARNESS) * self._readable
        pairs = nearest(nearness, NEAREST, nearness=nearness, **measures)
        pairs = pairs.filter(pl.col("nearness") - pl.col("nearness_crowd") >= LEAST_LEAD)
        rows, views = pairs["passage"].to_numpy(), pairs["view"].to_numpy()
        return self._compared(pairs.with_columns(passage=chosen[rows]), bags).with_columns(
            **self._details.compare(details, rows, views),
            ours=passages["passage"].gather(chosen[rows]),
            theirs=self._texts.gather(views),
            indexed=views,
        )
