"""The code location that `rubricmill ui` loads. Where the recipe is at fault, its graph says so."""

import os
import re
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


def _fault(message: str) -> dg.AssetsDefinition:
    # The graph shows only the start of a description, so the problems go before the file's name.
    where, *problems = message.splitlines()
    text = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(problems).replace("`", "'").strip() or where)

    @dg.asset(
        name="recipe_cannot_be_used",
        group_name="mend_the_recipe_and_save_it",
        description=f"{text}\n\nThe assets come back when you save a recipe that loads.",
        metadata={"problem": message},
    )
    def fail() -> None:
        raise dg.Failure(message, allow_retries=False)

    return fail
