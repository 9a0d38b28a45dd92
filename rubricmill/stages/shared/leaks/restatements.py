"""Evidence that a text restates an item in other words."""

import numpy as np
import polars as pl

from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks.meaning import MeaningIndex
from rubricmill.stages.shared.leaks.stems import Stems
from rubricmill.stages.shared.leaks.text import Floats, Ints, Stream
from rubricmill.stages.shared.leaks.words import FLOOR, WordIndex

NEAREST = 2
"""Candidates that each search offers for a text."""
CROWD = range(2, 6)
"""The ranks, from 0, of the items that show how crowded a topic is. The nearest may have two views."""
USUAL_SIMILARITY = 0.35
"""Stands in for the crowd where an index is too small to have one."""
TEXTS_A_PRODUCT = 2048

_NO_MEANING = {
    "similarity": pl.lit(None, pl.Float64),
    "meaning_crowd": pl.lit(None, pl.Float64),
    "multilingual": pl.lit(False),
}


def _word_candidates(texts: Ints, views: Ints, overlaps: Floats, count: int) -> tuple[pl.DataFrame, Floats]:
    sizes = np.bincount(texts, minlength=count)
    ranks = np.arange(len(texts)) - (np.cumsum(sizes) - sizes)[texts]
    crowding = (ranks >= CROWD.start) & (ranks < CROWD.stop)
    crowd = FLOOR + np.bincount(texts[crowding], overlaps[crowding] - FLOOR, count) / len(CROWD)
    best = ranks < NEAREST
    return pl.DataFrame({"passage": texts[best], "view": views[best]}), crowd


def _with_meaning(
    meaning: MeaningIndex, passages: pl.Series, chosen: Ints, pairs: pl.DataFrame
) -> pl.DataFrame:
    """The chosen passages' pairs by words and their pairs by meaning, all with their similarity."""
    similar = meaning.similarities(passages.gather(chosen).to_list())
    last = min(CROWD.stop, similar.shape[1])
    nearest = np.argpartition(-similar, range(last), axis=1)[:, :last]
    beyond = np.take_along_axis(similar, nearest[:, CROWD.start :], axis=1) - USUAL_SIMILARITY
    crowd = USUAL_SIMILARITY + np.maximum(beyond, 0).sum(axis=1) / len(CROWD)

    by_meaning = [pl.DataFrame({"passage": chosen, "view": views}) for views in nearest.T[:NEAREST]]
    pairs = pl.concat([pairs.filter(pl.col("passage").is_in(chosen)), *by_meaning]).unique()
    rows = np.searchsorted(chosen, pairs["passage"].to_numpy())
    return pairs.with_columns(
        similarity=pl.Series(similar[rows, pairs["view"].to_numpy()], dtype=pl.Float64),
        meaning_crowd=pl.Series(crowd[rows], dtype=pl.Float64),
        multilingual=meaning.multilingual,
    )


class RestatementIndex:
    def __init__(self, views: pl.DataFrame, embedder: Embedder | None) -> None:
        self._words = WordIndex(Stream.of(views["plain"]), views["owner"].to_numpy())
        self._meaning = MeaningIndex(embedder, views["text"]) if embedder else None

    def evidence(self, passages: pl.Series, stream: Stream) -> pl.DataFrame:
        """A row for each passage and nearby view, with what `scores` needs."""
        bags = self._words.bags(Stems.of(stream))
        pairs, crowd = _word_candidates(*self._words.search(bags), len(passages))
        pairs = self._add_meaning(pairs, passages)
        texts, views = pairs["passage"].to_numpy(), pairs["view"].to_numpy()
        return pairs.with_columns(word_crowd=crowd[texts], **self._words.compare(bags, texts, views))

    def _add_meaning(self, pairs: pl.DataFrame, passages: pl.Series) -> pl.DataFrame:
        meaning = self._meaning
        if meaning is None:
            return pairs.with_columns(**_NO_MEANING)
        chosen = np.flatnonzero(meaning.reads(passages))
        found = [pairs.filter(~pl.col("passage").is_in(chosen)).with_columns(**_NO_MEANING)]
        for start in range(0, len(chosen), TEXTS_A_PRODUCT):
            found.append(_with_meaning(meaning, passages, chosen[start : start + TEXTS_A_PRODUCT], pairs))
        return pl.concat(found)
