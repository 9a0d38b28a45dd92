"""A training run as its logs tell it: curves, and what each prompt got early and late."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.core.text import counted
from rubricmill.reward.grades import criterion_key
from rubricmill.reward.log import LogLine
from rubricmill.reward.spec import TASK_CRITERION
from rubricmill.runner.context import Context
from rubricmill.stages.export.curriculum.logs import Logs, log_files, log_lines, warnings_about
from rubricmill.stages.shared.judging.grading import EXTENT
from rubricmill.stages.shared.thinking import as_scored

# A multiple of three, since the first third of the lines is `early` and the last is `late`.
PERIODS = 18
EARLY, LATE = pl.col("period") < PERIODS // 3, pl.col("period") >= 2 * PERIODS // 3
TEXTS_A_SIDE = 2
_LINES_AT_ONCE = 200_000
_SCHEMA = pl.Schema({"id": str, "time": float, "step": int, "score": float, "length": int, "has_text": bool})


@dataclass(frozen=True)
class Sample:
    text: str
    score: float
    where: str


@dataclass
class History:
    lines: pl.DataFrame
    """In the order of the files, with the `period` that each falls in."""
    unseen: list[str]
    """Sentences on what the logs do not show."""
    criteria: pl.DataFrame = field(default_factory=pl.DataFrame)
    """`criterion`, `kind`, `period`, and how far it was `met` on so many `responses`."""
    early: dict[str, list[Sample]] = field(default_factory=dict)
    late: dict[str, list[Sample]] = field(default_factory=dict)
    """By prompt, for some of those that have texts on both sides."""
    rewards: pl.DataFrame = field(default_factory=pl.DataFrame)
    """For each prompt that has both: `id`, and its mean `early` and `late` reward."""

    @property
    def curves(self) -> pl.DataFrame:
        return self.lines.group_by("period").agg(pl.col("score", "length").mean()).sort("period")


def history_of(context: Context, prompts: int, until: float | None) -> History:
    """The logs are read twice, since a line's period is known only once all have been seen."""
    recipe, logs, left_out = context.recipe, Logs(), Counter[str]()
    if not log_files(recipe):
        named = ", ".join(f"`{each}`" for each in recipe.curriculum.feedback.logs)
        raise InputError(
            (f"There is no log in {named}. " if named else "No log is named. ")
            + "Set RUBRICMILL_LOG_DIR in the trainer, and name that folder with --logs or "
            "`curriculum.feedback.logs`."
        )
    known = set(context.table("routed_prompts").scan().select("id").collect()["id"])
    held_out = set[str]()
    if context.store.index("shards"):
        held_out = set(context.table("shards").scan().filter(split="validation").select("id").collect()["id"])

    def why_not(line: LogLine) -> str | None:
        if until is not None and line.time > until:
            return "that came in while the batch waited; run this again for them"
        if line.id not in known:
            return "of prompts that are not in this build"
        return (
            "of validation prompts" if line.id in held_out else "of hinted prompts" if line.variant else None
        )

    def columns(line: LogLine) -> tuple[object, ...] | None:
        if reason := why_not(line):
            left_out[reason] += 1
            return None
        return line.id, line.time, line.step, line.score, line.length, line.text is not None

    rows, frames = filter(None, map(columns, log_lines(recipe, logs))), [pl.DataFrame(schema=_SCHEMA)]
    while chunk := list(islice(rows, _LINES_AT_ONCE)):
        frames.append(pl.DataFrame(chunk, schema=_SCHEMA, orient="row"))
    place = pl.col("time").rank("ordinal").cast(pl.Int64) - 1
    lines = pl.concat(frames).with_row_index("line").with_columns(period=place * PERIODS // pl.len())
    history = History(lines, warnings_about(logs, recipe))
    history.unseen += [f"Left out {counted(count, 'line')} {reason}." for reason, count in left_out.items()]
    if bare := lines["length"].null_count():
        history.unseen.append(
            f"{bare:,} of {lines.height:,} lines have no length and no text, as in logs from before "
            "rubricmill 0.5. They count toward reward and criteria alone."
        )
    chosen = _choose(context, history, prompts)
    _read_again(context, history, chosen, (line for line in log_lines(recipe, Logs()) if not why_not(line)))
    return history


def _choose(context: Context, history: History, prompts: int) -> dict[int, dict[str, list[Sample]]]:
    """The side that each wanted line belongs to. Rollouts of the build stand in for missing early ones."""
    lines = history.lines
    rollouts = pl.DataFrame(schema={"id": str, "reward": float}).lazy()
    if context.store.index("difficulty"):
        rollouts = context.table("rollouts").scan().filter(variant="")
    rewards = lines.group_by("id").agg(
        early=pl.col("score").filter(EARLY).mean(), late=pl.col("score").filter(LATE).mean()
    )
    built = rollouts.group_by("id").agg(built=pl.col("reward").mean()).collect()
    history.rewards = (
        rewards.join(built, on="id", how="left")
        .select("id", early=pl.coalesce("early", "built"), late="late")
        .drop_nulls()
        .sort("id")
    )
    texts = lines.filter("has_text").sort("time", "line")
    early, late = texts.filter(EARLY), texts.filter(LATE)
    comparable = pl.col("id").is_in(early["id"].implode()) | pl.col("id").is_in(built["id"].implode())
    ids = late.filter(comparable)["id"].unique().sort().head(prompts)
    for prompt_id in ids:
        history.early[prompt_id], history.late[prompt_id] = [], []
    if len(of_build := ids.filter(~ids.is_in(early["id"].implode()))):
        found = rollouts.filter(pl.col("id").is_in(of_build.implode())).collect()
        first = found.group_by("id").head(TEXTS_A_SIDE).lazy()
        stand_ins = as_scored(first, context.table("difficulty").scan())
        for prompt_id, reward, text in stand_ins.select("id", "reward", "text").collect().iter_rows():
            history.early[prompt_id].append(Sample(text, reward, "a rollout of the build"))
    chosen = pl.col("id").is_in(ids.implode())
    return {
        line: side
        for side, rows in ((history.early, early), (history.late, late.reverse()))
        for line in rows.filter(chosen).group_by("id").head(TEXTS_A_SIDE)["line"]
    }


def _read_again(
    context: Context, history: History, chosen: dict[int, dict[str, list[Sample]]], lines: Iterator[LogLine]
) -> None:
    met: dict[tuple[str, int], list[float]] = defaultdict(lambda: [0.0, 0])
    expected = history.lines.select("id", "time", "period").iter_rows()
    waiting = next(expected, None)
    number = 0
    for line in lines:
        # A trainer may have added lines to any of the files since the first reading.
        if waiting is None or waiting[:2] != (line.id, line.time):
            continue
        for key, verdict in line.verdicts.items():
            if verdict in EXTENT:
                total = met[key, waiting[2]]
                total[0], total[1] = total[0] + EXTENT[verdict], total[1] + 1
        if number in chosen and line.text is not None:
            where = "logged" if line.step is None else f"step {line.step:,}"
            chosen[number][line.id].append(Sample(line.text, line.score, where))
        waiting, number = next(expected, None), number + 1
    names = {criterion_key(TASK_CRITERION.text): ("Does the task.", "hard_rule")}
    if met and context.store.index("rubrics"):
        for part in context.table("rubrics").parts(["text", "kind"]):
            names |= {criterion_key(text): (text, kind) for text, kind in part.iter_rows()}
    history.criteria = pl.DataFrame(
        [
            (*names[key], period, total / count, count)
            for (key, period), (total, count) in met.items()
            if key in names
        ],
        schema={"criterion": str, "kind": str, "period": int, "met": float, "responses": int},
        orient="row",
    ).sort("criterion", "period")
    if gone := len({key for key, _ in met} - names.keys()):
        history.unseen.append(
            f"{gone:,} of the logged criteria are in no rubric of this build, and are not shown."
        )
