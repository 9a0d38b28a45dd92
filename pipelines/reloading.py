"""Loading the definitions again when a file that decides them is edited."""

import json
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.files import stamp_of
from rubricmill.core.plugins import plugin_file
from rubricmill.core.project import project_root
from rubricmill.recipe import Recipe
from rubricmill.recipe.loading import load_recipe
from rubricmill.recipe.sources import Location
from rubricmill.stages.shared.sources import origins

LOCATION = "rubricmill"


def settings_stamp(recipe_file: Path) -> list[object]:
    """Changes with the recipe and the files that its settings name. Data is left to a sensor."""
    stamps: list[object] = [stamp_of([recipe_file, *(project_root() / "prompts").glob("*.jinja")])]
    with suppress(InputError, OSError):
        stamps += _named_stamps(load_recipe(recipe_file))
    return stamps


def _named_stamps(recipe: Recipe) -> Iterator[object]:
    yield stamp_of(map(recipe.path, recipe.templates.values()))
    for source in recipe.sources:
        own = source.rubrics.over(recipe.rubrics)
        plugins = filter(None, [own.writer, *(own.checks or ()), *(own.filters or ()), *source.verifiers])
        yield stamp_of(plugin_file(name, recipe.folder) for name in plugins)
        yield own.house_rules and stamp_of([recipe.path(own.house_rules)])
        yield own.examples and [each.stamp() for each in origins(Location(path=own.examples), recipe)]


def reload(address: str) -> bool:
    query = f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{LOCATION}") {{ __typename }} }}'
    request = urllib.request.Request(
        f"{address}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120).close()
    except OSError:
        return False
    return True
