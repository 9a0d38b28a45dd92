"""What the build found out about the prompts, read from its tables."""

import polars as pl

from rubricmill.build import Build
from rubricmill.core.text import counted
from rubricmill.stages.shared.grown import IS_GROWN
from rubricmill.workbench.demo.scene import Columns, Scene, Values, excerpt, not_seen, question_of
from rubricmill.workbench.explain.story import PromptRows
from rubricmill.workbench.glossary import REASONS

_BANDS = {"too_easy": "dropped, too easy", "keep": "kept", "too_hard": "dropped, too hard"}
_SHOWN_OF_A_KIND = 2


def leak(build: Build) -> Scene:
    title, is_leak = "A leak caught", pl.col("verdict").is_in(["contaminated", "benchmark_twin"])
    leaks = build.context.table("leaks").scan(is_leak).sort("score", "id", descending=True).collect()
    if leaks.is_empty():
        return not_seen(title, "no prompt was found to leak a benchmark")
    found = leaks.row(0, named=True)
    outcome = f"as {found['verdict']}, by the rule `{found['rule']}` with a score of {found['score']:.2f}"
    rows = [
        ["Prompt", excerpt(found["passage"])],
        ["Benchmark", excerpt(found["item_text"])],
        ["Dropped", outcome],
    ]
    return Scene(title, [Columns(rows)], found["id"])


def broken_reward(build: Build) -> Scene:
    title, is_broken = (
        "A broken reward caught",
        pl.col("reason").is_in(["reward_gameable", "reference_fails"]),
    )
    broken = build.ledger().filter(is_broken)
    if broken.is_empty():
        return not_seen(title, "no row's reward failed a probe")
    entry = broken.row(0, named=True)
    (prompt,) = _rows_of(build, entry["id"])("routed_prompts")
    rows = [
        ["Prompt", question_of(prompt)],
        ["Solution", excerpt(prompt["reference"] or "")],
        ["Answer", excerpt(prompt["answer"] or "")],
        ["Caught", entry["detail"]],
        ["Dropped", f"as {entry['reason']}. {REASONS[entry['reason']]}"],
    ]
    why = "Before any rollout is paid for, each reward must pass its row's solution and refuse lazy replies."
    return Scene(title, [why, Columns([row for row in rows if row[1]])], entry["id"])


def measured_difficulty(build: Build) -> Scene:
    title, measured = "Measured difficulty", _measured(build).filter(~IS_GROWN)
    if measured.is_empty():
        return not_seen(title, "the policy was tried on no prompt that has an answer")
    rows, unseen = [], []
    for band, outcome in _BANDS.items():
        prompts = measured.filter(band=band).head(_SHOWN_OF_A_KIND).to_dicts()
        rows += [[_passes(prompt), outcome, question_of(prompt)] for prompt in prompts]
        unseen += [] if prompts else [f"In this run, none of these prompts was {outcome}."]
    why = (
        f"The policy tried {counted(measured.height, 'prompt')}, among them these. "
        "One that it always or never solves teaches it nothing."
    )
    return Scene(title, [why, Columns(rows, ["Solved", "Outcome", "Prompt"]), *unseen])


def grown_problem(build: Build) -> Scene:
    title, grown = "A grown problem", _measured(build).filter(IS_GROWN)
    if grown.is_empty():
        return not_seen(
            title, "none was grown and measured. `grow.compose` needs sums that the policy solves"
        )
    kept = grown.join(build.context.table("shards").scan().select("id").collect(), on="id", how="semi")
    if kept.is_empty():
        passes = "; ".join(map(_passes, grown.to_dicts()))
        return not_seen(title, f"no grown problem was kept. Of its tries at each, the policy solved {passes}")
    best = kept.sort((pl.col("pass_rate") - 0.5).abs(), "id").row(0, named=True)
    parents = [_rows_of(build, parent) for parent in best["parents"]]
    rows = [
        ["Parent", f"{question_of(prompt)}   Solved {_passes(measurement)}"]
        for parent in parents
        for prompt, measurement in zip(parent("tested_prompts"), parent("difficulty"), strict=False)
    ]
    rows += [["Grown", question_of(best)], ["Answer", best["answer"] or ""], ["Solved", _passes(best)]]
    account = (
        f"The build grew {counted(grown.height, 'problem')} from those above, tested and measured "
        f"them like any other, and kept {kept.height}."
    )
    return Scene(title, [account, Columns(rows)], best["id"])


def _measured(build: Build) -> pl.DataFrame:
    """The prompts that code marks right or wrong, in the order of their files."""
    table = build.context.table
    prompts = table("tested_prompts").scan(pl.col("kind") == "verifiable")
    prompts = prompts.select("id", "file", "source_row", "messages", "answer", "parents")
    rates = table("difficulty").scan(pl.col("rollouts") > 0)
    rates = rates.select("id", "passes", "rollouts", "pass_rate", "cut_off", "band")
    return prompts.join(rates, on="id").sort("file", "source_row", "id").collect()


def _passes(measurement: Values) -> str:
    """A reply that met the token limit may have been on its way to the answer, so that is said."""
    cut_off = f" ({measurement['cut_off']} cut off)" if measurement["cut_off"] else ""
    return f"{measurement['passes']} of {measurement['rollouts']}{cut_off}"


def _rows_of(build: Build, prompt_id: str) -> PromptRows:
    return PromptRows(build.context.store.tables(), prompt_id)
