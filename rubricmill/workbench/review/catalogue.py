"""Every record of a build in one list, to filter and to search. It outlasts their tables."""

import tempfile
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from rubricmill.runner import ledger
from rubricmill.runner.ledger import RECORD
from rubricmill.runner.tables import Table, TableStore

_OPENING = 140
_MOST_DOMAINS = 200
_LEVEL = pl.col("evidence_level")
_MISSED = pl.col("held_out_pairs") - pl.col("held_out_agreed")
# The first that applies is shown, and ranks a rubric above all that have only a later one.
_DOUBTS = (
    (pl.col("failed").list.len() > 0, "failed: " + pl.col("failed").list.join(", ")),
    (_LEVEL == "seen_only", pl.lit("no held-out test")),
    (_MISSED > 0, pl.lit("missed a held-out pair")),
    (_LEVEL == "retested", pl.lit("rewritten after a failure")),
    (pl.col("junk_score") >= 0.1, pl.lit("junk earns a little")),
)
_TEXT_TABLES = {"prompts": ("rubrics", "dropped_criteria"), "responses": ("responses", "rollouts")}


class Search(BaseModel):
    model_config = ConfigDict(frozen=True)

    words: str = ""
    within: Literal["prompts", "responses"] = "prompts"
    view: Literal["to_review", "decided", "all"] = "all"
    outcome: str = ""
    source: str = ""
    domain: str = ""


class Catalogue:
    def __init__(self, store: TableStore) -> None:
        self._store = store
        self._scratch = tempfile.TemporaryDirectory(prefix="rubricmill-review-")
        self._texts = Path(self._scratch.name) / "prompts.arrow"
        tables, self.last_stage = store.tables(), ledger.current_stages(store)[-1].stage
        self._write_texts(tables["raw_prompts"])
        self._records = self._all_records(tables)
        self._holding = lru_cache(maxsize=4)(self._places_holding)

    @cached_property
    def facets(self) -> dict[str, list[tuple[str, int]]]:
        counts = {
            name: self._records[name].drop_nulls().value_counts() for name in ("outcome", "source", "domain")
        }
        return {
            name: found.sort("count", name, descending=[True, False]).head(_MOST_DOMAINS).rows()
            for name, found in counts.items()
        }

    def progress(self, decided: Collection[str]) -> dict[str, int]:
        done = _is_among(decided)
        counts = self._records.select(rubrics=(pl.col("has_rubric") | done).sum(), decided=done.sum())
        return counts.row(0, named=True) | {"records": self._records.height}

    def find(
        self, search: Search, decided: Collection[str], start: int, count: int
    ) -> tuple[int, list[dict[str, Any]]]:
        """How many records match, and some of them. The rubrics to review come most doubtful first."""
        is_decided = _is_among(decided)
        views = {"to_review": pl.col("has_rubric") & ~is_decided, "decided": is_decided, "all": pl.lit(True)}
        chosen = search.model_dump(include={"outcome", "source", "domain"}, exclude_defaults=True)
        tests = [views[search.view], *(pl.col(name) == value for name, value in chosen.items())]
        if words := tuple(search.words.lower().split()):
            tests.append(pl.lit(self._holding(words, search.within)))
        found = (
            self._records.lazy().with_row_index("place").filter(tests).select("place", "urgency").collect()
        )
        if search.view == "to_review":
            found = found.sort("urgency", descending=True, maintain_order=True)
        page = self._records[found["place"].slice(start, count)]
        return found.height, page.drop("urgency", "read_at").to_dicts()

    def _write_texts(self, raw: Table) -> None:
        """Flat and in lower case, a million prompts are searched several times as fast as in their table."""
        turns = pl.col("messages").list.eval(pl.element().struct["content"])
        text = pl.concat_str("id", turns.list.join("\n"), "answer", separator="\n", ignore_nulls=True)
        opening = turns.list.last().str.strip_chars().str.head(_OPENING)
        flat = raw.scan().select(*RECORD, "domain", opening=opening, text=text.str.to_lowercase())
        flat.sink_ipc(self._texts, compression="uncompressed")

    def _all_records(self, tables: Mapping[str, Table]) -> pl.DataFrame:
        read = pl.scan_ipc(self._texts, glob=False).drop("text").with_row_index("read_at")
        standing = "kept" if self.last_stage == "shards" else "standing"
        records = (
            ledger.assemble(self._store)
            .join(read, on=RECORD, how="left", maintain_order="left")
            .with_columns(
                outcome=pl.when(status="kept").then(pl.lit(standing)).otherwise("reason"),
                # A copy shares its id with the prompt that went on, and has no part in that one's story.
                is_own=(pl.col("status") == "kept")
                | ~pl.col("stage").is_in(["raw_prompts", "unique_prompts"]),
            )
        )
        if routed := tables.get("routed_prompts"):
            domains = routed.scan().select("id", routed=pl.col("domain"))
            records = records.join(domains, on="id", how="left", maintain_order="left")
            records = records.with_columns(domain=pl.coalesce("routed", "domain")).drop("routed")
        ships = pl.col("status") != "dropped"
        removed = (
            tables["dropped_criteria"].scan().select("id").collect() if "dropped_criteria" in tables else None
        )
        had_one = pl.col("reason").eq_missing("rubric_rejected")
        if removed is not None:
            had_one |= pl.col("id").is_in(removed["id"].implode()).fill_null(False)
        return (
            records.join(_doubts(tables.get("rubric_results")), on="id", how="left", maintain_order="left")
            .with_columns(has_rubric=(pl.col("urgency").is_not_null() | had_one) & pl.col("is_own"))
            .with_columns(
                # A rubric that no trainer will see can do no harm, so it comes after all that ship.
                urgency=pl.col("urgency").fill_null(0) + ships * 2 * len(_DOUBTS),
                doubt=pl.when("is_own").then("doubt"),
            )
            .collect()
        )

    def _places_holding(self, words: tuple[str, ...], within: str) -> pl.Series:
        """For each record, whether one of its texts holds every word."""
        any_case = _holds("text", words)
        tables = self._store.tables()
        others = [
            tables[name].scan().filter(any_case).select("id")
            for name in _TEXT_TABLES[within]
            if name in tables
        ]
        ids = pl.concat([pl.LazyFrame(schema={"id": pl.String}), *others]).collect(engine="streaming")["id"]
        found = pl.col("id").is_in(ids.implode()) & pl.col("is_own")
        if within == "prompts":
            holds = [pl.col("text").str.contains(word, literal=True) for word in words]
            texts = (
                pl.scan_ipc(self._texts, glob=False)
                .select(pl.all_horizontal(holds))
                .collect(engine="streaming")
            )
            found |= pl.lit(texts.to_series()).gather(pl.col("read_at"))
            found |= _holds("detail", words)
        return self._records.select(found.fill_null(False)).to_series()


def _is_among(ids: Collection[str]) -> pl.Expr:
    return pl.col("id").is_in(list(ids)) & pl.col("is_own")


def _holds(column: str, words: tuple[str, ...]) -> pl.Expr:
    return pl.all_horizontal(pl.col(column).str.contains(f"(?i){pl.escape_regex(word)}") for word in words)


def _doubts(results: Table | None) -> pl.LazyFrame:
    if results is None:
        return pl.LazyFrame(schema={"id": pl.String, "doubt": pl.String, "urgency": pl.Float64})
    ranks = [pl.when(applies).then(len(_DOUBTS) - place) for place, (applies, _) in enumerate(_DOUBTS)]
    nearer = (
        pl.col("junk_score").fill_null(0).clip(0, 1) + (_MISSED / pl.col("held_out_pairs")).fill_nan(0)
    ) / 3
    return results.scan().select(
        "id",
        doubt=pl.coalesce(pl.when(applies).then(words) for applies, words in _DOUBTS),
        urgency=pl.coalesce(*ranks, 0) + nearer,
    )
