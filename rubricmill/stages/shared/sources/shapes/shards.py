"""rubricmill's own shards, whose reward spec holds what their plain columns do not."""

from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.values import Fields, member, unpacked
from rubricmill.stages.shared.sources.shapes.layout import Draft, Layout, Step


def shard_step(layout: Layout) -> Step | None:
    key = layout.free.get("extrainfo")
    if key is None or not member(unpacked(layout.example[key]), ("reward_spec",)):
        return None
    from rubricmill.reward.spec import RewardSpec

    layout.roles["verifier"] = f"{key}.reward_spec"

    def step(record: Fields, draft: Draft) -> None:
        extra = unpacked(record[key])
        if member(extra, ("variant",)):
            raise Drop("variant", "a hinted form of another row; a build makes its own hints")
        if not isinstance(text := member(extra, ("reward_spec",)), str):
            return
        spec = RewardSpec.from_json(text)
        draft["checks"] = [check.model_dump() for check in spec.checks]
        if spec.answer and layout.setting("answer") is None:
            draft.pop("reference", None)
            draft |= {"answer": spec.answer.value, "choices": spec.answer.choices}
        if spec.tests:
            draft["tests"] = spec.tests.model_dump()
        if layout.setting("rubric") is None:
            draft["rubric"] = [_given(criterion) for criterion in spec.criteria]

    return step


def _given(criterion: Any) -> dict[str, Any]:
    points = -criterion.weight if criterion.kind == "pitfall" else criterion.weight
    tags = list(dict.fromkeys([*criterion.tags, criterion.kind, criterion.tier]))
    return {"text": criterion.text, "points": points, "tags": tags}
