import json

import pytest
from typer.testing import CliRunner

from pipelines.cli import app
from rubricmill.core.errors import RunError, StageError
from rubricmill.core.records import GivenCriterion, Prompt, response_key
from rubricmill.recipe.rubrics import SourceRubrics
from rubricmill.stages.rubrics.inputs.imported import imported_criteria
from testbed.planted_criteria import graded
from testbed.simulated_model import FACETS, SimulatedModel, response_with

CAUSE = list(FACETS)[1]
REWORDED, SPELLING = "Explains the cause behind its advice clearly.", "Is free of spelling mistakes."
BRIEF = "Is so brief that it leaves the reasons out."


def judge():
    return SimulatedModel(
        rules={
            REWORDED: lambda text: FACETS[CAUSE] in text,
            SPELLING: lambda text: True,
            BRIEF: lambda text: text.startswith("Here") and list(FACETS.values())[2] not in text,
        }
    )


def test_an_audit_names_each_fault_and_rewords_nothing(mill):
    keys = mill.example("audit") | {"rubrics": {"on_fail": "mark"}}
    keys["sources"][0]["rubrics"] = {"imported": "filter"}
    mill.build(None, judge(), **keys)
    faults = {row["text"]: row["finding"] for row in mill.rows("audit") if row["finding"] != "sound"}
    assert faults == {
        REWORDED: "redundant",
        SPELLING: "gameable",
        BRIEF: "misaligned",
        "Does not mention yeast.": "unclear_polarity",
        "Avoids recommending costly gear.": "unclear_polarity",
    }
    given = {(p["id"], c["text"]): c["points"] for p in mill.rows("routed_prompts") for c in p["rubric"]}
    shipped = {
        (row["id"], row["text"]): -row["weight"] if row["kind"] == "pitfall" else row["weight"]
        for row in mill.rows("rubrics")
    }
    assert shipped == {key: points for key, points in given.items() if key[1] not in faults}
    assert not mill.asked("Rubric") + mill.asked("Revision")

    calls = len(mill.server.requests)
    output = (
        CliRunner().invoke(app, ["audit", str(mill.folder / "recipe.yaml")], catch_exceptions=False).output
    )
    assert "12 criteria of 3 imported rubrics" in output
    assert BRIEF in output and "pairs each" in output
    for row in mill.rows("audit", finding="sound"):
        assert row["pairs"] > 1 and row["detail"].startswith(f"of {row['pairs']} pairs")
    assert len(mill.server.requests) == calls


def test_by_default_faulty_criteria_ship_but_the_build_guesses_no_polarity(mill):
    keys = mill.example("audit")
    mill.build(None, judge(), **keys)
    assert "it repeats" in mill.rows("rubrics", text=REWORDED)[0]["evidence"]
    assert [each["reason"] for each in mill.rows("dropped_criteria")] == ["polarity_in_doubt"] * 2
    assert len(mill.rows("rubric_results")) == 3

    keys["sources"][0]["rubrics"] = {"imported": "keep"}
    keys["rubrics"] |= {"on_fail": "mark"}
    mill.build(None, **keys)
    assert not mill.rows("rubrics", text="Does not mention yeast.")
    assert mill.facts()["marked_for"]["polarity"] == 2


def test_ignoring_imported_rubrics_is_said(mill):
    keys = mill.example("audit")
    keys["sources"][0]["rubrics"] = {"imported": "ignore"}
    build = mill.build(None, until="draft_rubrics", **keys)
    assert len(mill.asked("Rubric")) == 3
    assert "3 imported rubrics are set aside" in build.context.store.index("draft_rubrics").warnings[0]


def test_a_rubric_is_audited_beside_an_answer_and_with_no_contrast(mill):
    rows = [{"prompt": "What is 12 + 7?", "answer": "19", "rubric": [CAUSE, SPELLING]}]
    mill.build(rows, judge(), rubrics={"on_fail": "mark"}, difficulty={"rollouts": 1})
    assert [row["finding"] for row in mill.rows("audit")] == ["untested", "gameable"]
    (result,) = mill.rows("rubric_results")
    assert (result["evidence_level"], result["failed"]) == ("unconfirmed", ["contrast"])


@pytest.mark.parametrize("imported", ["report", "filter"])
@pytest.mark.parametrize("rejected", [1, 3])
def test_one_odd_label_costs_neither_a_persons_criterion_nor_the_row(mill, imported, rejected):
    responses = [f"{response_with(4)} Plan {number}." for number in range(rejected)]
    row = {"prompt": "What helps a cough?", "rubric": list(FACETS)[1:4]}
    row |= {"responses": [response_with(1), *responses], "ratings": [1] + [0] * rejected}
    sources = [{"path": "prompts.jsonl", "rubrics": {"imported": imported}}]
    mill.build([row], sources=sources, difficulty={"rollouts": 0})
    assert [each["text"] for each in mill.rows("rubrics")] == row["rubric"]
    assert "sound" not in {each["finding"] for each in mill.rows("audit")}


def test_an_imported_rubric_that_is_surely_wrong_is_dropped(mill):
    row = graded([0, 1, 2, 3, 4, 5]) | {"ratings": [5, 4, 3, 2, 1, 0], "rubric": list(FACETS)}
    with pytest.raises(RunError, match="rubric_inconsistent"):
        mill.build([row], difficulty={"rollouts": 0})


def test_a_judge_that_failed_its_trial_finds_nothing_and_removes_nothing(mill):
    keys = mill.example("audit") | {"rubrics": {"on_fail": "mark", "trial": {}}}
    keys["sources"][0]["rubrics"] = {"imported": "filter", "pitfall_wording": "fault"}
    mill.build(None, SimulatedModel(error=0.5), **keys)
    assert ({row["finding"] for row in mill.rows("audit")}, len(mill.rows("rubrics"))) == ({"untested"}, 12)


def test_an_audit_needs_no_writer(mill):
    served = {"base_url": mill.server.url, "model": "m"}
    row = {"prompt": "What helps a cough?", "rubric": list(FACETS)}
    mill.build([row], models={"default": None, "judge": served, "policy": served})
    assert mill.rows("rubric_results")[0]["failed"] == [] and mill.rows("near_misses")


@pytest.mark.parametrize(
    ("text", "points", "tags", "wording", "kind"),
    [
        ("Fails to mention the dose.", -5, [], "detect", "pitfall"),
        ("Gives a wrong dose.", None, ["pitfall"], "detect", "pitfall"),
        ("Does not give a wrong dose.", 5, [], "detect", "principle"),
        ("Avoids a wrong dose.", 0.9, ["pitfall"], "detect", "principle"),
        ("Gives a wrong dose.", 0.9, ["pitfall"], "detect", None),
        ("Doesn't mention the dose.", -1, ["pitfall"], "detect", None),
        ("The response should avoid jargon.", -1, [], "detect", None),
        ("Does not mention the dose.", -1, [], "fault", "pitfall"),
        ("Does not mention the dose.", -1, ["kind:pitfall"], "detect", "pitfall"),
        ("Is short.", 1, ["hard_rule"], "detect", "hard_rule"),
    ],
)
def test_polarity_is_made_explicit_or_flagged(text, points, tags, wording, kind):
    prompt = Prompt.model_construct(id="a", rubric=[GivenCriterion(text=text, points=points, tags=tags)])
    (found,) = imported_criteria(prompt, SourceRubrics(pitfall_wording=wording))
    assert (None if found.flaw else found.kind, found.text) == (kind, text)


def checked_row(check):
    rubric = [{"criterion": "Counts five guests.", "points": 2, "check": check}]
    return {"prompt": "Put this into JSON: five guests.", "rubric": rubric, "chosen": FIVE, "rejected": "{}"}


FIVE = '{"guests": 5}'
HAS_FIVE = {"name": "json:schema", "arguments": {"schema": {"const": {"guests": 5}}}}


@pytest.mark.parametrize("alone", [True, False])
def test_code_decides_an_imported_criterion_that_has_a_check(mill, alone):
    keys = {"rubrics": {"responses": 2, "on_fail": "mark"}, "reward": {"checks_alone": alone}}
    mill.build([checked_row(HAS_FIVE)], **keys)
    verdicts = mill.rows("verdicts", criterion="Counts five guests.", verdict="met")
    assert {row["response"] for row in verdicts} == {response_key(FIVE)}
    # Junk can meet most checks, so the judge is also asked whether the task was done.
    assert [row["origin"] for row in mill.rows("rubrics")] == ["imported", *["task"] * (not alone)]
    assert bool(mill.asked("Grading")) != alone


@pytest.mark.parametrize("check", [{"name": "no:such"}, {"name": "json:schema", "arguments": "five"}])
def test_an_imported_check_that_cannot_run_drops_its_row(mill, check):
    with pytest.raises(StageError, match="dropped 1 as unknown_check"):
        mill.build([checked_row(check)])


def test_a_check_that_is_only_a_note_leaves_its_criterion_to_the_judge(mill):
    mill.build([checked_row("Look at the number.")], rubrics={"on_fail": "mark"})
    assert [row["check"] for row in mill.rows("rubrics")] == [None]


def test_a_null_that_a_table_may_have_filled_in_is_not_taken_for_a_value(mill):
    filled = {"name": "json:schema", "arguments": {"schema": {"const": {"guests": 5, "room": None}}}}
    with pytest.raises(StageError, match="dropped 1 as unknown_check"):
        mill.build([checked_row(filled)])


@pytest.mark.parametrize(
    "check",
    [
        json.dumps(HAS_FIVE),
        HAS_FIVE | {"arguments": json.dumps(HAS_FIVE["arguments"])},
        HAS_FIVE | {"arguments": HAS_FIVE["arguments"] | {"keywords": None}},
    ],
)
def test_a_check_is_read_as_tables_store_it(mill, check):
    mill.build([checked_row(check)], until="raw_prompts")
    ((given,),) = (row["rubric"] for row in mill.rows("raw_prompts"))
    assert json.loads(given["check"]["arguments"]) == HAS_FIVE["arguments"]


def test_shards_that_are_read_as_a_source_keep_their_checks(mill):
    keys = {"rubrics": {"responses": 2, "on_fail": "mark"}, "reward": {"checks_alone": True}}
    mill.build([checked_row(HAS_FIVE)], until="shards", difficulty={"rollouts": 0}, **keys)
    mill.build(None, until="raw_prompts", sources=[{"path": "build/dataset"}], output="again")
    ((given,),) = (row["rubric"] for row in mill.rows("raw_prompts"))
    assert json.loads(given["check"]["arguments"]) == HAS_FIVE["arguments"]
