"""One judge grades the papers, as it would in training, and is timed."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from rubricmill.core.errors import ModelError, Pending
from rubricmill.core.hashing import digest
from rubricmill.models import gather
from rubricmill.models.spending import Spending
from rubricmill.reward.grades import Score
from rubricmill.reward.grading import score_rollout
from rubricmill.runner.context import Context
from rubricmill.stages.shared.failed_calls import gather_or_skip
from rubricmill.stages.shared.judging.grading import Grader
from rubricmill.workbench.judges.papers import Paper

Marks = dict[str, dict[str, Score]]
"""By prompt, and then by a text's key."""
# Each wave is one measurement of speed, and should be large enough to keep a server busy.
_WAVES = 5
_TIMINGS = "timings"
_RESPONSES, _JUNK = "responses", "junk"


@dataclass(frozen=True)
class Marked:
    marks: Marks
    """A prompt on which a call failed for good is left out."""
    calls_a_response: float
    spent: Spending
    """On responses, in this run and all earlier ones. Junk is short, and would flatter."""
    seconds_a_call: list[float]
    """For each wave, with as many calls in flight as the recipe allows."""


async def mark(context: Context, papers: Sequence[Paper]) -> Marked:
    models, grader = context.models, Grader(context)
    marks: Marks = {paper.prompt.id: {} for paper in papers}
    stopped: list[Pending] = []
    failures: list[ModelError] = []

    async def grade(paper: Paper, texts: Mapping[str, str]) -> None:
        spec = grader.spec(paper.prompt, paper.criteria)
        scores = await gather(*(score_rollout(spec, spec.visible(text), models) for text in texts.values()))
        marks[paper.prompt.id] |= zip(texts, scores, strict=True)

    async def wave(purpose: str, some: Sequence[Paper]) -> tuple[int, int]:
        """How many calls were made, and how many were cached."""
        with models.calling(purpose) as tally:
            try:
                graded = (grade(each, each.junk if purpose == _JUNK else each.texts) for each in some)
                failures.extend((await gather_or_skip(graded))[1])
            except Pending as pending:
                # The later waves belong in the same batch.
                stopped.append(pending)
        return tally.missed.total(), tally.cached.total()

    # Junk first, which also loads the model and opens the connections.
    await wave(_JUNK, papers)
    place, calls = digest([context.recipe.models.of("judge").model_dump(mode="json", exclude={"prices"})]), 0
    with closing(context.decisions) as decisions:
        timings: list[float] = decisions.get(_TIMINGS, place) or []
        for number in range(_WAVES):
            started, failed = time.perf_counter(), len(failures)
            made, cached = await wave(_RESPONSES, papers[number::_WAVES])
            calls += made + cached
            if made and not stopped and len(failures) == failed and not models.batched("judge"):
                timings.append((time.perf_counter() - started) / made)
                decisions.keep(_TIMINGS, place, timings)
    if stopped:
        raise stopped[0]
    whole = [paper for paper in papers if len(marks[paper.prompt.id]) == len(paper.texts) + len(paper.junk)]
    if not whole:
        raise failures[0]
    return Marked(
        {paper.prompt.id: marks[paper.prompt.id] for paper in whole},
        calls / max(sum(len(paper.texts) for paper in papers), 1),
        Spending.total(bill.total(_RESPONSES) for bill in models.bills()),
        timings,
    )
