from typer.testing import CliRunner

from pipelines.cli import app
from rubricmill.core.errors import InputError
from rubricmill.stages.rubrics.inputs.house_rules import read_house_rules
from testbed.simulated_model import SimulatedModel, fenced


def test_rules_are_drafted_from_some_pairs_and_measured_on_the_others(mill):
    good, bad, idle = 'Gives "real" detail: enough to act on.', "Is curt.", "Is in English."
    model = SimulatedModel(
        replies={"Reasons": {"rules": [good]}, "MergedRules": {"rules": [bad, idle, good]}},
        rules={good: lambda text: len(text) > 40, bad: lambda text: len(text) < 40},
    )
    mill.build(None, model, until="raw_prompts", **mill.example("house-rules"))
    drafted = mill.folder / "drafted.yaml"
    command = ["rules", str(mill.folder / "recipe.yaml"), str(drafted)]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert "agrees on 3 of the 3 pairs" in result.output
    assert "agrees on 0 of the 3 pairs" in drafted.read_text()
    assert read_house_rules(drafted).principles == [good]
    seen = {response for text in mill.asked("Reasons") for response in fenced("response", text)}
    graded = {fenced("response", text)[0] for text in mill.asked("Grading")}
    assert len(seen) == len(graded) == 6
    assert not seen & graded
    assert isinstance(CliRunner().invoke(app, command).exception, InputError)


def test_failed_calls_are_tried_afresh_and_one_costs_only_its_pair(mill, rubricmill):
    mill.build(None, lambda body: "No JSON.", until="raw_prompts", **mill.example("house-rules"))
    command = "rules", mill.folder / "recipe.yaml", mill.folder / "drafted.yaml"
    failed = rubricmill(*command)
    assert (failed.status, "no usable reply" in failed.err) == (1, True)

    honest, first = SimulatedModel(replies={"Reasons": {"rules": ["Is kind."]}}), mill.asked("Reasons")[0]
    mill.model = lambda body: "No JSON." if body["messages"][0]["content"] == first else honest(body)
    ran = rubricmill(*command)
    assert (ran.status, "1 pairs are left out" in ran.out) == (0, True)
