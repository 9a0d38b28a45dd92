"""Only the keys under `rubrics` decide how criteria are compared and how much a model is asked."""

import numpy as np
import pytest

from rubricmill.core.errors import InputError
from rubricmill.recipe import Recipe
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.judging.small_models import is_small, reply_limit
from testbed.planted_criteria import CAUSE, graded, open_prompts
from testbed.simulated_model import FACETS, SimulatedModel, criterion

REWORDED = "Says why the tips work."
PLAIN = "A good response lays out its steps in order."


def test_only_the_rubrics_own_embedding_model_compares_criteria(mill, monkeypatch):
    used = set()

    def encode(embedder, texts):
        used.add(embedder.model)
        return np.eye(len(texts))[[texts.index(CAUSE if text == REWORDED else text) for text in texts]]

    monkeypatch.setattr(Embedder, "encode", encode)
    model = SimulatedModel(
        criteria=list(map(criterion, [*FACETS, REWORDED])), rules={REWORDED: lambda r: FACETS[CAUSE] in r}
    )
    benchmarks_only = {"semantic": True, "embedding_model": "for-benchmarks"}
    mill.build(open_prompts(1), model, decontaminate=benchmarks_only)
    assert mill.rows("rubrics", text=REWORDED) and not used

    mill.build(None, rubrics={"embedding_model": "for-rubrics"})
    assert mill.rows("dropped_criteria", text=REWORDED)[0]["reason"] == "duplicate"
    assert used == {"for-rubrics"}


def test_an_embedding_model_that_cannot_load_fails_before_any_call(mill):
    (mill.folder / "empty").mkdir()
    with pytest.raises(InputError, match=r"rubrics\.embedding_model"):
        mill.build(open_prompts(1), rubrics={"embedding_model": "empty"})
    assert not mill.server.requests


@pytest.mark.parametrize(
    ("models", "listed", "small", "limit"),
    [
        ({"default": {"local": "tiny-135M"}}, None, False, 2048),
        ({"default": {"local": "large-70B"}}, ["judge"], True, None),
        ({"default": {"local": "tiny-135M"}}, ["writer"], False, 2048),
        ({"judge": {"model": "m", "batch": "files"}}, None, False, None),
        ({"policy": {"local": "large-70B"}}, None, True, None),
        ({}, None, True, None),
        ({}, [], False, 2048),
    ],
)
def test_the_recipe_and_not_a_name_says_that_a_judge_is_small(models, listed, small, limit):
    keys = {"name": "n", "sources": ["a.jsonl"], "models": models, "rubrics": {"small_models": listed}}
    recipe = Recipe.model_validate(keys)
    assert (is_small(recipe, "judge"), reply_limit(recipe, "judge")) == (small, limit)


def test_calling_a_model_small_has_its_rubrics_written_and_its_trial_held_again(mill):
    rubrics = {"on_fail": "mark", "effort": "quick", "trial": {"cases": 1, "pairs": 0}}
    model = SimulatedModel(criteria=[criterion(PLAIN)])
    mill.build([graded([0, 5])], model, difficulty={"rollouts": 0}, rubrics=rubrics)
    assert not mill.asked("Choice") and mill.facts()["trial"]["pair_accuracy"] == 1

    mill.build(None, difficulty={"rollouts": 0}, rubrics=rubrics | {"small_models": ["writer", "judge"]})
    full, short = mill.asked("Rubric")
    assert len(short) < len(full) / 2
    assert len(mill.asked("Choice")) == 2 and mill.facts()["trial"]["pair_accuracy"] == 0.5
