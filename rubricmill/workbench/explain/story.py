"""One prompt's whole story, from its source line to its shard."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson
import polars as pl

from rubricmill.core.text import clipped
from rubricmill.core.workspace import Workspace
from rubricmill.runner import ledger
from rubricmill.runner.tables import Span, TableStore

Values = dict[str, Any]
EXCERPT = 300
# Tables of release 0.1.0 have a column for each kind.
_VERIFIERS = ("verifiers", "answer_kind", "checks", "tests")
SHOWN_RECORDS = 12
_TESTS = ["filter", "second_look", "certification"]
_MARKS = {"met": "●", "partly": "◐", "not_met": "○", "undecidable": "?"}
# Told in a chapter of their own, or only a copy of the prompt.
_TOLD = {
    *("raw_prompts", "unique_prompts", "clean_prompts", "routed_prompts", "benchmark_index"),
    *(
        "responses",
        "draft_rubrics",
        "rubrics",
        "dropped_criteria",
        "verdicts",
        "rubric_responses",
        "contrasts",
        "shards",
    ),
}


@dataclass(frozen=True)
class Chapter:
    title: str
    lines: list[str]


class Story:
    def __init__(self, workspace: Workspace, prompt_id: str) -> None:
        self.workspace = workspace
        self.id = prompt_id
        self.store = TableStore(workspace.tables)
        self.stages = ledger.current_stages(self.store)

    def chapters(self) -> Iterator[Chapter]:
        yield Chapter(f"Prompt {self.id}", self._prompt())
        yield Chapter("Ledger", self._ledger())
        told = {
            "routed_prompts": Chapter("Route", self._route()),
            "responses": Chapter("Responses", [_response(row) for row in self.rows("responses")]),
            "contrasts": Chapter("Contrast", self._contrasts()),
            "rubrics": Chapter("Rubric", self.rubric()),
            "dropped_criteria": Chapter("Dropped criteria", self._dropped_criteria()),
            "verdicts": Chapter("Verdicts", self._verdicts()),
            "shards": Chapter("Shard", self._shard()),
        }
        for name in (name for index in self.stages for name in index.table_names):
            if name not in _TOLD and not name.endswith(("_left", "_keys")):
                told[name] = Chapter(
                    name.replace("_", " ").capitalize(), [_fields(row) for row in self.rows(name)]
                )
            if name in told and told[name].lines:
                yield told[name]

    def rows(self, table: str) -> list[Values]:
        for index in self.stages:
            if table in index.table_names:
                rows = self.store.table_of(index, table).within(Span(self.id, self.id + "0")).scan()
                return rows.filter(id=self.id).collect().to_dicts() if "id" in rows.collect_schema() else []
        return []

    def rubric(self, evidence: bool = True) -> list[str]:
        lines = []
        for row in self.rows("rubrics"):
            points = -row["weight"] if row["kind"] == "pitfall" else row["weight"]
            how = f", checked by {row['check']['name']}" if row["check"] else ""
            lines.append(f"{points:+.2f}  {row['text']}  ({row['kind']}, {row['tier']}{how})")
            if evidence:
                shown = {"origin": row["origin"], **orjson.loads(row["evidence"]), "verdicts": None}
                lines.append(f"       {_fields(shown)}")
        return lines

    def _prompt(self) -> list[str]:
        rows = self.rows("unique_prompts") or self.rows("raw_prompts")
        if not rows:
            return []
        prompt = rows[0]
        came_with = {name: prompt.get(name) for name in ("answer", "reference", *_VERIFIERS, "family")}
        counts = {
            name: len(prompt[name]) or None for name in ("responses", "preferences", "rubric", "passages")
        }
        return [
            *(f"{turn['role']}: {turn['content']}" for turn in prompt["messages"]),
            _fields(came_with | counts),
        ]

    def _ledger(self) -> list[str]:
        # A copy's entry names its survivor, so the survivor's story shows its copies too.
        about = (pl.col("id") == self.id) | pl.col("detail").str.contains(self.id, literal=True)
        entries = ledger.assemble(self.store).filter(about).collect()
        lines = [
            f"{row['file']}, record {row['source_row']} ({row['source']}): {row['status']} at {row['stage']}"
            + (f" as {row['reason']}. {row['detail'] or ''}" if row["reason"] else "")
            for row in entries.head(SHOWN_RECORDS).to_dicts()
        ]
        more = entries.height - SHOWN_RECORDS
        return [*lines, f"and {more:,} more records"] if more > 0 else lines

    def _route(self) -> list[str]:
        lines = []
        for row in self.rows("routed_prompts"):
            lines.append(_fields({name: row.get(name) for name in ("kind", *_VERIFIERS, "domain", "flags")}))
            if row["rendered"] != row["messages"]:
                lines += [
                    "The policy sees:",
                    *(f"{turn['role']}: {turn['content']}" for turn in row["rendered"]),
                ]
        return lines

    def _dropped_criteria(self) -> list[str]:
        return [
            f"{row['text']}\n    {row['reason']}: {row['detail']}" for row in self.rows("dropped_criteria")
        ]

    def _contrasts(self) -> list[str]:
        worse: dict[str, list[str]] = {}
        for row in self.rows("contrasts"):
            basis = row["origin"] + ("" if row["confirmed"] else ", unconfirmed")
            worse.setdefault(f"{row['better']} ({basis})", []).append(row["worse"])
        return [f"{better} is better than {', '.join(keys)}" for better, keys in worse.items()]

    def _verdicts(self) -> list[str]:
        """For each test, a grid of criteria by responses."""
        uses = {row["key"]: f" ({row['use']})" for row in self.rows("rubric_responses")}
        grids: dict[tuple[int, int], dict[str, dict[str, str]]] = {}
        for row in self.rows("verdicts"):
            grid = grids.setdefault((row["step"], _TESTS.index(row["test"])), {})
            grid.setdefault(row["criterion"], {})[row["response"]] = _MARKS[row["verdict"]]
        lines = ["  ".join(f"{mark} {verdict}" for verdict, mark in _MARKS.items())] if grids else []
        for (step, test), grid in sorted(grids.items()):
            responses = sorted({response for marks in grid.values() for response in marks})
            named = ", ".join(response + uses.get(response, "") for response in responses)
            lines.append(f"{_TESTS[test]}, {f'revision {step}' if step else 'draft'}: {named}")
            lines += [
                f"  {' '.join(marks.get(key, ' ') for key in responses)}  {text}"
                for text, marks in grid.items()
            ]
        return lines

    def _shard(self) -> list[str]:
        lines = []
        for path in (
            sorted((self.workspace.dataset / "data").glob("*.parquet")) if self.rows("shards") else []
        ):
            info = pl.scan_parquet(path, glob=False).select(
                pl.col("extra_info").struct.field("id", "variant")
            )
            for place, _, variant in info.with_row_index().filter(id=self.id).collect().iter_rows():
                lines.append(
                    f"dataset/data/{path.name}, row {place}" + (f" (hinted, {variant})" if variant else "")
                )
        return lines


def _response(row: Values) -> str:
    sample = "" if row["sample"] is None else f" {row['sample']}"
    return (
        f"{row['key']} {row['origin']}{sample}{', cut off' if row['cut_off'] else ''}: {_short(row['text'])}"
    )


def _fields(row: Values) -> str:
    shown = {name: value for name, value in row.items() if name != "id" and value not in (None, "", [])}
    return "; ".join(f"{name}: {_short(value)}" for name, value in shown.items())


def _short(value: object) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{name} {_short(inner)}" for name, inner in value.items() if inner is not None)
    elif isinstance(value, list):
        value = ", ".join(map(_short, value))
    text = f"{value:.3g}" if isinstance(value, float) else " ".join(str(value).split())
    return clipped(text, EXCERPT)
