"""Evidence that a programming task is an item's, under other names and with other examples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from rubricmill.stages.shared.leaks.details import DetailIndex
from rubricmill.stages.shared.leaks.items import BenchmarkItem
from rubricmill.stages.shared.leaks.meaning import MeaningIndex
from rubricmill.stages.shared.leaks.nearest import NEAREST, TEXTS_A_PRODUCT, nearest, weighed
from rubricmill.stages.shared.leaks.programs import IS_TASK, Program, program_of
from rubricmill.stages.shared.leaks.sets import Members, SetIndex
from rubricmill.stages.shared.leaks.stems import Stems
from rubricmill.stages.shared.leaks.text import Ints, Stream, normalised
from rubricmill.stages.shared.leaks.words import WordIndex

NEARNESS = {
    "gist": 1.5,
    "said": 1,
    "named": 0.4,
    "steps": 0.6,
    "formula": 0.2,
    "values": 0.2,
    "concepts": 0.5,
    "phrases": 0.5,
}
CANDIDATES = 6
"""More than for other texts, since a task may be retold with none of its words."""
TELLING_EXAMPLE = 12
"""Characters. Many functions give 1 for 1, or True for an empty list."""


def _descriptions(programs: Sequence[Program]) -> pl.Series:
    return pl.Series([program.description for program in programs], dtype=pl.String)


def _telling(programs: Sequence[Program]) -> list[list[str]]:
    return [[each for each in program.examples if len(each) >= TELLING_EXAMPLE] for program in programs]


def _kinds(programs: Sequence[Program]) -> Members:
    return Members.of([program.kinds for program in programs])


def _steps(programs: Sequence[Program]) -> Members:
    return Members.of([program.steps for program in programs])


def _sizes(programs: Sequence[Program]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "examples": [len(examples) for examples in _telling(programs)],
            "steps": [len(program.steps) for program in programs],
            "kinds": [len(program.kinds) for program in programs],
            "arity": [program.arity for program in programs],
        }
    )


def _naming(programs: Sequence[Program]) -> Stream:
    return Stream.of(
        normalised(pl.Series([f"{program.names} {program.description}" for program in programs]))
    )


class CodeIndex:
    def __init__(self, programs: Sequence[Program], views: Ints, meaning: MeaningIndex | None) -> None:
        owners = np.arange(len(programs))
        self._sizes, self.views, self._meaning = _sizes(programs), views, meaning
        self._descriptions = _descriptions(programs)
        plain = normalised(self._descriptions)
        self._said, self._details = WordIndex(Stream.of(plain), owners), DetailIndex(plain, owners)
        self._named = WordIndex(_naming(programs), owners)
        self._examples = SetIndex(Members.of(_telling(programs)))
        self._kinds = SetIndex(_kinds(programs))
        self._steps = SetIndex(_steps(programs))
        if meaning:
            self._readable = meaning.reads(self._descriptions)
            self.gist = meaning.gist_of(self._descriptions.to_list(), owners)

    @staticmethod
    def of(
        items: Sequence[BenchmarkItem], views: pl.DataFrame, meaning: MeaningIndex | None
    ) -> CodeIndex | None:
        """Over the items that are programming tasks, if there are any."""
        firsts = views.with_row_index("view").unique("owner", keep="first", maintain_order=True)
        codes = pl.Series([items[owner].code for owner in firsts["owner"]], dtype=pl.String)
        tasks = firsts.with_columns(passage="text", code=codes).filter(IS_TASK)
        programs = [program_of(text, code or "") for text, code in tasks["text", "code"].iter_rows()]
        return CodeIndex(programs, tasks["view"].to_numpy().astype(np.int64), meaning) if programs else None

    def evidence(self, tasks: pl.DataFrame) -> pl.DataFrame:
        """A row for each task, as `passage` by its place, and each nearby item's `view`."""
        found = []
        for start in range(0, tasks.height, TEXTS_A_PRODUCT):
            rows = tasks[start : start + TEXTS_A_PRODUCT]["passage", "code"].iter_rows()
            pairs = self._compared([program_of(text, code or "") for text, code in rows])
            found.append(pairs.with_columns(pl.col("passage") + start))
        return pl.concat(found)

    def _compared(self, programs: Sequence[Program]) -> pl.DataFrame:
        descriptions, telling = _descriptions(programs), _telling(programs)
        plain = normalised(descriptions)
        said, details = self._said.bags(Stems.of(Stream.of(plain))), self._details.read(plain)
        measures = {
            "said": self._said.cosines(said),
            "named": self._named.cosines(self._named.bags(Stems.of(_naming(programs)))),
            "steps": self._steps.cosines(self._steps.rows(_steps(programs))),
            **self._details.similarities(details),
        }
        reads = np.zeros(measures["said"].shape, bool)
        if self._meaning:
            reads = np.outer(self._meaning.reads(descriptions), self._readable)
            measures["gist"] = self.gist.similarities(descriptions.to_list()) * reads
        examples = self._examples.shared(self._examples.rows(Members.of(telling)))
        nearness, count = weighed(measures, NEARNESS), CANDIDATES if self._meaning else NEAREST
        pairs = nearest(nearness + np.minimum(examples, 6) / 3, count, nearness=nearness, **measures)
        texts, items = pairs["passage"].to_numpy(), pairs["view"].to_numpy()
        return pairs.with_columns(
            *_sizes(programs)[texts].rename(lambda name: f"text_{name}"),
            *self._sizes[items].rename(lambda name: f"item_{name}"),
            **self._said.compare(said, texts, items),
            **self._details.compare(details, texts, items),
            view=self.views[items],
            indexed=items,
            ours=descriptions.gather(texts),
            theirs=self._descriptions.gather(items),
            reads=reads[texts, items],
            examples=examples[texts, items],
            kinds=self._kinds.cosines(self._kinds.rows(_kinds(programs)))[texts, items],
        )
