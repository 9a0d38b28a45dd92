"""`rubricmill demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from pipelines.commands.build import run_build
from pipelines.commands.printing import printable
from pipelines.commands.terminal import console, say, shown

if TYPE_CHECKING:
    from rubricmill.recipe import Recipe
    from rubricmill.workbench.demo import Columns, Scene

_WIDEST = 110
_INDENT = "   "


def demo(
    folder: Annotated[Path, typer.Argument(help="Where its recipe and results go.")] = Path(
        "rubricmill-demo"
    ),
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An OpenAI-compatible server, to write and judge rubrics."),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model on that server.")] = None,
    api_key_env: Annotated[
        str | None, typer.Option(metavar="VAR", help="The environment variable that holds its key.")
    ] = None,
) -> None:
    """Run the whole job on bundled prompts and the embedded model. With a server, it also writes rubrics."""
    from rubricmill.recipe.loading import load_recipe
    from rubricmill.workbench.demo import edited_files, prepare, scenes_of

    path = prepare(folder, base_url, model, api_key_env)
    recipe = load_recipe(path)
    _introduce(recipe, path, model)
    if edited := edited_files(folder):
        say(f"These differ from the bundled files, and are used as they are: {', '.join(edited)}", "yellow")
    say("")
    scenes = scenes_of(run_build(path, grows=bool(recipe.grow.methods)), written=bool(model))
    for number, scene in enumerate(scenes, start=1):
        _show(number, scene)
    _suggest(path, next((each.prompt_id for each in reversed(scenes) if each.prompt_id), None), bool(model))


def _introduce(recipe: "Recipe", path: Path, model: str | None) -> None:
    say(f"Building {path}, whose sample data is model-written.", "bold")
    policy = recipe.models.of("policy")
    if policy.local:
        time = "a few minutes" if model else "up to three minutes"
        say(f"The policy is {policy.name}, run on this machine. A first run takes {time}.")
    if model:
        cap = "" if recipe.budget.calls is None else f" A run makes at most {recipe.budget.calls:,} calls."
        say(f"The writer, critic and judge is {model}.{cap}")


def _show(number: int, scene: "Scene") -> None:
    say(f"\n{number}. {scene.title}", "bold cyan")
    room = console.options.update_width(min(console.width, _WIDEST) - len(_INDENT))
    for place, part in enumerate(scene.parts):
        if place:
            say("")
        body = Text(printable(part)) if isinstance(part, str) else _table(part)
        # Line by line, since a table pads its last column with spaces.
        for segments in console.render_lines(body, room, pad=False):
            line = Text.assemble(_INDENT, *((each.text, each.style or "") for each in segments))
            line.rstrip()
            console.print(line, soft_wrap=True)


def _table(columns: "Columns") -> Table:
    table = Table(box=None, pad_edge=False, show_header=bool(columns.headings))
    for heading in columns.headings or ():
        table.add_column(Text(printable(heading)), overflow="fold")
    if not columns.headings:
        table.add_column(style="bold", min_width=len("Benchmark"))
        table.add_column(overflow="fold")
    for row in columns.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _suggest(path: Path, prompt_id: str | None, has_server: bool) -> None:
    # After `make demo` the command is in .venv, and not on the PATH.
    command = (
        "rubricmill"
        if shutil.which("rubricmill")
        else shlex.quote(shown(Path(sys.executable).with_name("rubricmill")))
    )
    recipe, folder = shlex.quote(str(path)), shlex.quote(str(path.parent))
    say("\nNext:", "bold")
    if prompt_id:
        say(f"  {command} explain {recipe} {prompt_id}   # that row's whole story")
    say(f"  {command} review {recipe}   # every row and rubric, in the browser")
    say(f"  {command} ui {recipe}   # the assets in Dagster")
    if not has_server:
        say(f"  {command} demo {folder} --base-url URL --model NAME   # have your model write rubrics")
    say(f"  {command} init my-set --from PROMPTS.jsonl   # a recipe for your own prompts")
