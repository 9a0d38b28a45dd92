"""What differs between the last dataset and the new one."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from rubricmill.export.manifest import Manifest
from rubricmill.records import Record

KINDS = ("added", "removed", "prompt_changed", "reward_changed", "difficulty_changed", "split_changed")
_COMPARED = {
    "prompt_changed": "prompt_hash",
    "reward_changed": "reward_hash",
    "difficulty_changed": "difficulty_hash",
    "split_changed": "split",
}


class Change(Record):
    id: str
    variant: str
    change: str
    reason: str | None = None
    """Why a removed row left."""


def changed_rows(old: pl.DataFrame, new: pl.DataFrame, ledger: pl.LazyFrame) -> pl.DataFrame:
    """`Change`s between two outlines."""
    key = ["id", "variant"]
    both = new.select(*key, *_COMPARED.values()).join(old.select(*key, *_COMPARED.values()), on=key)
    # Copies of a prompt share its id; the fate of the prompt is that of the one that was no copy.
    reasons = (
        ledger.select("id", reason=pl.when(status="kept").then(pl.lit("hint_unused")).otherwise("reason"))
        .group_by("id")
        .agg(pl.col("reason").sort_by(pl.col("reason") == "duplicate", "reason").first())
    )
    removed = (
        old.select(key).join(new, on=key, how="anti").lazy().join(reasons, on="id", how="left").collect()
    )
    parts = [
        new.select(key).join(old, on=key, how="anti").with_columns(change=pl.lit("added")),
        removed.with_columns(pl.col("reason").fill_null("left_the_source"), change=pl.lit("removed")),
        *(
            both.filter(pl.col(column) != pl.col(f"{column}_right")).select(*key, change=pl.lit(change))
            for change, column in _COMPARED.items()
        ),
    ]
    return pl.concat(parts, how="diagonal").select(list(Change.model_fields)).sort(*key, "change")


def counted(changes: pl.DataFrame) -> dict[str, Any]:
    by_kind = dict(changes["change"].value_counts().iter_rows())
    reasons = changes["reason"].drop_nulls().value_counts().sort("count", "reason", descending=[True, False])
    return {kind: by_kind.get(kind, 0) for kind in KINDS} | {"removed_because": dict(reasons.iter_rows())}


def changed_settings(old: Manifest, new: Manifest) -> list[dict[str, Any]]:
    """Each setting, template, model or revision that differs, by its dotted name."""
    parts = {"rubricmill_version", "recipe", "templates", "models", "sources", "benchmarks"}
    return list(_differences("", old.model_dump(include=parts), new.model_dump(include=parts)))


def _differences(name: str, old: Any, new: Any) -> Iterator[dict[str, Any]]:
    old, new = _by_name(old), _by_name(new)
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{name}.{key}" if name else key, old.get(key), new.get(key))
    elif old != new and (old is None or new is None) and isinstance(old or new, dict):
        yield {"setting": name, "was": "present" if old else None, "now": "present" if new else None}
    elif old != new and (old or new or not (isinstance(old, dict) or isinstance(new, dict))):
        yield {"setting": name, "was": old, "now": new}


def _by_name(value: Any) -> Any:
    """Sources and files are compared by name, so that inserting one does not shift all the others."""
    for key in ("name", "file", "origin"):
        if isinstance(value, list) and all(isinstance(item, dict) and key in item for item in value):
            return {item[key]: item for item in value}
    return value


def in_words(changes: dict[str, Any]) -> str:
    rows = [f"{changes[kind]:,} {kind.replace('_', ' ')}" for kind in KINDS if changes[kind]]
    if changes["previous_version"] is None:
        return f"First build: {changes['added']:,} rows."
    names = [change["setting"] for change in changes["settings"]]
    if not rows and not names:
        return "Nothing changed since the last build."
    settings = f" Changed: {', '.join(names[:5])}{', …' if len(names) > 5 else ''}." if names else ""
    return f"Rows since the last build: {', '.join(rows) or 'the same'}.{settings}"
