"""The cascade: copies first, then restatements among the texts that are left."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import polars.selectors as cs

from rubricmill.core.schema import records_of
from rubricmill.recipe.decontaminate import Decontaminate
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks.evidence import shared_text
from rubricmill.stages.shared.leaks.items import BenchmarkItem, frames_of, views_of
from rubricmill.stages.shared.leaks.programs import IS_TASK
from rubricmill.stages.shared.leaks.siblings import has_other_formula, has_other_logic, shares_only_a_stem
from rubricmill.stages.shared.leaks.text import Stream, normalised

if TYPE_CHECKING:
    from rubricmill.runner.context import Context
    from rubricmill.stages.shared.leaks.rules import Rules

Texts = Sequence[str | None] | pl.Series

BYTES_A_CHUNK = 1_500_000
"""Bounds the working arrays, which take some fifty times the text."""
TASKS_AT_ONCE = 2048
"""Bounds the evidence on programming tasks, which has several wide rows for each."""
SHORTEST_PARAGRAPH = 60
SAME_WORDING, OTHER_NUMBERS = 0.65, 0.6
"""A restatement with a number replaced is a twin from this overlap of words, or up to this of numbers."""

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


def chunks_of(
    texts: Texts, answers: Texts | None = None, codes: Texts | None = None
) -> Iterator[pl.DataFrame]:
    frame = pl.DataFrame({"passage": pl.Series(texts, dtype=pl.String).fill_null("")}).with_columns(
        position=pl.int_range(pl.len()),
        answer=pl.lit(None, pl.String) if answers is None else pl.Series(answers, dtype=pl.String),
        code=pl.lit(None, pl.String) if codes is None else pl.Series(codes, dtype=pl.String),
    )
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
        .select(paragraphs, "position", "answer", "code")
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
        self._frames = frames_of(self._items)
        self._views = views_of(self._items, self._frames)
        self._copies = CopyIndex(self._views, self._items)
        self._rules: Rules | None = None
        self._lock = threading.Lock()

    @staticmethod
    def of(context: Context) -> LeakFinder:
        """Over the build's `benchmark_index`. It takes a second to make, so keep it."""
        settings = context.recipe.decontaminate
        if not context.recipe.benchmarks:
            return LeakFinder([], settings)
        items = records_of(BenchmarkItem, context.table("benchmark_index").scan().collect())
        return LeakFinder(list(items), settings, Embedder.of(context) if settings.semantic else None)

    def _restatements(self) -> Rules:
        from rubricmill.stages.shared.leaks.rules import Rules

        with self._lock:
            self._rules = self._rules or Rules(self._items, self._views, self._embedder)
        return self._rules

    def copies(self, texts: Texts) -> pl.DataFrame:
        """The rows of `find` for texts that hold a copy of an item. It loads no model."""
        found = self._described([self.copied(chunk) for chunk in chunks_of(texts) if self._items])
        return found.filter(verdict="contaminated")

    def find(self, texts: Texts, answers: Texts | None = None, codes: Texts | None = None) -> pl.DataFrame:
        """A row for each text that is `contaminated`, a `benchmark_twin` or `doubtful`, by `position`.

        A text may come with its short answer, and with its solution and tests as one piece of code.
        """
        found, all_tasks = [], []
        settling = ["contaminated", *(["benchmark_twin"] if self._settings.twins == "drop" else [])]
        for chunk in chunks_of(texts, answers, codes) if self._views.height else ():
            found.append(copied := self.copied(chunk))
            settled = copied.filter(pl.col("verdict").is_in(settling))["position"]
            left = chunk.filter(~pl.col("position").is_in(settled.implode()))
            tasks = left.filter(IS_TASK)
            passages = with_paragraphs(left).with_columns(
                is_task=pl.col("position").is_in(tasks["position"].implode())
            )
            pairs = self._restatements().of_wording(self._frames.removed(passages, "passage"))
            found.append(self._judged(pairs, passages))
            all_tasks.append(tasks)
        # Together, since most chunks have only a few.
        for tasks in pl.concat(all_tasks).iter_slices(TASKS_AT_ONCE) if all_tasks else ():
            if (of_code := self._restatements().of_code(tasks)) is not None:
                found.append(self._judged(of_code, tasks))
        return self._described(found)

    def copied(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """The copies and twins in one of `chunks_of`."""
        found = self._copies.find(chunk["plain"], Stream.of(chunk["plain"]), self._settings.copy_threshold)
        found = found.with_columns(*chunk.select("position", "passage", "plain")[found["position"]])
        verdicts = [
            "doubtful"
            if self._is_sibling(passage, plain, view, same_words=True)
            else "benchmark_twin"
            if twin
            else "contaminated"
            for twin, passage, plain, view in found["twin", "passage", "plain", "view"].iter_rows()
        ]
        return found.with_columns(
            verdict=pl.Series(verdicts, dtype=pl.String),
            rule=pl.when("twin").then(pl.lit("twin")).otherwise(pl.lit("copy")),
            score="coverage",
        )

    def _is_sibling(self, passage: str, plain: str, number: int, *, same_words: bool) -> bool:
        view = self._copies.views[number]
        return has_other_logic(passage, view.text) or has_other_formula(
            plain, view.plain, same_words=same_words
        )

    def _judged(self, pairs: pl.DataFrame, passages: pl.DataFrame) -> pl.DataFrame:
        least = min(self._settings.review_threshold, self._settings.restated_threshold)
        pairs = pairs.with_columns(score=(1 / (1 + (-pl.col("odds")).exp())).round(4))
        pairs = pairs.filter(pl.col("score") >= least)
        pairs = pairs.with_columns(*passages[pairs["passage"]], cs.matches("^similarity$").round(4))
        verdicts = [self._verdict(pair) for pair in pairs.iter_rows(named=True)]
        return pairs.with_columns(verdict=pl.Series(verdicts, dtype=pl.String))

    def _verdict(self, pair: dict[str, Any]) -> str:
        passage, plain, view = pair["passage"], pair["plain"], self._copies.views[pair["view"]]
        if pair["score"] < self._settings.restated_threshold:
            return "doubtful"
        # A program's numbers are its examples, and other examples make no other task.
        if pair["number_overlap"] is None:
            return "contaminated"
        same_words = pair["word_overlap"] >= SAME_WORDING
        if (
            view.has_other_options(plain)
            or self._is_sibling(passage, plain, view.number, same_words=same_words)
            or shares_only_a_stem(passage, view.text)
        ):
            return "doubtful"
        may_be_twin = same_words or pair["number_overlap"] <= OTHER_NUMBERS
        is_twin = may_be_twin and pair["rule"] != "translation" and view.is_altered_in(plain)
        return "benchmark_twin" if is_twin or pair["rule"] == "twin" else "contaminated"

    def _described(self, found: list[pl.DataFrame]) -> pl.DataFrame:
        best = (
            pl.concat([pl.DataFrame(schema=_MATCH_COLUMNS), *found], how="diagonal_relaxed")
            .select(*_MATCH_COLUMNS)
            .sort("position", _SEVERITY, -pl.col("score"), "view", "passage", "rule")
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
