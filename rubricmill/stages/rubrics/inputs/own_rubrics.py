"""The user's own rubrics, of which the writer is shown the nearest (InfiMed-ORBIT)."""

import asyncio
import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import digest
from rubricmill.core.records import Prompt
from rubricmill.recipe import Recipe
from rubricmill.recipe.sources import Location
from rubricmill.stages.rubrics.wording import words_of
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.sources import origins, read_prompts

SHOWN = 3
_PROMPT_CHARACTERS, _MOST_CRITERIA = 800, 15


class OwnRubrics:
    def __init__(self, examples: Sequence[Prompt]) -> None:
        self.examples = examples
        self._vectors: NDArray[np.float32] | None = None
        self._lock = threading.Lock()

    @staticmethod
    def read(path: str, recipe: Recipe) -> "OwnRubrics":
        examples = []
        for origin in origins(Location(path=path), recipe):
            for number, outcome in enumerate(read_prompts(origin, "examples")):
                if not isinstance(outcome, Prompt):
                    raise InputError(f"{origin.label} has a record that cannot be read: {outcome.detail}")
                if not outcome.rubric:
                    raise InputError(f"{origin.label}, record {number}, has no rubric. Give it a `rubric`.")
                examples.append(outcome)
        if not examples:
            raise InputError(f"{path} holds no record. Each example needs a `prompt` and a `rubric`.")
        return OwnRubrics(examples)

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

    async def nearest(self, prompt: Prompt, embedder: Embedder | None) -> str:
        """The nearest examples as text. Without an embedder, shared words stand in for meaning."""
        likeness = await asyncio.to_thread(self._likeness, _asked(prompt), embedder)
        return "\n\n".join(_shown(self.examples[i]) for i in np.argsort(-likeness, kind="stable")[:SHOWN])

    @cached_property
    def _words(self) -> list[set[str]]:
        return [set(words_of(_asked(example))) for example in self.examples]

    def _likeness(self, text: str, embedder: Embedder | None) -> NDArray[np.float32]:
        if embedder is None:
            words = set(words_of(text))
            return np.array(
                [len(words & each) / (len(words | each) or 1) for each in self._words], np.float32
            )
        with self._lock:
            if self._vectors is None:
                self._vectors = embedder.encode([_asked(example) for example in self.examples])
        return np.asarray(self._vectors @ embedder.encode([text])[0], np.float32)


def _asked(prompt: Prompt) -> str:
    return "\n".join(message.content for message in prompt.messages if message.role == "user")


def _shown(example: Prompt) -> str:
    lines = [f"> {' '.join(_asked(example).split())[:_PROMPT_CHARACTERS]}"]
    for criterion in example.rubric[:_MOST_CRITERIA]:
        marks = criterion.tags if criterion.points is None else [f"{criterion.points:+g}", *criterion.tags]
        lines.append(f"- {criterion.text}" + (f" [{', '.join(marks)}]" if marks else ""))
    return "\n".join(lines)
