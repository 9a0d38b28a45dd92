"""rubricmill's own shards, whose reward spec holds what their plain columns do not."""

from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.values import Fields, member, unpacked
from rubricmill.stages.shared.sources.shapes.layout import Draft, Layout, Step
from rubricmill.verifiers.answers.verifier import Answer
from rubricmill.verifiers.kinds import entry_of, load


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
        draft["verifiers"] = []
        for entry in spec.verifiers:
            # The recipe may name another answer, or another type.
            if not isinstance(verifier := load(entry), Answer):
                draft["verifiers"].append(entry_of(verifier).model_dump())
            elif layout.setting("answer") is None:
                draft.pop("reference", None)
                draft |= {"answer": verifier.value, "choices": verifier.choices}
                draft["other_answers"] = verifier.others
                draft.setdefault("answer_type", verifier.kind)
        if layout.setting("rubric") is None:
            # The build adds the task's criterion itself.
            rubric = spec.criteria[:-1] if spec.requires_task else spec.criteria
            draft["rubric"] = [_given(criterion) for criterion in rubric]

    return step


def _given(criterion: Any) -> dict[str, Any]:
    points = -criterion.weight if criterion.kind == "pitfall" else criterion.weight
    tags = list(dict.fromkeys([*criterion.tags, criterion.kind, criterion.tier]))
    check = criterion.check and criterion.check.model_dump()
    return {"text": criterion.text, "points": points, "tags": tags, "check": check}
