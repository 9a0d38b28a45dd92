"""The prompts that have the user's labels, for the commands that measure a judge against them."""

from collections.abc import Iterator

import polars as pl

from rubricmill.core.hashing import digest
from rubricmill.core.records import RoutedPrompt, UniquePrompt
from rubricmill.core.schema import records_of

HOW_TO_LABEL = "Give a source with `chosen` and `rejected`, or with `responses` and a `label` or `ratings`."
_READ_AT_ONCE = 1000


def shuffled_prompts(rows: pl.LazyFrame, seed: int) -> Iterator[RoutedPrompt]:
    """It is the judge that is measured, so each is open-ended, with nothing left for code to decide."""
    ids = sorted(rows.select("id").collect()["id"], key=lambda id: digest([seed, id]))
    for start in range(0, len(ids), _READ_AT_ONCE):
        some = ids[start : start + _READ_AT_ONCE]
        found = {p.id: p for p in records_of(UniquePrompt, rows.filter(pl.col("id").is_in(some)).collect())}
        for prompt in (found[prompt_id] for prompt_id in some):
            fields = prompt.model_dump(exclude={"answer", "verifiers"})
            yield RoutedPrompt(**fields, kind="open_ended", rendered=prompt.messages)
