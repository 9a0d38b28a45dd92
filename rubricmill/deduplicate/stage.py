"""The `unique_prompts` stage."""

import shutil
from collections.abc import Iterator

import polars as pl

from rubricmill.deduplicate.assembly import assemble
from rubricmill.records import UniquePrompt
from rubricmill.runner.stage import Part, WholeStage


class UniquePrompts(WholeStage):
    name = "unique_prompts"
    tables = {"unique_prompts": UniquePrompt}  # noqa: RUF012
    inputs = ("raw_prompts",)

    def fingerprint(self) -> object:
        return {"rules": 0, **self.recipe.deduplicate.model_dump(mode="json")}

    def run(self) -> Iterator[Part]:
        raw = self.context.table("raw_prompts")
        copy = ~pl.col("id").is_first_distinct()
        fates = raw.scan().select(
            survivor="id",
            family="id",
            reason=pl.when(copy).then(pl.lit("duplicate")),
            detail=pl.when(copy).then(pl.format("copy of {}: identical", "id")),
        )
        scratch = self.context.workspace.root / ".deduplicating"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            yield from assemble(raw, fates.collect(), self.name, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
