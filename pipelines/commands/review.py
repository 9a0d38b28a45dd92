"""`rubricmill review`."""

import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer

from pipelines.commands.terminal import PreviewOption, RecipeArgument, say


def review(
    recipe: RecipeArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 is any.")] = 3001,
    preview: PreviewOption = False,
) -> None:
    """Serve a local page for finding rows, and for approving and editing rubrics."""
    from rubricmill.workbench.review import reviewing

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), reviewing(recipe, port, preview=preview) as address:
        say(f"The review page is at {address} (Ctrl-C stops it).", "bold")
        threading.Event().wait()
