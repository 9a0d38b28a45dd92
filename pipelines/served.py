"""The code location that `rubricmill ui` loads. Where the recipe is at fault, its graph says so."""

import os
import textwrap
from pathlib import Path

import dagster as dg

from pipelines.factory import definitions_for
from rubricmill.core.errors import InputError


@dg.definitions
def defs() -> dg.Definitions:
    try:
        return definitions_for(
            Path(os.environ["RUBRICMILL_RECIPE"]), review_url=os.environ["RUBRICMILL_REVIEW_URL"]
        )
    except InputError as error:
        # A code location that fails to load shows an empty graph, and its reason on another page.
        return dg.Definitions([_fault(str(error))])


def _fault(message: str) -> dg.AssetSpec:
    # A description is Markdown, in which an indented line stays text.
    description = (
        f"{textwrap.indent(message, '    ')}\n\nThe assets come back when you save a recipe that loads."
    )
    return dg.AssetSpec("Recipe error: click here", description=description)
