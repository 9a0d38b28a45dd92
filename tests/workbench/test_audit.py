from testbed.planted_criteria import open_prompts
from testbed.simulated_model import SimulatedModel

SPELLING = "Is free of spelling mistakes."


def test_an_audit_shows_rubrics_that_fail_the_build_but_not_those_of_an_earlier_run(mill, rubricmill):
    rows, recipe = [row | {"rubric": [SPELLING]} for row in open_prompts(2)], mill.folder / "recipe.yaml"
    mill.build(rows, SimulatedModel(rules={SPELLING: lambda text: True}), until="raw_prompts")
    ran = rubricmill("audit", recipe)
    assert (ran.status, "gameable: 2 (100%)" in ran.out, "No row is left" in ran.err) == (1, True, True)

    mill.build(None, SimulatedModel(always_met=True), until="raw_prompts", rubrics={"trial": {}})
    ran = rubricmill("audit", recipe)
    assert (ran.status, "gameable: 2" in ran.out, "failed its trial" in ran.err) == (1, False, True)


def test_an_audit_with_nothing_to_audit_makes_no_call(mill, rubricmill):
    mill.build(open_prompts(1), until="raw_prompts")
    ran = rubricmill("audit", mill.folder / "recipe.yaml")
    assert (ran.status, "columns.rubric" in ran.err, mill.server.requests) == (2, True, [])
