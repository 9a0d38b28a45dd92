"""Rewrites that keep the answer: after SynthRL, SvS, CLPO and Big-Math."""

import re
from collections.abc import Iterator
from typing import ClassVar

import polars as pl
from pydantic import BaseModel, Field

from rubricmill.core.errors import Drop
from rubricmill.core.records import Message
from rubricmill.core.text import without_middle
from rubricmill.models import CallEstimate
from rubricmill.recipe.grow import Rewriting
from rubricmill.runner.tables import Span
from rubricmill.stages.grow.answers import Solving, verifier_of
from rubricmill.stages.grow.method import INSTRUCTION_TOKENS, Draft, History, Job
from rubricmill.stages.grow.novelty import proper, require_hidden, require_new
from rubricmill.stages.grow.pool import ANSWERED, FREE_ANSWER, Parent, Pool
from rubricmill.stages.shared.thinking import as_scored
from rubricmill.verifiers.answers.verifier import Answer

_LONGEST_SOLUTION = 8000
_CHECKING = ("review_problem", "solve")
# Such an option means nothing once the others are gone.
_ABOUT_OPTIONS = re.compile(
    r"(?i)\b(?:all|none|both|neither|any) of (?:the above|these|them|the (?:options|choices))\b"
    r"|^\W*(?:both|neither|only)?\W*(?-i:[A-J]|[IVX]+)(?:\W+(?:(?:and|n?or)\W+)?(?-i:[A-J]|[IVX]+))*\W*(?:only)?\W*$"
    r"|^\W*(?:(?:yes|no|true|false)\W*)+$"
)


class Rewrite(BaseModel):
    change: str = Field(max_length=600)
    problem: str


class Rewriter(Solving[Rewriting]):
    flags = ("model_written",)
    fit: ClassVar[pl.Expr]

    def jobs(self, pool: Pool, history: History) -> Iterator[Job]:
        return (Job([parent]) for parent in pool.parents(self.fit) if verifier_of(self.kept(parent)))

    def kept(self, parent: Parent) -> Parent:
        """The parent with the answer that the rewrite must have."""
        return parent

    def shown(self, parent: Parent) -> dict[str, object]:
        """What the writer sees beside the problem."""
        return {}

    async def write(self, job: Job, draft: Draft, pool: Pool) -> None:
        parent, kept, models = job.parent, self.kept(job.parent), self.context.models
        request = self.render(self.templates[0], problem=proper(parent), **self.shown(parent))
        written = await models.ask_json("writer", request, Rewrite)
        draft.evidence |= pool.evidence_of(parent) | {
            "writer": models.name("writer"),
            "change": written.change,
        }
        if not written.problem.strip():
            raise Drop("declined", written.change)
        draft.ask(
            written.problem, parent, **kept.model_dump(include={"answer", "other_answers", "answer_type"})
        )
        require_new(draft.question, [parent])
        require_hidden(str(kept.answer), draft.question, kept.question)
        await self.establish(draft)

    def estimate(self, tokens: int) -> list[CallEstimate]:
        writing = CallEstimate("writer", 1, 1, 2 * tokens + INSTRUCTION_TOKENS, 2 * tokens + 100)
        return [writing, *super().estimate(2 * tokens)]


class Harder(Rewriter):
    """The writer is not told the answer, so that it cannot work it into the text."""

    needs = "problems with a short answer that are too easy"
    templates = ("grow_harder", *_CHECKING)
    fit = (
        FREE_ANSWER
        & (pl.col("band") == "too_easy")
        & pl.col("method").is_in(["simpler", "compose"]).not_().fill_null(True)
    )


class Simpler(Rewriter):
    needs = "problems with a short answer that are too hard"
    templates = ("grow_simpler", *_CHECKING)
    fit = (
        FREE_ANSWER
        & (pl.col("band") == "too_hard")
        & pl.col("method").is_in(["harder", "compose"]).not_().fill_null(True)
    )

    def shown(self, parent: Parent) -> dict[str, object]:
        return {
            "answer": parent.answer,
            "solution": without_middle(parent.reference or "", _LONGEST_SOLUTION),
        }


class Variants(Rewriter):
    needs = "problems with a short answer that the policy solves, but no more than half of the time"
    templates = ("grow_variant", *_CHECKING)
    fit = FREE_ANSWER & (pl.col("rollouts") > 0) & pl.col("rate").is_between(0, 0.5, closed="right")

    def shown(self, parent: Parent) -> dict[str, object]:
        span = Span(parent.id, parent.id + "0")
        rollouts, difficulty = (self.context.table(name).within(span) for name in ("rollouts", "difficulty"))
        passing = rollouts.scan(pl.col("id") == parent.id, pl.col("variant") == "", pl.col("passed"))
        right = as_scored(passing.head(1), difficulty.scan(span.holds)).collect()["text"].item()
        return {"answer": parent.answer, "solution": without_middle(right, _LONGEST_SOLUTION)}


class Open(Rewriter):
    needs = "multiple-choice questions whose right option is a short answer in itself"
    templates = ("grow_open", *_CHECKING)
    fit = ANSWERED & pl.col("is_choice") & ~pl.col("guessable")

    def kept(self, parent: Parent) -> Parent:
        (verifier,) = Answer.from_prompt(parent)
        places = [ord(letter) - ord("A") for letter in verifier.expected()[0].letters]
        options = [option for place, option in enumerate(verifier.choices) if place in places]
        stands_alone = len(options) == 1 and not _ABOUT_OPTIONS.search(options[0])
        answer = options[0].strip().removesuffix(".") if stands_alone else None
        # Beside its options, even a whole sentence would be typed as a choice.
        blank = [Message(role="user", content="")]
        return parent.model_copy(
            update={
                "answer": answer,
                "messages": blank,
                "other_answers": [],
                "answer_type": None,
                "choices": [],
            }
        )

    def shown(self, parent: Parent) -> dict[str, object]:
        return {"answer": self.kept(parent).answer}
