import pytest
from typer.testing import CliRunner

from pipelines.cli import app
from rubricmill.core.records import GivenCriterion, Prompt
from rubricmill.recipe.rubrics import SourceRubrics
from rubricmill.stages.rubrics.inputs.imported import imported_criteria
from testbed.simulated_model import FACETS, SimulatedModel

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
    assert BRIEF in output
    assert len(mill.server.requests) == calls


def test_keep_ships_faulty_criteria_but_guesses_no_polarity(mill):
    keys = mill.example("audit")
    keys["sources"][0]["rubrics"] = {"imported": "keep"}
    keys["rubrics"] |= {"on_fail": "mark"}
    mill.build(None, judge(), **keys)
    assert "it repeats" in mill.rows("rubrics", text=REWORDED)[0]["evidence"]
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
