"""The demo's files, which are the user's own once they have been copied."""

import json
import shutil
from pathlib import Path

import yaml
from pydantic import ValidationError

from rubricmill.core.decoding import read_text
from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing_named
from rubricmill.core.project import project_root
from rubricmill.recipe.loading import explain_errors, read_yaml
from rubricmill.recipe.models import Model

RECIPE, SERVER_RECIPE, RESPONSES = "recipe.yaml", "server.yaml", "responses.jsonl"


def prepare(folder: Path, base_url: str | None, model: str | None, api_key_env: str | None) -> Path:
    """Copy the files that the folder lacks, and give the recipe to build."""
    server = {"base_url": base_url, "model": model, "api_key_env": api_key_env}
    if has_server := any(value is not None for value in server.values()):
        _require_usable(server)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in _bundled():
            copy = folder / file.name
            if not copy.exists():
                shutil.copyfile(file, copy)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    if not has_server:
        return folder / RECIPE
    _name_server(folder / SERVER_RECIPE, server)
    return folder / SERVER_RECIPE


def edited_files(folder: Path) -> list[str]:
    """But for the server's recipe, which the flags change too."""
    return [
        file.name
        for file in _bundled()
        if file.name != SERVER_RECIPE and (folder / file.name).read_bytes() != file.read_bytes()
    ]


def _bundled() -> list[Path]:
    return sorted(file for file in (project_root() / "pipelines/examples/demo").iterdir() if file.is_file())


def _require_usable(server: dict[str, str | None]) -> None:
    """Before anything is written, since what is refused may be a key in the wrong place."""
    if not (server["base_url"] and server["model"]):
        raise InputError(
            "A server needs both --base-url and --model, "
            "as in: --base-url http://localhost:8000/v1 --model my-model"
        )
    try:
        Model.model_validate(server)
    except ValidationError as error:
        problems = explain_errors(Model, error).replace("  recipe: ", "  ")
        raise InputError(f"The flags cannot be used:\n{problems}") from None


def _name_server(recipe: Path, server: dict[str, str | None]) -> None:
    """Replace those three values where they stand, so that every other key and comment stays."""
    # For its errors, which name the line.
    read_yaml(recipe)
    text = read_text(recipe)
    default = _under(_under(yaml.compose(text, yaml.SafeLoader), "models"), "default")
    changes = []
    for key, value in server.items():
        if isinstance(node := _under(default, key), yaml.ScalarNode):
            changes.append((node.start_mark.index, node.end_mark.index, json.dumps(value)))
        elif value is not None:
            raise InputError(
                f"{recipe} has no single `models.default.{key}` for --{key.replace('_', '-')} to set. "
                "Add one, or delete the file to get the bundled one again."
            )
    for start, end, written in sorted(changes, reverse=True):
        # A value that was left out has no space after its colon.
        text = f"{text[:start]}{' ' * (start == end)}{written}{text[end:]}"
    with replacing_named(recipe) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _under(node: yaml.Node | None, key: str) -> yaml.Node | None:
    entries = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in entries if name.value == key), None)
