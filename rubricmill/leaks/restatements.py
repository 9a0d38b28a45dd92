"""Evidence that a text restates an item in other words."""

import numpy as np
import polars as pl

from rubricmill.embeddings import Embedder
from rubricmill.leaks.meaning import MeaningIndex
from rubricmill.leaks.stems import Stems
from rubricmill.leaks.text import Floats, Ints, Stream
from rubricmill.leaks.words import FLOOR, WordIndex

NEAREST = 2
"""Candidates that each search offers for a text."""
CROWD = range(2, 6)
"""The ranks, from 0, of the items that show how crowded a topic is. An item may have two views."""
USUAL_SIMILARITY = 0.35
"""Stands in for the crowd where an index is too small to have one."""
TEXTS_A_PRODUCT = 512


def _word_candidates(texts: Ints, views: Ints, overlaps: Floats, count: int) -> tuple[pl.DataFrame, Floats]:
    ranks = np.arange(len(texts)) - np.searchsorted(texts, texts)
    crowding = (ranks >= CROWD.start) & (ranks < CROWD.stop)
    crowd = FLOOR + np.bincount(texts[crowding], overlaps[crowding] - FLOOR, count) / len(CROWD)
    best = ranks < NEAREST
    return pl.DataFrame({"passage": texts[best], "view": views[best]}), crowd


class RestatementIndex:
    def __init__(self, views: pl.DataFrame, embedder: Embedder | None) -> None:
        self._words = WordIndex(Stream.of(views["plain"]), views["owner"].to_numpy())
        self._meaning = MeaningIndex(embedder, views["text"]) if embedder else None

    def evidence(self, passages: pl.Series, stream: Stream) -> pl.DataFrame:
        """A row for each passage and nearby view, with what `scores` needs."""
        bags = self._words.bags(Stems.of(stream))
        pairs, crowd = _word_candidates(*self._words.search(bags), len(passages))
        pairs = self._with_meaning(pairs, passages)
        texts, views = pairs["passage"].to_numpy(), pairs["view"].to_numpy()
        return pairs.with_columns(word_crowd=crowd[texts], **self._words.compare(bags, texts, views))

    def _with_meaning(self, pairs: pl.DataFrame, passages: pl.Series) -> pl.DataFrame:
        unknown = pl.lit(None, pl.Float64)
        pairs = pairs.with_columns(similarity=unknown, meaning_crowd=unknown, multilingual=False)
        if self._meaning is None:
            return pairs
        chosen = np.flatnonzero(self._meaning.reads(passages))
        found = [pairs.filter(~pl.col("passage").is_in(chosen))]
        for start in range(0, len(chosen), TEXTS_A_PRODUCT):
            texts = chosen[start : start + TEXTS_A_PRODUCT]
            similar = self._meaning.similarities(passages.gather(texts).to_list())
            last = min(CROWD.stop, similar.shape[1])
            nearest = np.argpartition(-similar, range(last), axis=1)[:, :last]
            beyond = np.take_along_axis(similar, nearest[:, CROWD.start :], axis=1) - USUAL_SIMILARITY
            crowd = USUAL_SIMILARITY + np.maximum(beyond, 0).sum(axis=1) / len(CROWD)

            by_words = pairs.filter(
                pl.col("passage").is_between(texts[0], texts[-1]), pl.col("passage").is_in(texts)
            )
            best = nearest[:, :NEAREST]
            rows = np.concatenate(
                [
                    np.repeat(np.arange(len(texts)), best.shape[1]),
                    np.searchsorted(texts, by_words["passage"].to_numpy()),
                ]
            )
            views = np.concatenate([best.ravel(), by_words["view"].to_numpy()])
            columns = [
                texts[rows],
                views,
                similar[rows, views],
                crowd[rows],
                np.full(len(rows), self._meaning.multilingual),
            ]
            found.append(pl.DataFrame(columns, pairs.schema, orient="col").unique(["passage", "view"]))
        return pl.concat(found)
