"""Shards read back from disk, so that the gates and the manifest speak of the files and not of our intent."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

import orjson
import polars as pl
import pyarrow.parquet as pq

from rubricmill.reward.spec import SPEC_VERSION, RewardSpec
from rubricmill.runner.tables import Table
from rubricmill.stages.export.manifest import Contents, ShardFile
from rubricmill.verifiers.kinds import kind_named

_INFO = pl.col("extra_info").struct
_EVIDENCE = pl.col("evidence").struct


def row_groups(
    folder: Path, shards: Iterable[ShardFile], columns: Sequence[str] | None = None
) -> Iterator[pl.DataFrame]:
    """Each row group, with its `split`."""
    for shard in shards:
        with (folder / shard.path).open("rb") as opened, pq.ParquetFile(opened) as file:
            for number in range(file.num_row_groups):
                group = cast(pl.DataFrame, pl.from_arrow(file.read_row_group(number, columns=columns)))
                yield group.with_columns(split=pl.lit(shard.split))


def outline(folder: Path, shards: Iterable[ShardFile]) -> pl.DataFrame:
    """Every row without its text. The hashes serve for comparison within one process only."""
    return pl.concat(
        group.select(
            _INFO.field("id", "variant", "family"),
            "split",
            source="data_source",
            domain="ability",
            answered=pl.col("reward_model").struct["ground_truth"] != "",
            judged=pl.col("reward_model").struct["style"] == "model",
            criteria=pl.col("rubric").list.len(),
            rollouts=pl.col("difficulty").struct["rollouts"],
            evidence_level=_EVIDENCE["level"],
            failed=_EVIDENCE["failed"],
            held_out_pairs=_EVIDENCE["held_out_pairs"],
            held_out_agreed=_EVIDENCE["held_out_agreed"],
            junk_score=_EVIDENCE["junk_score"],
            prompt_hash=pl.col("prompt").hash(),
            reward_hash=_current(group["extra_info"].struct["reward_spec"]).hash(),
            difficulty_hash=pl.col("difficulty").hash(),
        ).pipe(_detached)
        for group in row_groups(folder, shards)
    )


def _current(specs: pl.Series) -> pl.Series:
    """In this release's version, since a spec that was only upgraded is no new reward."""
    if orjson.loads(specs[0])["version"] == SPEC_VERSION:
        return specs
    return pl.Series([RewardSpec.from_json(spec).to_json() for spec in specs])


def _detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A deep copy. A field that came from Arrow keeps its whole struct alive, reward specs and all."""
    return pl.DataFrame.deserialize(io.BytesIO(frame.serialize()))


def contents_of(rows: pl.DataFrame, routed: Table) -> Contents:
    def counts(column: pl.Series) -> dict[str, int]:
        return dict(sorted(column.drop_nulls().value_counts().iter_rows()))

    plain = rows.filter(variant="")
    names = pl.col("verifiers").list.eval(pl.element().struct["name"]).list.unique()
    kinds = pl.concat(part.select("id", names) for part in routed.parts(["id", "verifiers"]))
    verifiers = counts(rows.select("id").join(kinds, on="id")["verifiers"].explode())
    return Contents(
        sources=counts(rows["source"]),
        domains=counts(rows["domain"]),
        with_answer=int(rows["answered"].sum()),
        with_tests=sum(count for name, count in verifiers.items() if kind_named(name).needs.sandbox),
        verifiers=verifiers,
        with_rubric=int((rows["criteria"] > 0).sum()),
        judged=int(rows["judged"].sum()),
        hinted=rows.height - plain.height,
        measured=int((rows["rollouts"] > 0).sum()),
        flagged=int((rows["failed"].list.len() > 0).sum()),
        failed_tests=counts(rows["failed"].explode()),
        evidence_levels=counts(rows["evidence_level"]),
        held_out_pairs=int(plain["held_out_pairs"].sum()),
        held_out_agreed=float(plain["held_out_agreed"].sum()),
    )
