import json
import shutil

import pytest

from rubricmill import Pipeline
from testbed.builds import served_by, write_recipe
from testbed.exports import word_problems
from testbed.model_server import ModelServer
from testbed.pools import questions
from testbed.simulated_model import FACETS, PITFALL, SimulatedModel, criterion, response_with
from tests.workbench.review.texts import LONG, MARKUP, VAGUE


@pytest.fixture(scope="package")
def judge():
    criteria = [*map(criterion, FACETS), criterion(PITFALL, "pitfall"), criterion(VAGUE)]
    sound, lax = (
        SimulatedModel(criteria=criteria, rules={VAGUE: lambda _: None}),
        SimulatedModel(always_met=True),
    )

    def answer(body):
        """One prompt's judge lets junk through, so its rubric is the doubtful one."""
        return (
            lax(body) if '"Grading"' in json.dumps(body) and "Explain this page" in str(body) else sound(body)
        )

    with ModelServer(answer) as running:
        yield running


@pytest.fixture(scope="package")
def built(tmp_path_factory, judge):
    folder = tmp_path_factory.mktemp("review [1]")
    odd = {"prompt": f"Explain this page: {MARKUP}", "chosen": LONG, "rejected": response_with(1)}
    rows = [*word_problems(70), *word_problems(1), *questions(4), odd]
    keys = {"models": served_by(judge), "difficulty": {"keep": [0, 1]}, "rubrics": {"on_fail": "mark"}}
    recipe = write_recipe(folder, rows, **keys)
    with (folder / "prompts.jsonl").open("a") as file:
        file.write('{"prompt": "cut off in the mid\n')
    Pipeline(recipe).build()
    return folder


@pytest.fixture
def recipe(built, tmp_path):
    return shutil.copytree(built, tmp_path / "set [1]") / "recipe.yaml"
