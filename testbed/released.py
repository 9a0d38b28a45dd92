"""The output folders that release 0.1.0 wrote. tests/released/test_released.py describes them."""

import shutil
from pathlib import Path

RELEASED = Path(__file__).parents[1] / "tests" / "released" / "0.1.0"


def copy_of_finished(folder, server):
    """The recipe of a copy of the whole build, with its models on the server."""
    recipe = shutil.copytree(RELEASED / "finished", folder / "finished") / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("http://localhost:8000/v1", server.url))
    return recipe
