"""What made a dataset, in a form that may be published: no address, folder, query or benchmark text."""

import re
from pathlib import PurePath
from typing import Any

from rubricmill.core.hashing import digest
from rubricmill.recipe import Recipe
from rubricmill.recipe.models import ROLES
from rubricmill.runner.context import Context

# These decide when, where and at what price a build runs, and not its rows.
_OPERATIONS = {"output", "budget", "publish", "schedule", "engine", "ray", "gates", "models"}
_MODEL_SETTINGS = {
    "model",
    "local",
    "revision",
    "tokenizer",
    "temperature",
    "top_p",
    "max_tokens",
    "reasoning_effort",
    "extra_body",
}
_SOURCE_FACTS = ("hub", "config", "split", "commit", "files", "rows", "items", "origins")
_OUTSIDE = re.compile(r"(?:/[^/\n]+/|~\w*/|\.\./|[A-Za-z]:[\\/]|\w+://)[^\n]*")
_SECRET = re.compile(r"(?i)api.?key|secret$|password|authorization|(?<![a-z])token$")
_PROSE = ("system", "answer_format")


def publishable(value: Any, key: str = "") -> Any:
    """A path that leaves the recipe's folder keeps only its last part. A query becomes its hash."""
    if value and key == "query":
        return f"sha256:{digest(value)}"
    if isinstance(value, dict):
        return {name: publishable(item, name) for name, item in value.items() if not _SECRET.search(name)}
    if isinstance(value, list):
        return [publishable(item, key) for item in value]
    if isinstance(value, str) and key not in _PROSE and _OUTSIDE.fullmatch(value):
        return PurePath(value.split("?")[0].replace("\\", "/")).name
    return value


def recipe_of(recipe: Recipe) -> dict[str, Any]:
    settings: dict[str, Any] = publishable(recipe.model_dump(mode="json", exclude=_OPERATIONS))
    del settings["export"]["keep_builds"]
    for benchmark, listed in zip(settings["benchmarks"], recipe.benchmarks, strict=True):
        benchmark["name"] = listed.label
        # A filter may quote the items that it selects.
        if benchmark.get("where"):
            benchmark["where"] = f"sha256:{digest(benchmark['where'])}"
    return settings


def models_of(recipe: Recipe) -> dict[str, dict[str, Any]]:
    return {
        role: publishable(
            recipe.models.of(role).model_dump(mode="json", include=_MODEL_SETTINGS, exclude_defaults=True)
        )
        for role in ROLES
    }


def sources_of(context: Context) -> list[dict[str, Any]]:
    read = _as_read(context, "raw_prompts", "sources")
    return [
        {"name": source.name, "license": source.license, "redistributable": source.redistributable}
        | read.get(source.name, {})
        for source in context.recipe.sources
    ]


def benchmarks_of(context: Context) -> list[dict[str, Any]]:
    read = _as_read(context, "benchmark_index", "benchmarks")
    return [{"name": listed.label} | read.get(listed.label, {}) for listed in context.recipe.benchmarks]


def _as_read(context: Context, stage: str, fact: str) -> dict[str, dict[str, Any]]:
    index = context.store.index(stage)
    return {
        found["name"]: publishable({key: found[key] for key in _SOURCE_FACTS if found.get(key)})
        for found in (index.facts.get(fact, []) if index else [])
    }
