"""The command line."""

import importlib
import sys
from typing import Annotated

import typer

from pipelines.commands.terminal import errors, printable, say
from rubricmill.core.errors import RubricmillError
from rubricmill.core.version import __version__

_COMMANDS = {
    "Start": ["demo", "init", "doctor"],
    "Build": ["plan", "build", "ui", "publish"],
    "Look inside": ["explain", "sql"],
    "Rubrics and rewards": ["evaluate", "score", "triples", "rules", "audit", "sheet"],
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, names in _COMMANDS.items():
    for name in names:
        command = getattr(importlib.import_module(f"pipelines.commands.{name}"), name)
        app.command(name, rich_help_panel=panel)(command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"rubricmill {__version__}")
        raise typer.Exit


@app.callback()
def rubricmill(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Raw prompts in; RL-ready shards and their reward out.

    Exit status: 0 done, 1 the run or a gate failed, 2 a bad recipe or input, 3 stopped with work pending.
    """


def main() -> None:
    try:
        app(prog_name="rubricmill")
    except RubricmillError as error:
        errors.print("Error: ", style="bold red", end="")
        errors.print(printable(str(error)), markup=False, soft_wrap=True)
        sys.exit(error.exit_status)
