"""A rubric that came with its prompt and one that was written for it, each tested and then put to work."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from rubricmill.build import Build
from rubricmill.core.errors import InputError, ModelError, Pending
from rubricmill.core.records import Criterion
from rubricmill.recipe.rubrics import JUNK_KINDS
from rubricmill.reward.grades import Score
from rubricmill.reward.spec import RewardSpec
from rubricmill.stages.rubrics.records import GAMING
from rubricmill.stages.shared.judging.eligibility import importing_rubrics
from rubricmill.workbench.demo.folder import RESPONSES
from rubricmill.workbench.demo.scene import Columns, Scene, excerpt, not_seen
from rubricmill.workbench.demo.scoring import Samples, scores_of, shipped_samples
from rubricmill.workbench.explain.story import PromptRows
from rubricmill.workbench.glossary import VERDICTS


def rubric_scenes(build: Build, *, written: bool) -> Iterator[Scene]:
    """With `written`, a second scene shows the writer's work."""
    came_with = importing_rubrics(build.recipe)
    origin = "It came with its prompt. The bundled rubrics and responses are model-written input."
    yield _scene(build, "A rubric at work", origin, came_with)
    if written:
        writer = build.context.models.name("writer")
        origin = f"The build had {writer} write it. No writer or test saw the responses that it scores here."
        yield _scene(
            build, "A rubric written and tested", origin, ~came_with & (pl.col("kind") == "open_ended")
        )


def _scene(build: Build, title: str, origin: str, wanted: pl.Expr) -> Scene:
    ids = build.context.table("routed_prompts").scan(wanted).select("id").collect()["id"].to_list()
    try:
        shipped = [(spec, samples) for spec, samples in shipped_samples(build) if spec.id in ids]
        if not shipped:
            return not_seen(title, _why_none(build, ids))
        spec, samples = shipped[0]
        scores = scores_of(build, spec, samples)
    except Pending as pending:
        return not_seen(
            title, f"the scoring is pending ({pending.reason}). The same command goes on from here"
        )
    except (InputError, ModelError) as error:
        return not_seen(title, str(error).rstrip("."))
    about = [["Prompt", excerpt(spec.prompt[-1].content)], *_tests(build, spec.id)]
    responses = [[label, excerpt(response)] for label, response in samples]
    parts: list[str | Columns] = [origin, Columns(about), Columns(responses), _marks(spec, samples, scores)]
    return Scene(title, [*parts, *_remarks(spec, samples, scores)], spec.id)


def _why_none(build: Build, ids: list[str]) -> str:
    dropped = Counter(build.ledger().filter(pl.col("id").is_in(ids), status="dropped")["reason"])
    reasons = ", ".join(f"{count} as {reason}" for reason, count in sorted(dropped.items()))
    return f"no such row with responses in {RESPONSES} shipped" + (f". Dropped: {reasons}" if reasons else "")


def _tests(build: Build, prompt_id: str) -> list[list[str]]:
    rows = PromptRows(build.context.store.tables(), prompt_id)
    last, (result,) = max(rows("certifications"), key=lambda each: each["attempt"]), rows("rubric_results")
    found = [
        f"it ranked {last[wins]} of {last[count]} {what}"
        for wins, count, what in (
            ("held_out_wins", "held_out_pairs", "held-out pairs of responses rightly"),
            ("near_miss_wins", "near_misses", "responses with a planted fault below the original"),
        )
        if last[count]
    ]
    junk = f"the best of {JUNK_KINDS} kinds of junk" if last["all_junk"] else "junk"
    found.append(f"{junk} earned {last['junk_score']:.2f}")
    outcome = f"failed {', '.join(result['failed'])}" if result["failed"] else "passed"
    faults = [
        each["fault"] for each in rows("near_misses") if each["kind"] != GAMING and each["caught_by_draft"]
    ]
    # Only their reasons, since one of those is that a criterion repeats our own instructions.
    removed = Counter(each["reason"] for each in rows("dropped_criteria"))
    lines = [
        ["Tests", f"{outcome}: {'; '.join(found)}"],
        ["Caught", f"a planted fault: {excerpt(faults[0])}" if faults else ""],
        ["Removed", ", ".join(f"{count} {reason}" for reason, count in sorted(removed.items()))],
    ]
    return [line for line in lines if line[1]]


def _marks(spec: RewardSpec, samples: Samples, scores: list[Score]) -> Columns:
    rows = [
        [
            *(" ".join(VERDICTS[each.grades.verdicts[place]]) for each in scores),
            "code" if criterion.check else "judge",
            _worded(criterion),
        ]
        for place, criterion in enumerate(spec.criteria)
    ]
    if spec.judge:
        ratings = ("" if each.grades.rating is None else f"{each.grades.rating:.2f}" for each in scores)
        rows.append([*ratings, "judge", "Overall rating"])
    rows.append([*(f"{each.score:.2f}" for each in scores), "", "Reward"])
    return Columns(rows, [*(label for label, _ in samples), "By", "Criterion"])


def _worded(criterion: Criterion) -> str:
    return f"Pitfall: {criterion.text}" if criterion.kind == "pitfall" else criterion.text


def _remarks(spec: RewardSpec, samples: Samples, scores: list[Score]) -> Iterator[str]:
    earned = {label: each.score for (label, _), each in zip(samples, scores, strict=True)}
    if {"good", "lazy"} <= earned.keys() and earned["good"] <= earned["lazy"]:
        yield "The reward got this wrong: the good response earned no more than the lazy one."
    if not spec.judge:
        yield "Code decides every criterion here, because the embedded model is too small to be a judge."
