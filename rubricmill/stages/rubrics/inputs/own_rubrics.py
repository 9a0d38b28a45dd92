"""The user's own rubrics, of which the writer is shown the nearest (InfiMed-ORBIT)."""

import asyncio
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import digest
from rubricmill.core.records import Prompt
from rubricmill.recipe import Recipe
from rubricmill.recipe.sources import Location
from rubricmill.stages.rubrics.wording import jaccard, words_of
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.sources import origins, read_prompts

SHOWN = 3
_PROMPT_CHARACTERS, _MOST_CRITERIA = 800, 15


class OwnRubrics:
    def __init__(self, path: str, recipe: Recipe, embedder: Embedder | None) -> None:
        self.examples: list[Prompt] = []
        self._embedder = embedder
        self._vectors: NDArray[np.float32] | None = None
        for origin in origins(Location(path=path), recipe):
            for number, outcome in enumerate(read_prompts(origin, "examples")):
                if not isinstance(outcome, Prompt):
                    raise InputError(f"{origin.label} has a record that cannot be read: {outcome.detail}")
                if not outcome.rubric:
                    raise InputError(f"{origin.label}, record {number}, has no rubric. Give it a `rubric`.")
                self.examples.append(outcome)
        if not self.examples:
            raise InputError(f"{path} holds no record. Each example needs a `prompt` and a `rubric`.")

    @cached_property
    def identity(self) -> str:
        return digest([example.model_dump(include={"messages", "rubric"}) for example in self.examples])

    def refuse_leaks(self, finder: LeakFinder) -> None:
        """A benchmark's rubrics would teach the writer, and so the policy, what that benchmark rewards."""
        turns = [(each, m.content) for each in self.examples for m in each.messages if m.role == "user"]
        found = finder.find([text for _, text in turns])
        if leaks := found.filter(found["verdict"] != "doubtful").rows(named=True):
            leaked = {turns[leak["position"]][0].id for leak in leaks}
            first = turns[leaks[0]["position"]][0]
            raise InputError(
                f"rubrics.examples: {len(leaked):,} of {len(self.examples):,} come from a listed benchmark. "
                f"The first is {first.file}, record {first.source_row}, from `{leaks[0]['benchmark']}`. "
                "Take them out of the file."
            )

    async def nearest(self, prompt: Prompt) -> str:
        """The nearest examples as text. Without an embedder, shared words stand in for meaning."""
        similarity = await asyncio.to_thread(self._similarity, _asked(prompt))
        return "\n\n".join(_shown(self.examples[i]) for i in np.argsort(-similarity, kind="stable")[:SHOWN])

    def _similarity(self, text: str) -> NDArray[np.float32]:
        if self._embedder is None:
            words = set(words_of(text))
            return np.array([jaccard(words, each) for each in self._words], np.float32)
        if self._vectors is None:
            self._vectors = self._embedder.encode([_asked(example) for example in self.examples])
        return np.asarray(self._vectors @ self._embedder.encode([text])[0], np.float32)

    @cached_property
    def _words(self) -> list[set[str]]:
        return [set(words_of(_asked(example))) for example in self.examples]


def _asked(prompt: Prompt) -> str:
    return "\n".join(message.content for message in prompt.messages if message.role == "user")


def _shown(example: Prompt) -> str:
    lines = [f"> {' '.join(_asked(example).split())[:_PROMPT_CHARACTERS]}"]
    for criterion in example.rubric[:_MOST_CRITERIA]:
        marks = criterion.tags if criterion.points is None else [f"{criterion.points:+g}", *criterion.tags]
        lines.append(f"- {criterion.text}" + (f" [{', '.join(marks)}]" if marks else ""))
    return "\n".join(lines)
