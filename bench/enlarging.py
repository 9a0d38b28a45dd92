"""A small build made large, by copying its prompts under new ids in every table."""

import polars as pl

from rubricmill.core.hashing import digest
from rubricmill.runner.tables import Piece, Span, TableStore


def enlarge(store: TableStore, originals: list[str], texts: list[str] | None = None) -> pl.DataFrame:
    """One copy for each of the ids, with the prompt in `texts` if those are given."""
    rows = range(len(originals))
    copies = pl.DataFrame({"copy": list(map(digest, rows)), "id": originals, "row": rows, "asked": texts})
    copies = copies.sort("copy")
    changed = {"id": pl.col("copy"), "family": pl.col("copy"), "source_row": pl.col("row")}
    if texts:
        turns = pl.concat_list(pl.struct(role=pl.lit("user"), content="asked"))
        changed |= {"messages": turns, "rendered": turns}
    for index in store.indexes():
        files = {name: index.files(name) for name in index.table_names}
        for name in files:
            table = store.table_of(index, name).scan().collect()
            if "id" in table.columns and table.height and index.stage != "benchmark_index":
                parts = (
                    copies.filter(pl.col("copy").is_between(pl.lit(span.low), pl.lit(span.high), "left"))
                    .join(table, on="id", maintain_order="left_right")
                    .select(**{column: changed.get(column, pl.col(column)) for column in table.columns})
                    for span in Span.covering(len(rows))
                )
                files[name] = [store.write(name, part) for part in parts]
        store.commit(index.model_copy(update={"pieces": [Piece(key=None, files=files)]}))
    return copies
