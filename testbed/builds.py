"""Small builds for tests."""

import json

import yaml

from rubricmill.build import Build
from rubricmill.recipe.loading import load_recipe


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def served_by(server, **settings):
    """The `models` section for a loopback server."""
    return {"default": {"base_url": server.url, "model": "test-model", **settings}}


def write_recipe(folder, rows=None, **recipe_keys):
    """Write `prompts.jsonl`, unless `rows` is None, and a recipe for it that loads no embedding model."""
    folder.mkdir(parents=True, exist_ok=True)
    if rows is not None:
        write_rows(folder / "prompts.jsonl", rows)
    recipe = {"name": "test", "sources": [{"path": "prompts.jsonl"}], "decontaminate": {"semantic": False}}
    path = folder / "recipe.yaml"
    path.write_text(yaml.safe_dump(recipe | recipe_keys), encoding="utf-8")
    return path


def build_of(folder, rows=None, **recipe_keys):
    return Build(load_recipe(write_recipe(folder, rows, **recipe_keys)))
