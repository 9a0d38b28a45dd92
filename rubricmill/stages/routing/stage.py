"""The routed_prompts stage."""

import asyncio
from typing import Literal

import polars as pl
from pydantic import BaseModel

from rubricmill.core.errors import Drop
from rubricmill.core.records import CodeTests, Message, Record, RoutedPrompt, UniquePrompt
from rubricmill.core.schema import frame_of, frame_of_dicts
from rubricmill.models import CallEstimate
from rubricmill.runner.stage import Part, Row, RowStage, Screened, Summary, dropped
from rubricmill.runner.tables import left_table
from rubricmill.stages.routing import rules
from rubricmill.stages.routing.disputes import disputed_answer
from rubricmill.stages.routing.domains import DOMAINS, UNKNOWN, domains_of
from rubricmill.stages.shared.judging.sizes import CHARACTERS_A_TOKEN
from rubricmill.verifiers.programs import missing_modules

_QUESTION = pl.col("messages").list.last().struct.field("content")
_HAS_TESTS = (
    pl.sum_horizontal(pl.col("tests").struct.field(name).list.len() for name in ("asserts", "cases")) > 0
)
_CHARACTERS_SHOWN = 4000
_FLAG_MEANINGS = {
    "guessable": "a coin would get the answer right half of the time",
    "answer_in_prompt": "the answer stands in the prompt",
    "answer_disputed": "the teacher consistently gives another answer",
}


class _Review(BaseModel):
    domain: Literal[DOMAINS]  # type: ignore[valid-type]
    exact: bool


class _Added(Record):
    rendered: list[Message]
    flags: list[str]


def _with_listed_choices(prompts: pl.DataFrame) -> pl.DataFrame:
    """A question may hold its own options. Unless the scorer knows them, "B" is not the answer "Paris"."""
    may_list = (
        pl.col("answer").is_not_null()
        & (pl.col("choices").list.len() == 0)
        & _QUESTION.str.contains(r"\n[ \t]*\(?[Bb][).:][ \t]")
    )
    candidates = prompts.filter(may_list).select("id", _QUESTION, "answer")
    if candidates.is_empty():
        return prompts
    listed = [rules.listed_choices(question, answer) for _, question, answer in candidates.iter_rows()]
    found = candidates.select("id", choices=pl.Series(listed, dtype=prompts.schema["choices"]))
    return prompts.update(found, on="id")


def _untestable(prompts: pl.DataFrame, packages: list[str]) -> pl.DataFrame:
    """Every rollout would fail these, and they would be taken for too hard."""
    tested = prompts.filter(_HAS_TESTS)
    missing = [", ".join(missing_modules(CodeTests(**tests), packages)) for tests in tested["tests"]]
    lacking = tested.with_columns(missing=pl.Series(missing, dtype=pl.String)).filter(pl.col("missing") != "")
    return dropped(
        lacking, "untestable", pl.format("its tests import {}, which the sandbox lacks", "missing")
    )


class RoutedPrompts(RowStage):
    name = "routed_prompts"
    tables = {"routed_prompts": RoutedPrompt}
    inputs = ("clean_prompts",)
    prompts = "clean_prompts"

    @property
    def review(self) -> str:
        return self.recipe.routing.review or ("never" if self.context.models.batched("writer") else "answers")

    def fingerprint(self) -> object:
        models, settings = self.context.models, self.recipe.routing
        return {
            "rules": rules.REVISION,
            "settings": settings.model_dump(mode="json") | {"review": self.review},
            "systems": self._systems(),
            "packages": self.recipe.reward.sandbox.packages,
            "formats": [rules.instruction_for(kind) for kind in rules.FORMATS],
            "templates": self.context.templates.hashes("route"),
            "writer": models.identity("writer") if self.review != "never" else None,
            "teacher": models.identity("teacher") if settings.check_answers else None,
        }

    def screen(self, prompts: pl.DataFrame) -> Screened:
        untestable = _untestable(prompts, self.recipe.reward.sandbox.packages)
        ruled = self._ruled(prompts.join(untestable, on="id", how="anti", maintain_order="left"))
        unsure = pl.col("comparison").eq_missing("unsure")
        needs_model = (
            (unsure & (self.review != "never"))
            | (pl.col("domain").is_null() & (self.review == "all"))
            | (pl.col("comparison").is_not_null() & ~unsure & (self.recipe.routing.check_answers > 0))
        )
        routed = self._routed(ruled.filter(~needs_model))
        dropping = pl.col("flags").list.filter(pl.element().is_in(self.recipe.routing.drop)).list.first()
        left = dropped(routed.filter(dropping.is_not_null()), dropping, dropping.replace(_FLAG_MEANINGS))
        settled = Part({self.name: routed.filter(dropping.is_null())}, pl.concat([untestable, left]))
        return Screened(settled, ruled.filter(needs_model).select("id", "comparison", "domain"))

    async def work(self, row: Row, out: list[Record]) -> None:
        given = row.one(self.prompts, UniquePrompt)
        comparison, domain = (row.tables["screen"][0][name] for name in ("comparison", "domain"))
        unsure = comparison == "unsure"
        if (unsure and self.review != "never") or (domain is None and self.review == "all"):
            review = await self._ask_writer(given, given.answer if unsure else None)
            comparison = "text" if unsure and review.exact else comparison
            domain = domain or review.domain
        ruled = _with_listed_choices(frame_of(UniquePrompt, [given])).with_columns(
            comparison=pl.lit(comparison, pl.String), domain=pl.lit(domain, pl.String)
        )
        prompt = RoutedPrompt.model_validate(
            (await asyncio.to_thread(self._routed, ruled)).row(0, named=True)
        )
        evidence = ""
        solutions = self.recipe.routing.check_answers
        if prompt.answer_kind and (other := await disputed_answer(self.context.models, prompt, solutions)):
            prompt = prompt.model_copy(update={"flags": [*prompt.flags, "answer_disputed"]})
            evidence = f": `{other}` in {solutions} solutions, where the source has `{prompt.answer}`"
        for flag in reversed(prompt.flags):
            if flag in self.recipe.routing.drop:
                raise Drop(flag, _FLAG_MEANINGS[flag] + (evidence if flag == "answer_disputed" else ""))
        out.append(prompt)

    def estimate(self, row: Row) -> list[CallEstimate]:
        prompt = row.tables["unique_prompts"][0]
        tokens = sum(len(message["content"]) for message in prompt["messages"]) // CHARACTERS_A_TOKEN
        comparison = rules.comparison_for(prompt["answer"], prompt["choices"])
        estimates = []
        if comparison == "unsure" and self.review != "never":
            estimates.append(CallEstimate("writer", 1, 1, tokens + 150, 20))
        elif self.review == "all" and not prompt["domain"]:
            estimates.append(CallEstimate("writer", 0, 1, tokens + 150, 20))
        if comparison and self.recipe.routing.check_answers:
            estimates.append(CallEstimate("teacher", 1, self.recipe.routing.check_answers, tokens, None))
        return estimates

    def rounds(self) -> int:
        batched = self.context.models.batched
        checks = bool(self.recipe.routing.check_answers) and batched("teacher")
        return (self.review != "never" and batched("writer")) + checks

    def summarize(self) -> Summary:
        prompts = self.context.table(self.name).scan()
        kinds, domains, flags = (
            dict(
                prompts.select(column)
                .drop_nulls()
                .group_by(pl.all())
                .len()
                .sort(pl.all())
                .collect()
                .iter_rows()
            )
            for column in (pl.col("kind"), pl.col("domain"), pl.col("flags").explode())
        )
        warnings = [
            f"{flags[flag]:,} prompts are flagged `{flag}`: {_FLAG_MEANINGS[flag]}. "
            f"Add the flag to `routing.drop` to leave them out."
            for flag in ("guessable", "answer_disputed")
            if flag in flags
        ]
        left = self.context.table(left_table(self.name)).scan()
        if not (untestable := left.filter(reason="untestable").select("detail").collect()).is_empty():
            warnings.append(
                f"{untestable.height:,} prompts are `untestable`. Of the first, {untestable[0, 0]}. "
                "To keep them, add the module and those that it imports to `reward.sandbox.packages`."
            )
        facts = {kind: kinds.get(kind, 0) for kind in ("verifiable", "open_ended")}
        return Summary(facts | {"domains": domains, "flags": flags}, warnings)

    def _systems(self) -> dict[str, str]:
        return {source.name: source.system for source in self.recipe.sources if source.system}

    def _ruled(self, prompts: pl.DataFrame) -> pl.DataFrame:
        """With each prompt's `comparison`, and its domain where a rule tells it."""
        prompts = _with_listed_choices(prompts)
        answered = prompts.select("answer", "choices").iter_rows()
        comparison = pl.Series("comparison", [rules.comparison_for(*row) for row in answered], pl.String)
        # Beside tests, an answer is one solution of many, and no program would match its text.
        comparison = comparison.set(prompts.select(_HAS_TESTS.fill_null(False)).to_series(), None)
        domain = pl.coalesce(
            "domain",
            pl.when(_HAS_TESTS).then(pl.lit("code")),
            pl.when(pl.col("checks").list.len() > 0, pl.col("comparison").is_null()).then(
                pl.lit("instructions")
            ),
            domains_of(prompts.select(_QUESTION).to_series(), comparison),
        )
        return prompts.with_columns(comparison).with_columns(domain=domain)

    def _routed(self, ruled: pl.DataFrame) -> pl.DataFrame:
        systems = self._systems()
        ruled = ruled.with_columns(
            answer_kind=pl.when(pl.col("comparison") != "unsure").then("comparison"),
            has_tests=_HAS_TESTS,
            has_checks=pl.col("checks").list.len() > 0,
        )
        columns = ("source", "messages", "answer", "answer_kind", "choices", "has_tests", "has_checks")
        added = []
        for source, messages, answer, kind, choices, has_tests, has_checks in ruled.select(
            columns
        ).iter_rows():
            # An added instruction could make the prompt's own checks impossible to meet.
            wanted: rules.Format | None = None if has_checks else "code" if has_tests else kind
            added.append(
                {
                    "rendered": rules.render(messages, systems.get(source), wanted),
                    "flags": rules.flags_for(messages[-1]["content"], answer, kind, choices) if kind else [],
                }
            )
        verifiable = pl.col("answer_kind").is_not_null() | pl.col("has_tests") | pl.col("has_checks")
        free_text = pl.col("answer_kind").is_null() & ~rules.PLACEHOLDER
        return ruled.hstack(frame_of_dicts(_Added, added)).with_columns(
            kind=pl.when(verifiable).then(pl.lit("verifiable")).otherwise(pl.lit("open_ended")),
            domain=pl.col("domain").fill_null(UNKNOWN),
            reference=pl.coalesce("reference", pl.when(free_text).then("answer")),
        )

    async def _ask_writer(self, prompt: UniquePrompt, answer: str | None) -> _Review:
        question = prompt.messages[-1].content[:_CHARACTERS_SHOWN]
        request = self.context.templates.render("route", domains=DOMAINS, question=question, answer=answer)
        return await self.context.models.ask_json("writer", request, _Review, temperature=0)
