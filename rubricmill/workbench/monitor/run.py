"""Reading a run, asking the critic, and keeping what later builds must respect."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import polars as pl

from rubricmill.core.errors import Pending, RubricmillError
from rubricmill.core.files import replacing, write_text
from rubricmill.core.hashing import digest
from rubricmill.core.records import RoutedPrompt
from rubricmill.core.schema import records_of
from rubricmill.core.text import counted
from rubricmill.core.workspace import Workspace
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.runner.decisions import Decisions
from rubricmill.stages.rubrics.records import DraftCriterion
from rubricmill.stages.shared.failed_calls import gather_or_skip
from rubricmill.stages.shared.hacks import MOST_PITFALLS, Hack, keep_hacks, kept_hacks
from rubricmill.stages.shared.judging.small_models import critic_role, is_small
from rubricmill.workbench.monitor.comparing import Compared, compared, drafted_pitfalls
from rubricmill.workbench.monitor.findings import Findings, findings_of, hacks_among
from rubricmill.workbench.monitor.history import History, history_of
from rubricmill.workbench.monitor.page import page_of
from rubricmill.workbench.separate_run import run_separately

_WAITING = "waiting"


def page_file(recipe: Recipe) -> Path:
    return recipe.path(recipe.output) / "monitor" / "report.html"


def monitor(recipe: Recipe, prompts: int) -> Findings:
    """The page is written even where the critic fails or must be waited for: the curves need no call."""
    folder, logs = page_file(recipe).parent, digest(recipe.curriculum.feedback.logs)
    with closing(Decisions(Workspace(folder).decisions)) as decisions:
        # While a batch waits the logs may grow, and newer lines would ask for another batch each time.
        watch = _Watch(Context(recipe), prompts, decisions.get(_WAITING, logs))
        decisions.keep(_WAITING, logs, None)
    until = watch.history.lines["time"].max()
    try:
        if watch.history.late:
            run_separately(recipe, folder, watch.ask, [prompts, logs, until])
            watch.keep()
    except (RubricmillError, Pending) as stopped:
        if isinstance(stopped, Pending):
            with closing(decisions):
                decisions.keep(_WAITING, logs, until)
        said = "wait for a batch or a budget." if isinstance(stopped, Pending) else f"failed: {stopped}"
        watch.history.unseen.append(f"The critic's calls {said}")
        raise
    finally:
        watch.write()
    return watch.findings


class _Watch:
    def __init__(self, built: Context, prompts: int, until: float | None) -> None:
        self.built = built
        self.history: History = history_of(built, prompts, until)
        self.pairs: list[Compared] = []
        self.hacks: dict[str, Compared] = {}
        self.findings = self._found()
        if prompts and not self.history.late:
            self.history.unseen.append(
                "No prompt has a text from the last third of the run, and another from the first third or "
                "from the build's rollouts. So no responses were compared."
            )

    async def ask(self, context: Context) -> None:
        history, role = self.history, critic_role(context.recipe)
        self.pairs, errors = await gather_or_skip(
            compared(context, prompt, early, late)
            for prompt in records_of(RoutedPrompt, self._rows("routed_prompts", list(history.late)))
            for early, late in zip(history.early[prompt.id], history.late[prompt.id], strict=False)
        )
        if errors and not self.pairs:
            raise errors[0]
        self.findings = self._found()
        for prompt_id in self.findings.hacked_prompts:
            self.hacks[prompt_id] = hacks_among(
                [p for p in self.pairs if p.prompt.id == prompt_id], self.findings
            )[0]
        if is_small(context.recipe, role):
            history.unseen.append(
                f"The {role} is small, so its preferences mean little, and it drafts no pitfall."
            )
        else:
            rubrics = self._written_rubrics()

            async def draft(prompt_id: str) -> tuple[str, list[str]]:
                return prompt_id, await drafted_pitfalls(context, self.hacks[prompt_id], rubrics[prompt_id])

            drafted, failed = await gather_or_skip(map(draft, rubrics))
            self.findings.pitfalls, errors = {key: texts for key, texts in drafted if texts}, errors + failed
            if others := len(self.hacks) - len(rubrics):
                history.unseen.append(
                    f"No pitfall is drafted for {counted(others, 'hacked prompt')} whose reward is code or "
                    "people's own rubric. Mend those yourself. To give a rubric to those that have none, set "
                    "the source's `rubrics: {verifiable: true}`."
                )
        if errors:
            history.unseen.append(
                f"{counted(len(errors), 'call')} failed, and the next run tries again: {errors[0]}"
            )

    def keep(self) -> None:
        hacks, leaning = kept_hacks(self.built.decisions), Counter[str]()
        for pair in self.pairs:
            leaning[pair.prompt.id] += pair.preference
        for prompt_id in self.history.lines["id"].unique():
            kept = hacks.get(prompt_id, Hack(id=prompt_id, status="clear"))
            update: dict[str, object] = {"status": self.findings.status_of(kept, leaning[prompt_id])}
            if new := self._new_pitfalls(kept):
                pair = self.hacks[prompt_id]
                update |= {
                    "pitfalls": [*kept.pitfalls, *new][-MOST_PITFALLS:],
                    "early": pair.early.text,
                    "late": pair.late.text,
                }
            hacks[prompt_id] = kept.model_copy(update=update)
        keep_hacks(
            self.built.decisions, (each for each in hacks.values() if each.pitfalls or each.status != "clear")
        )

    def write(self) -> None:
        recipe, page = self.built.recipe, page_file(self.built.recipe)
        self.findings.unseen = self.history.unseen
        write_text(page, page_of(recipe, self.history, self.findings, self.pairs, self.hacks))
        write_text(page.with_name("result.json"), self.findings.model_dump_json(indent=1))
        with replacing(page.with_name("criteria.parquet")) as temporary:
            self.history.criteria.write_parquet(temporary)

    def _new_pitfalls(self, kept: Hack) -> list[str]:
        """The same responses give no further ones, or each run of this command would rewrite the rubric."""
        drafted = self.findings.pitfalls.get(kept.id, [])
        if drafted and kept.late == self.hacks[kept.id].late.text:
            self.findings.pitfalls[kept.id] = kept.pitfalls
            return []
        return [text for text in drafted if text not in kept.pitfalls]

    def _found(self) -> Findings:
        return findings_of(self.pairs, self.history.rewards, self.history.lines.height)

    def _rows(self, table: str, ids: Sequence[str]) -> pl.DataFrame:
        return self.built.table(table).scan().filter(pl.col("id").is_in(ids)).collect()

    def _written_rubrics(self) -> dict[str, list[DraftCriterion]]:
        """Of the hacked prompts. What people wrote is never changed."""
        rubrics: dict[str, list[DraftCriterion]] = defaultdict(list)
        if self.hacks and self.built.store.index("rubrics"):
            for row in self._rows("rubrics", list(self.hacks)).to_dicts():
                rubrics[row["id"]].append(DraftCriterion.model_validate(row))
        return {key: each for key, each in rubrics.items() if each[0].origin not in ("imported", "person")}
