"""Which prompts get a rubric, and so need a judge."""

import polars as pl

from rubricmill.recipe import Recipe
from rubricmill.records import RoutedPrompt
from rubricmill.runner.stage import Row


def sources_that_ask(recipe: Recipe) -> list[str]:
    """The sources whose verifiable prompts get rubrics too."""
    return [source.name for source in recipe.sources if source.rubrics.verifiable]


def wants_rubric(recipe: Recipe, prompt: RoutedPrompt) -> bool:
    return prompt.kind == "open_ended" or prompt.source in sources_that_ask(recipe)


def wanting_rubrics(recipe: Recipe) -> pl.Expr:
    """`wants_rubric` for a frame of routed prompts."""
    return (pl.col("kind") == "open_ended") | pl.col("source").is_in(sources_that_ask(recipe))


def likely_wants_rubric(recipe: Recipe, row: Row) -> bool:
    """`wants_rubric` for an estimate, which may come before routing."""
    if row.tables.get("routed_prompts"):
        prompt = row.tables["routed_prompts"][0]
        open_ended = prompt["kind"] == "open_ended"
    else:
        prompt = row.tables["unique_prompts"][0]
        open_ended = not (prompt["answer"] or prompt["tests"] or prompt["checks"])
    return open_ended or prompt["source"] in sources_that_ask(recipe)
