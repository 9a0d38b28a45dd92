"""Which prompts get a rubric, and so need a judge."""

import polars as pl

from rubricmill.core.records import Prompt, RoutedPrompt
from rubricmill.recipe import Recipe
from rubricmill.runner.stage import Row
from rubricmill.verifiers.kinds import verifiers_of


def sources_that_ask(recipe: Recipe) -> list[str]:
    """The sources whose verifiable prompts get rubrics too."""
    return [source.name for source in recipe.sources if source.rubrics.verifiable or source.rubrics.process]


def sources_that_import(recipe: Recipe) -> list[str]:
    """The sources whose own rubrics are used, whatever the kind of the prompt."""
    return [source.name for source in recipe.sources if source.rubrics.imported != "ignore"]


def imports_rubric(recipe: Recipe, prompt: RoutedPrompt) -> bool:
    return bool(prompt.rubric) and prompt.source in sources_that_import(recipe)


def wants_rubric(recipe: Recipe, prompt: RoutedPrompt) -> bool:
    asked = prompt.source in sources_that_ask(recipe)
    return prompt.kind == "open_ended" or asked or imports_rubric(recipe, prompt)


def likely_wants_rubric(recipe: Recipe, row: Row) -> bool:
    """`wants_rubric` for an estimate, which may come before routing."""
    if row.tables.get("routed_prompts"):
        prompt = row.tables["routed_prompts"][0]
        open_ended = prompt["kind"] == "open_ended"
    else:
        prompt = row.tables["unique_prompts"][0]
        open_ended = not verifiers_of(row.one("unique_prompts", Prompt))
    imported = bool(prompt["rubric"]) and prompt["source"] in sources_that_import(recipe)
    return open_ended or imported or prompt["source"] in sources_that_ask(recipe)


def importing_rubrics(recipe: Recipe) -> pl.Expr:
    """`imports_rubric` for a frame of prompts."""
    return (pl.col("rubric").list.len() > 0) & pl.col("source").is_in(sources_that_import(recipe))


def wanting_rubrics(recipe: Recipe) -> pl.Expr:
    """`wants_rubric` for a frame of routed prompts."""
    asked = pl.col("source").is_in(sources_that_ask(recipe))
    return (pl.col("kind") == "open_ended") | asked | importing_rubrics(recipe)
