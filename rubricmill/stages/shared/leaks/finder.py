"""The cascade: copies first, then restatements among the texts that are left."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from rubricmill.core.schema import records_of
from rubricmill.recipe.decontaminate import Decontaminate
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks.evidence import shared_text
from rubricmill.stages.shared.leaks.items import BenchmarkItem, views_of
from rubricmill.stages.shared.leaks.scores import scored
from rubricmill.stages.shared.leaks.text import Stream, normalised

if TYPE_CHECKING:
    from rubricmill.runner.context import Context
    from rubricmill.stages.shared.leaks.restatements import RestatementIndex

BYTES_A_CHUNK = 1_500_000
"""Bounds the working arrays, which take some fifty times the text."""
SHORTEST_PARAGRAPH = 60
SAME_WORDING = 0.65
"""The word overlap from which a restatement with other numbers is a twin."""

# An empty line, or a line that opens with a label such as `Answer:`. Options stay with their question.
_PARAGRAPH_BREAK = r"\n(?:[ \t\r]*\n)+|\n([A-Z][a-z]{2,10}:|####)"
_BEFORE_OPTION = r"\n+(\(?[A-Ja-j][.):] )"

_MATCH_COLUMNS = {
    "position": pl.Int64,
    "verdict": pl.String,
    "rule": pl.String,
    "score": pl.Float64,
    "coverage": pl.Float64,
    "word_overlap": pl.Float64,
    "number_overlap": pl.Float64,
    "similarity": pl.Float64,
    "view": pl.Int64,
    "passage": pl.String,
}
_SEVERITY = pl.col("verdict").replace_strict({"contaminated": 0, "benchmark_twin": 1, "doubtful": 2})


def chunks_of(texts: Sequence[str] | pl.Series) -> Iterator[pl.DataFrame]:
    frame = pl.DataFrame({"passage": pl.Series(texts, dtype=pl.String).fill_null("")})
    frame = frame.with_columns(position=pl.int_range(pl.len()))
    chunk = frame["passage"].str.len_bytes().to_numpy().cumsum(dtype=np.int64) // BYTES_A_CHUNK
    edges = [*np.flatnonzero(np.diff(chunk, prepend=-1)), len(chunk)]
    for start, end in pairwise(edges):
        rows = frame[start:end]
        yield rows.with_columns(plain=normalised(rows["passage"]))


def with_paragraphs(texts: pl.DataFrame) -> pl.DataFrame:
    """Each text, and each of its paragraphs, so that what surrounds a leak cannot dilute it."""
    passage = pl.col("passage")
    paragraphs = (
        passage.str.replace_all(_BEFORE_OPTION, " $1")
        .str.replace_all(_PARAGRAPH_BREAK, "\n\n$1")
        .str.split("\n\n")
    )
    pieces = (
        texts.filter(passage.str.contains(_PARAGRAPH_BREAK))
        .select(paragraphs, "position")
        .filter(passage.list.len() > 1)
        .explode("passage")
        .with_columns(passage.str.strip_chars())
        .filter(passage.str.len_bytes() >= SHORTEST_PARAGRAPH)
    )
    whole = texts.with_columns(passage.str.strip_chars())
    return pl.concat([whole, pieces.with_columns(plain=normalised(pieces["passage"]))])


class LeakFinder:
    """A text's match depends on the items and the settings, never on the other texts."""

    def __init__(
        self,
        items: Sequence[BenchmarkItem],
        settings: Decontaminate | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        from rubricmill.stages.shared.leaks.copies import CopyIndex

        self._items = list(items)
        self._settings = settings or Decontaminate()
        self._embedder = embedder
        self._views = views_of(self._items)
        self._copies = CopyIndex(self._views, self._items)
        self._restatement_index: RestatementIndex | None = None
        self._lock = threading.Lock()

    @staticmethod
    def of(context: Context) -> LeakFinder:
        """Over the build's `benchmark_index`. It takes a second to make, so keep it."""
        settings = context.recipe.decontaminate
        if not context.recipe.benchmarks:
            return LeakFinder([], settings)
        items = records_of(BenchmarkItem, context.table("benchmark_index").scan().collect())
        return LeakFinder(list(items), settings, Embedder.of(context) if settings.semantic else None)

    def _restatements(self) -> RestatementIndex:
        from rubricmill.stages.shared.leaks.restatements import RestatementIndex

        with self._lock:
            self._restatement_index = self._restatement_index or RestatementIndex(self._views, self._embedder)
        return self._restatement_index

    def copies(self, texts: Sequence[str] | pl.Series) -> pl.DataFrame:
        """The rows of `find` for texts that hold a copy of an item. It loads no model."""
        found = self._described([self._copied(chunk) for chunk in chunks_of(texts) if self._items])
        return found.filter(verdict="contaminated")

    def find(self, texts: Sequence[str] | pl.Series) -> pl.DataFrame:
        """A row for each text that is `contaminated`, a `benchmark_twin` or `doubtful`, by `position`."""
        found = []
        for chunk in chunks_of(texts) if self._items else ():
            found.append(copied := self._copied(chunk))
            settled = copied["position"]
            if self._settings.twins == "keep":
                settled = settled.filter(copied["verdict"] == "contaminated")
            found.append(self._restated(chunk.filter(~pl.col("position").is_in(settled.implode()))))
        return self._described(found)

    def _copied(self, chunk: pl.DataFrame) -> pl.DataFrame:
        found = self._copies.find(chunk["plain"], Stream.of(chunk["plain"]), self._settings.copy_threshold)
        return found.with_columns(
            *chunk.select("position", "passage")[found["position"]],
            verdict=pl.when("twin").then(pl.lit("benchmark_twin")).otherwise(pl.lit("contaminated")),
            rule=pl.when("twin").then(pl.lit("twin")).otherwise(pl.lit("copy")),
            score="coverage",
        )

    def _restated(self, chunk: pl.DataFrame) -> pl.DataFrame:
        settings, passages = self._settings, with_paragraphs(chunk)
        evidence = self._restatements().evidence(passages["passage"], Stream.of(passages["plain"]))
        pairs = scored(evidence, min(settings.review_threshold, settings.restated_threshold))
        pairs = pairs.with_columns(*passages[pairs["passage"]])
        verdicts = [
            self._verdict(*pair) for pair in pairs["score", "word_overlap", "plain", "view"].iter_rows()
        ]
        return pairs.with_columns(verdict=pl.Series(verdicts, dtype=pl.String))

    def _verdict(self, score: float, word_overlap: float, plain: str, number: int) -> str:
        view = self._copies.views[number]
        if score < self._settings.restated_threshold or view.has_other_options(plain):
            return "doubtful"
        return (
            "benchmark_twin" if word_overlap >= SAME_WORDING and view.is_altered_in(plain) else "contaminated"
        )

    def _described(self, found: list[pl.DataFrame]) -> pl.DataFrame:
        best = (
            pl.concat([pl.DataFrame(schema=_MATCH_COLUMNS), *found], how="diagonal_relaxed")
            .select(*_MATCH_COLUMNS)
            .sort("position", _SEVERITY, -pl.col("score"), "view", "passage")
            .unique("position", keep="first", maintain_order=True)
        )
        views = self._views[best["view"]]
        items = [self._items[owner] for owner in views["owner"]]
        return best.drop("view").with_columns(
            benchmark=pl.Series([item.benchmark for item in items], dtype=pl.String),
            item_file=pl.Series([item.file for item in items], dtype=pl.String),
            item=pl.Series([item.item for item in items], dtype=pl.Int64),
            item_text=pl.Series(["\n\n".join(item.turns) for item in items], dtype=pl.String),
            shared_text=pl.Series(map(shared_text, best["passage"], views["text"]), dtype=pl.String),
        )
