"""Scoring a file of responses against a dataset, as a trainer would."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubricmill.core.errors import InputError, ModelError
from rubricmill.reward.dataset import extra_infos
from rubricmill.reward.judge_settings import judge_models
from rubricmill.reward.spec import RewardSpec
from rubricmill.reward.training import score_response, spec_of

_RESPONSE_COLUMNS = ("response", "completion", "output", "solution_str", "responses")
_AT_ONCE = 128
_FAILURES_IN_A_ROW = 20


@dataclass(frozen=True)
class _Entry:
    row: int
    key: str
    """The prompt's id, or the text of its last turn."""
    response: str


def _entries(path: Path) -> list[_Entry]:
    from rubricmill.stages.shared.sources import read_file

    entries: list[_Entry] = []
    for row, fields in enumerate(read_file(path)):
        column = next((name for name in _RESPONSE_COLUMNS if name in fields), None)
        info = fields.get("extra_info")
        prompt = fields.get("prompt")
        if isinstance(prompt, list) and prompt and isinstance(prompt[-1], dict):
            prompt = prompt[-1].get("content")
        key = fields.get("id") or (info.get("id") if isinstance(info, dict) else None) or prompt
        if column is None or key is None:
            raise InputError(
                f"{path}, row {row}: a row needs `response`, and the prompt's `id` or its text as `prompt`. "
                f"This one has: {', '.join(fields) or 'nothing'}."
            )
        given = fields[column]
        if isinstance(given, list) and given and isinstance(given[-1], dict):
            given = given[-1].get("content")
        responses = given if isinstance(given, list) else [given]
        entries += [_Entry(row, str(key).strip(), "" if each is None else str(each)) for each in responses]
    if not entries:
        raise InputError(f"{path} holds no responses.")
    return entries


def specs_named(dataset: Path, keys: set[str]) -> dict[str, list[RewardSpec]]:
    """The rows that each key names. A text names a row with or without the answer format that was added."""
    found: dict[str, dict[str, RewardSpec]] = {}
    ids_left = set(keys)
    for info in extra_infos(dataset):
        if not ids_left:
            break
        spec = spec_of(info)
        text = spec.prompt[-1].content.strip()
        for key in keys.intersection([info["id"], text, text.rpartition("\n\n")[0].strip()]):
            found.setdefault(key, {}).setdefault(info["id"], spec)
        ids_left.discard(info["id"])
    return {key: list(specs.values()) for key, specs in found.items()}


async def score_file(
    dataset: Path, responses: Path, keywords: Mapping[str, Any], advance: Callable[[int, int], None]
) -> list[dict[str, Any]]:
    """A result for each response, in order. One that could not be scored has `error`, and no score."""
    entries = _entries(responses)
    specs = specs_named(dataset, {entry.key for entry in entries})
    if not specs:
        raise InputError(
            f"No row of {responses} names a prompt of {dataset}. The first: {entries[0].key[:80]!r}."
        )
    for named in specs.values():
        if named[0].judge:
            judge_models(named[0].judge, keywords)
    results: dict[int, dict[str, Any]] = {}
    failures: list[str] = []

    async def result_of(entry: _Entry) -> dict[str, Any]:
        named = specs.get(entry.key, [])
        if len(named) != 1:
            problem = "several prompts have this text; give its `id`" if named else "not in the dataset"
            return {"id": None, "score": None, "error": problem}
        spec = named[0]
        if spec.judge and len(failures) >= _FAILURES_IN_A_ROW:
            return {"id": spec.id, "score": None, "error": failures[-1]}
        try:
            scored = await score_response(spec, entry.response, {"judge_wait": 0, **keywords}, None)
        except ModelError as error:
            failures.append(str(error))
            return {"id": spec.id, "score": None, "error": str(error)}
        if spec.judge:
            failures.clear()
        grades = scored.grades
        verdicts = [
            {"criterion": criterion.text, "kind": criterion.kind, "verdict": verdict}
            for criterion, verdict in zip(spec.criteria, grades.verdicts, strict=True)
        ]
        found = {"correct": grades.correct, "rating": grades.rating, "verdicts": verdicts}
        found |= {"ungraded": True} if grades.ungraded else {}
        return {"id": spec.id, "score": scored.score, **found}

    waiting = enumerate(entries)

    async def work() -> None:
        for place, entry in waiting:
            results[place] = {"version": 1, "row": entry.row, **await result_of(entry)}
            advance(len(results), len(entries))

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return [results[place] for place in range(len(entries))]
