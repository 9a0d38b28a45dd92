"""`rubricmill demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.commands.build import run_build
from pipelines.commands.terminal import say, shown
from rubricmill.core.errors import InputError
from rubricmill.core.project import project_root

if TYPE_CHECKING:
    from rubricmill.build import Build


def demo(
    folder: Annotated[Path, typer.Argument(help="Where its recipe and results go.")] = Path(
        "rubricmill-demo"
    ),
) -> None:
    """Run the whole job on bundled prompts and the embedded model. It needs no key."""
    _copy_files(folder)
    say("The demo runs a 360M-parameter model on this machine, which takes a few minutes.", "bold")
    say(
        "That model is far too small to write or judge rubrics well: this shows the steps, not their quality."
    )
    say("Rows whose rubric fails its tests are flagged and kept (`on_fail: mark`).\n")
    recipe = folder / "recipe.yaml"
    shown_id = _show_a_row(run_build(recipe))
    # After `make demo` the command is in .venv, and not on the PATH.
    command = (
        "rubricmill"
        if shutil.which("rubricmill")
        else shlex.quote(shown(Path(sys.executable).with_name("rubricmill")))
    )
    say("\nNext:", "bold")
    say(f"  {command} explain {shlex.quote(str(recipe))} {shown_id}   # that row's whole story")
    say(f"  {command} review {shlex.quote(str(recipe))}   # every row and rubric, in the browser")
    say(f"  {command} ui {shlex.quote(str(recipe))}   # the assets in Dagster")
    say(f"  {command} init my-set --from PROMPTS.jsonl   # a recipe for your own prompts")


def _copy_files(folder: Path) -> None:
    """A file that is already there is left alone: the user may have edited it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in (project_root() / "pipelines" / "examples" / "demo").iterdir():
            if file.is_file() and not (folder / file.name).exists():
                shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None


def _show_a_row(build: "Build") -> str:
    import polars as pl

    from rubricmill.workbench.explain.story import Story

    shipped = build.context.table("shards").scan().select("id")
    results = shipped.join(build.context.table("rubric_results").scan(), on="id", how="left")
    best = results.sort(pl.col("failed").list.len(), "id", nulls_last=True).collect().row(0, named=True)
    story = Story(build.context.workspace, best["id"])
    say("\nOne finished row:", "bold")
    for turn in story.rows("tested_prompts")[0]["rendered"]:
        say(f"  {turn['role']}: {turn['content']}")
    for line in story.rubric(evidence=False):
        say(f"    {line}")
    if best["failed"]:
        say(f"  Flagged, since its rubric failed: {', '.join(best['failed'])}", "yellow")
    return str(best["id"])
