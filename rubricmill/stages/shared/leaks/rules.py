"""The rules for restatements. Each scores pairs cheaply, and runs the embedding model on those in doubt."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks.answers import odds_of_answers, telling
from rubricmill.stages.shared.leaks.code import CodeIndex
from rubricmill.stages.shared.leaks.features import (
    IN_OTHER_LANGUAGE,
    NUMBER_OVERLAP,
    WORD_OVERLAP,
    WORDS_ALONE,
)
from rubricmill.stages.shared.leaks.items import BenchmarkItem
from rubricmill.stages.shared.leaks.meaning import MeaningIndex
from rubricmill.stages.shared.leaks.restatements import RestatementIndex
from rubricmill.stages.shared.leaks.scores import SURE, least_odds, odds
from rubricmill.stages.shared.leaks.text import is_latin

WORDS_BESIDE_MORE = 3
"""Log odds that the words lose where `meaning` or `code` has a say. They still win in a plain case."""
CERTAIN = 8
SAME_WORDS, FEWEST_WORDS = 0.75, 20
FEWEST_TESTS = 3.5
"""In squared weights: four tests that no other item has."""
SAME_SOLUTION, FEWEST_STEPS = 0.9, 60

_ASKS_FOR_A_QUANTITY = (
    r"(?i)\bhow (?:many|much|long|far|old|fast|tall|high|deep|big)\b|\bcalculate\b|\bfind the\b"
    r"|\bwhat(?:'s| is| was| will| would| percent| fraction)[^.?]*\??\s*$"
)
_WITH_ANSWER = pl.col("odds") + pl.col("answer_odds")
# A word problem whose numbers changed, with the words that follow from them. Formulas are not in the wording.
_SAME_SENTENCES = (
    (
        pl.col("wording_in_order")
        >= pl.max_horizontal(FEWEST_WORDS, SAME_WORDS * pl.col("item_wording", "text_wording"))
    )
    & (pl.min_horizontal("item_numbers", "text_numbers") > pl.max_horizontal("shared_numbers", 1))
    & (pl.col("item_signs") < 1)
    # In an instruction, the few words that change are its topic.
    & pl.col("theirs").str.contains(_ASKS_FOR_A_QUANTITY)
)
_SAME_TESTS = pl.col("examples") >= pl.max_horizontal(
    FEWEST_TESTS, pl.min_horizontal("text_examples", "item_examples") / 2
)
_SAME_SOLUTION = (pl.col("steps") >= SAME_SOLUTION) & (pl.col("item_steps") >= FEWEST_STEPS)
# The code rule was fitted on English. In another script it takes the words that any task has for rare ones.
_HELD_BACK = (
    pl.when(is_latin(pl.col("ours")) | (WORD_OVERLAP >= SAME_WORDS))
    .then("odds")
    .otherwise(pl.col("odds").clip(upper_bound=-1))
)


def _ruled(pairs: pl.DataFrame, rule: str) -> pl.DataFrame:
    overlaps = {"word_overlap": WORD_OVERLAP.round(4), "number_overlap": NUMBER_OVERLAP.round(4)}
    return pairs.select(
        "passage", "view", _WITH_ANSWER, cs.matches("^similarity$"), rule=pl.lit(rule), **overlaps
    )


def _by(model: str, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.with_columns(odds=odds(model, pairs))


class Rules:
    def __init__(
        self, items: Sequence[BenchmarkItem], views: pl.DataFrame, embedder: Embedder | None
    ) -> None:
        self.meaning = MeaningIndex(embedder) if embedder else None
        self.wording = RestatementIndex(views, self.meaning)
        self.code = CodeIndex.of(items, views, self.meaning)
        owners = views["owner"].to_numpy()
        self._answers = telling(pl.Series([item.answer for item in items], dtype=pl.String)).gather(owners)
        self._views_of_tasks = np.flatnonzero(np.isin(owners, owners[self.code.views] if self.code else []))

    def of_wording(self, passages: pl.DataFrame) -> pl.DataFrame:
        """The `odds` and `rule` of pairs of a `passage`, by its place, and a `view`."""
        (by_words, read), answers = self.wording.evidence(passages), telling(passages["answer"])
        are_tasks = pl.col("view").is_in(self._views_of_tasks) & pl.lit(
            passages["is_task"].gather(by_words["passage"])
        )
        by_words = _by("words", self._answered(by_words, answers)).with_columns(
            pl.col("odds") - WORDS_BESIDE_MORE * (pl.col("reads") | are_tasks)
        )
        found = [_ruled(by_words, "words")]
        if read is not None:
            read = self._answered(read, answers)
            found.append(_ruled(read.filter(_SAME_SENTENCES).with_columns(odds=float(SURE)), "twin"))
            screened = _by("screen", read).filter(least_odds("screen") <= _WITH_ANSWER + WORDS_ALONE / 2)
            aligned = self.wording.gist.aligned(screened)
            found.append(_ruled(self._in_two_passes(aligned, "gist", "meaning", WORDS_ALONE), "meaning"))
        if (translated := self.wording.translations(passages)) is not None:
            translated = self._answered(translated.filter(IN_OTHER_LANGUAGE), answers)
            found.append(_ruled(_by("translation", translated), "translation"))
        return pl.concat(found, how="diagonal")

    def of_code(self, tasks: pl.DataFrame) -> pl.DataFrame | None:
        """The same for programming tasks, which come as a `passage` and the `code` beside it."""
        if self.code is None or tasks.is_empty():
            return None
        pairs = self._answered(self.code.evidence(tasks), telling(tasks["answer"]))
        described = pairs.filter(pl.col("ours") != "", pl.col("theirs") != "")
        found = [
            _ruled(pairs.filter(_SAME_TESTS).with_columns(odds=float(CERTAIN)), "tests"),
            _ruled(pairs.filter(_SAME_SOLUTION).with_columns(odds=float(CERTAIN)), "solution"),
            _ruled(
                _by("code words", described.filter(~pl.col("reads"))).with_columns(odds=_HELD_BACK), "code"
            ),
        ]
        if (read := described.filter("reads")).height:
            aligned = self.code.gist.aligned(read)
            found.append(_ruled(self._in_two_passes(aligned, "code gist", "code meaning", pl.lit(0)), "code"))
        return pl.concat(found, how="diagonal").with_columns(number_overlap=pl.lit(None, pl.Float64))

    def _answered(self, pairs: pl.DataFrame, answers: pl.Series) -> pl.DataFrame:
        ours = answers.gather(pairs["passage"])
        return pairs.with_columns(answer_odds=odds_of_answers(ours, self._answers.gather(pairs["view"])))

    def _in_two_passes(self, pairs: pl.DataFrame, first: str, second: str, benefit: pl.Expr) -> pl.DataFrame:
        pairs = _by(first, pairs)
        in_doubt = (_WITH_ANSWER + benefit >= least_odds(first)) & (pl.col("odds") < SURE)
        if self.meaning is None or (doubted := pairs.filter(in_doubt)).is_empty():
            return pairs
        return pl.concat(
            [pairs.filter(~in_doubt), _by(second, self.meaning.compared(doubted))], how="diagonal"
        )
