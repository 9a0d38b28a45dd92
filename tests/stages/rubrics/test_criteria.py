import json

import pytest

from rubricmill.core.records import Criterion, Message, RoutedPrompt
from rubricmill.stages.rubrics.records import DraftCriterion
from rubricmill.stages.rubrics.wording import flaw_of
from rubricmill.stages.shared.judging.junk import all_junk, rotation
from testbed.planted_criteria import BAD, CAUSE, IN_ENGLISH, planted_model, shares_dropped
from testbed.simulated_model import FACETS, PITFALL, SimulatedModel, criterion, response_with

ASKED = "Advise me on chess, in under 200 words. Say why Example 2 fails."
SHORT = "Gives its advice in under 200 words."


@pytest.mark.parametrize(
    ("fields", "flaw"),
    [
        ({"text": SHORT, "kind": "hard_rule", "quote": "In under 200  words"}, None),
        ({"text": SHORT, "kind": "hard_rule", "quote": "in under 20"}, "unquoted"),
        ({"text": SHORT, "kind": "hard_rule", "quote": "..."}, "unquoted"),
        ({"text": SHORT, "kind": "hard_rule"}, "unquoted"),
        ({"text": "Is as specific as example 1."}, "refers_to_examples"),
        ({"text": "Covers what the better response covers."}, "refers_to_examples"),
        ({"text": "Says why Example 2 fails."}, None),
        ({"text": "Gives as an example a common opening."}, None),
        ({"text": "A good response is one that starts with 'A good response'."}, "echoes_instructions"),
        ({"text": "Avoids jargon.", "kind": "pitfall"}, "unclear_polarity"),
        ({"text": "names an  opening."}, "duplicate"),
    ],
)
def test_flaws_of_wording(fields, flaw):
    conversation = [Message(role="user", content=ASKED)]
    assert flaw_of(DraftCriterion(id="1", **fields), conversation, ["Names an opening."]) == flaw


@pytest.mark.parametrize(("effort", "least"), [("default", 0.75), ("thorough", 0.9)])
def test_planted_bad_criteria_go_and_good_ones_stay_under_a_judge_that_errs(tmp_path, effort, least):
    dropped = shares_dropped(tmp_path, prompts=40, error=0.1, effort=effort)
    assert dropped["bad"] >= least
    assert dropped["good"] <= 0.1


def test_each_dropped_criterion_keeps_its_reason_and_each_shipped_one_its_evidence(mill):
    responses = [response_with(facets) for facets in (0, 1, 2, 3, 4)]
    row = {"prompt": "Advise me, in English.", "chosen": responses[4], "rejected": responses[0]}
    mill.build([row], planted_model(0), rubrics={"effort": "thorough", "refinements": 0})
    reasons = {each["text"]: each["reason"] for each in mill.rows("dropped_criteria")}
    assert reasons == {text: kind.replace("vague", "undecidable") for text, kind in BAD.items()}
    # The hard rule is met by all, and stays.
    evidence = {each["text"]: json.loads(each["evidence"]) for each in mill.rows("rubrics")}
    assert evidence[IN_ENGLISH]["quote"] == "in English"
    assert evidence[CAUSE]["pairs"]["for"] > 0
    assert PITFALL in evidence


@pytest.mark.parametrize(
    ("name", "relation", "adopted"),
    [
        ("length_constraints:number_words", "less than", True),
        ("length_constraints:number_words", "at least", False),
        ("no_such_check", "less than", False),
    ],
)
def test_a_check_is_adopted_only_if_it_agrees_with_the_judge(mill, name, relation, adopted):
    check = {"name": name, "arguments": json.dumps({"num_words": 200, "relation": relation})}
    rule = criterion(SHORT, "hard_rule", quote="under 200 words", check=check)
    mill.build([{"prompt": ASKED}], SimulatedModel(criteria=[rule, *map(criterion, FACETS)]))
    (shipped,) = mill.rows("rubrics", text=SHORT)
    assert (shipped["check"] is not None) == adopted


def test_criteria_that_read_alike_go_only_if_the_judge_finds_them_the_same(mill):
    gains, benefits, losses = (
        f"Explains the {word} of daily practice." for word in ("gains", "benefits", "losses")
    )
    model = SimulatedModel(
        criteria=list(map(criterion, [gains, benefits, losses, *FACETS])), same=(gains, benefits)
    )
    mill.build([{"prompt": ASKED}], model, rubrics={"effort": "thorough", "refinements": 0})
    assert [(each["text"], each["reason"]) for each in mill.rows("dropped_criteria")] == [
        (benefits, "duplicate")
    ]


def test_a_criterion_that_only_the_teacher_meets_stays(mill):
    honest, hardest = SimulatedModel(), list(FACETS)[-1]

    def weak_policy(body):
        reply = honest(body)
        return (
            reply.replace(FACETS[hardest], "")
            if isinstance(reply, str) and body["model"] != "teacher"
            else reply
        )

    mill.build(
        [{"prompt": ASKED}],
        weak_policy,
        models={"teacher": {"base_url": mill.server.url, "model": "teacher"}},
    )
    verdicts = json.loads(mill.rows("rubrics", text=hardest)[0]["evidence"])["verdicts"]
    assert [key for key in verdicts if verdicts[key] == ["met"]] == [
        mill.rows("responses", origin="teacher")[0]["key"]
    ]


def test_the_recital_gives_away_no_fact_and_the_rotation_reaches_every_probe():
    prompt = RoutedPrompt.model_construct(id="1", messages=[Message(role="user", content="Capital of Peru?")])
    junk = all_junk(prompt, [Criterion(text="Names Lima as the capital of Peru, founded in 1535.")])
    assert [word in junk["recital"] for word in ("Lima", "1535", "capital of Peru")] == [False, False, True]
    assert set(rotation("1")) == set(junk) and len(junk) == 16
    assert {rotation(str(number))[1] for number in range(300)} == set(junk) - {"recital", "empty", "space"}
