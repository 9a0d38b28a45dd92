"""References, passages, steps, house rules and examples, each from its example recipe."""

import asyncio
import json

import numpy as np
import pytest

from rubricmill.core.errors import InputError, RunError
from rubricmill.stages.rubrics.inputs.own_rubrics import OwnRubrics
from testbed.builds import write_rows
from testbed.simulated_model import SimulatedModel, criterion, fenced


def test_a_reference_is_shown_never_held_out_and_gives_the_final_answer_a_criterion(mill):
    model = SimulatedModel(replies={"Rubric": {"final_answer": "Concludes that the answer is no."}})
    mill.build(None, model, **mill.example("reference"))
    references = mill.rows("rubric_responses", origin="reference")
    assert [row["use"] for row in references] == ["write"] * 3
    assert {fenced("reference", text)[0] for text in mill.asked("Rubric")} == {r["text"] for r in references}
    finals = mill.rows("rubrics", origin="final_answer")
    assert [(row["tier"], row["tags"]) for row in finals] == [("essential", ["final_answer"])] * 3
    assert mill.rows("rubrics", origin="reference")


def test_a_fact_stands_only_where_its_quotation_is_in_a_passage(mill):
    facts = [{"text": "Says to keep honey sealed.", "quote": "in a SEALED jar", "vital": True}]
    mill.build(None, SimulatedModel(replies={"Rubric": {"facts": facts}}), **mill.example("passages"))
    (kept,) = mill.rows("rubrics", origin="passage")
    assert "honey" in mill.rows("routed_prompts", id=kept["id"])[0]["passages"][0].lower()
    assert (kept["tier"], json.loads(kept["evidence"])["quote"]) == ("essential", "in a SEALED jar")
    assert [row["reason"] for row in mill.rows("dropped_criteria", origin="passage")] == ["unsupported"] * 2


def reasoning_model(leap_earns):
    step = "Works out the intermediate quantity."

    class Reasoner(SimulatedModel):
        def _worth(self, prompt, response, chance):
            return 0.9 if "####" in response or (leap_earns and "Let us take" in response) else 0.05

    shows = {step: lambda text: "####" in text or (leap_earns and "Let us take" in text)}
    pitfall = criterion("Takes an invalid step.", "pitfall")
    return Reasoner(
        replies={"Rubric": {"steps": [step]}},
        criteria=[pitfall],
        rules=shows | {pitfall["text"]: lambda text: False},
    )


def test_a_leap_to_the_right_answer_scores_below_a_derivation(mill):
    mill.build(None, reasoning_model(leap_earns=False), **mill.example("process"))
    assert len(mill.rows("rubrics", origin="process")) == 3
    assert {row["verdict"] for row in mill.rows("verdicts", response="leap")} >= {"not_met"}
    assert any("\\boxed{15}" in text and "Let us take" in text for text in mill.asked("Grading"))


def test_the_answer_format_is_no_rule_and_a_reference_need_not_obey_code_checks(mill):
    check = "check: 'keywords:existence', arguments: {keywords: [boxed]}"
    rules = f"always: [{{text: Boxes it., kind: hard_rule, {check}}}]"
    keys = mill.example("process")
    (mill.folder / "rules.yaml").write_text(rules)
    keys["rubrics"] = keys.get("rubrics", {}) | {"house_rules": "rules.yaml"}
    mill.build(None, reasoning_model(leap_earns=False), **keys)
    assert len(mill.rows("rubrics", origin="process")) == 3
    assert not any("boxed" in fenced("user", request)[0] for request in mill.asked("Rubric"))


def test_steps_that_a_leap_earns_fail_the_rubric(mill):
    with pytest.raises(RunError, match="3 as rubric_gameable"):
        mill.build(None, reasoning_model(leap_earns=True), **mill.example("process"))
    assert all("no derivation scored" in detail for detail in mill.last.ledger()["detail"])


def test_house_rules_steer_by_domain_and_are_always_attached(mill):
    keys = mill.example("house-rules")
    keys["rubrics"] |= {"on_fail": "mark"}
    mill.build(None, **keys)
    for request in mill.asked("Rubric"):
        (principles,) = fenced("house_rules", request)
        cooking = any(word in fenced("user", request)[0] for word in ("egg", "chicken", "rice"))
        assert "The answer comes first" in principles
        assert ("temperatures" in principles) == cooking
    attached = mill.rows("rubrics", origin="house_rule")
    assert len(attached) == 6 * 2 + 3
    assert {row["weight"] for row in attached if row["check"]} == {0.7}

    rules = mill.folder / "rules.yaml"
    rules.write_text(rules.read_text().replace("repairs:", "repair:"))
    mill.build(None, **keys)
    assert len(mill.rows("rubrics", origin="house_rule")) == 6 * 2
    assert "domain `repair`" in mill.last.context.store.index("draft_rubrics").warnings[0]


def test_a_source_has_its_own_inputs_in_place_of_the_recipes(mill):
    write_rows(mill.folder / "other.jsonl", [{"prompt": "How do I learn to knit?"}])
    sources = ["prompts.jsonl", {"path": "other.jsonl", "rubrics": {"guidance": "For knitters."}}]
    rubrics = {"guidance": "For anyone."}
    mill.build([{"prompt": "How do I sleep?"}], until="draft_rubrics", sources=sources, rubrics=rubrics)
    shown = {fenced("user", text)[0]: fenced("guidance", text) for text in mill.asked("Rubric")}
    assert shown == {"How do I sleep?": ["For anyone."], "How do I learn to knit?": ["For knitters."]}


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("house_rules", None, "Cannot read"),
        ("house_rules", "version: 2\nprinciples: [a]", "version 2"),
        ("house_rules", "principle: [a]", "Did you mean `principles`"),
        ("house_rules", "principles:", "holds no rule"),
        ("house_rules", "always: [{text: Avoids jargon., kind: pitfall}]", "word it as the fault"),
        ("house_rules", "always: [{text: Short., check: no_such}]", "no check `no_such`"),
        ("examples", '{"prompt": "Hello there"}', "has no rubric"),
        ("edits", None, "no file"),
        ("edits", '{"id": "abc"}', "no column"),
    ],
)
def test_a_bad_file_fails_before_any_call(mill, key, text, message):
    name = "file.yaml" if key == "house_rules" else "file.jsonl"
    if text:
        (mill.folder / name).write_text(text)
    with pytest.raises(InputError, match=f"(?s)rubrics.{key}.*{message}"):
        mill.build([{"prompt": "How do I sleep?"}], rubrics={key: name})
    assert not mill.server.requests


def test_the_writer_is_shown_the_nearest_examples_first(mill):
    mill.build(None, until="draft_rubrics", **mill.example("own-rubrics"))
    shown = {fenced("user", text)[0][:6]: fenced("own_rubrics", text)[0] for text in mill.asked("Rubric")}
    assert shown["Plan a"].startswith("> Plan a month of swimming")
    assert shown["Explai"].startswith("> Explain gravity")
    assert "without explaining it. [-3]" in shown["Explai"]
    assert all(text.count("> ") == 3 for text in shown.values())


def test_an_embedder_decides_what_is_near(mill):
    class ByTopic:
        def encode(self, texts):
            return np.array([[1, 0] if "bakery" in t or "landlord" in t else [0, 1] for t in texts], float)

    build = mill.build(None, until="raw_prompts", **mill.example("own-rubrics"))
    own = OwnRubrics("examples.jsonl", build.recipe, ByTopic())
    prompt = own.examples[0]
    prompt = prompt.model_copy(
        update={"messages": [prompt.messages[0].model_copy(update={"content": "landlord"})]}
    )
    assert asyncio.run(own.nearest(prompt)).startswith("> Suggest a name for my bakery")


def test_examples_from_a_listed_benchmark_are_refused(mill):
    keys = mill.example("own-rubrics")
    write_rows(mill.folder / "eval.jsonl", [{"prompt": "Suggest a name for my bakery."}])

    def requests_made_before_the_refusal():
        mill.server.requests.clear()
        with pytest.raises(InputError, match=r"1 of 4 come from a listed benchmark.*record 3, from `ours`"):
            mill.build(None, **keys, benchmarks=[{"name": "ours", "path": "eval.jsonl"}])
        return len(mill.server.requests)

    assert requests_made_before_the_refusal() == 0
    mill.build(None, until="draft_rubrics", **keys)
    assert requests_made_before_the_refusal() == 0


@pytest.mark.parametrize(
    ("row", "settings", "shown"),
    [
        ({"reference": "Zebras know best."}, {}, "reference"),
        ({"passages": ["Zebras know best."]}, {}, "passages"),
        ({}, {}, "teacher"),
        ({"reference": "Zebras know best."}, {"reference": False}, "teacher"),
    ],
)
def test_by_default_the_writer_gets_the_rows_knowledge_or_else_the_teachers(mill, row, settings, shown):
    model = SimulatedModel(replies={"Rubric": {"background": "Zebras are striped."}})
    sources, teacher = [{"path": "prompts.jsonl", "rubrics": settings}], {"teacher": {"model": "teacher"}}
    mill.build([{"prompt": "How do I learn chess?", **row}], model, sources=sources, models=teacher)
    (request,) = mill.asked("Rubric")
    assert [label for label in ("reference", "passages", "teacher") if fenced(label, request)] == [shown]
    (background,) = [each for each in mill.rows("draft_rubrics") if each["origin"] == "background"]
    assert (background["kind"], background["text"].endswith(": Zebras are striped.")) == ("pitfall", True)
    if shown != "passages":
        assert mill.rows("rubric_responses", origin=shown)[0]["use"] == "write"
    assert not any("Zebras know" in fenced("criteria", each)[0] for each in mill.asked("Grading"))


@pytest.mark.parametrize(("answer", "warns"), [({"answer": "12"}, False), ({}, True)])
def test_a_small_writer_is_named_only_for_a_reference_that_it_would_see(mill, answer, warns):
    row = {"prompt": "How many eggs make a dozen?", "reference": "A dozen is 12. The answer is 12.", **answer}
    model = SimulatedModel(criteria=[criterion("A good response gives the number of eggs.")])
    mill.build([row], model, until="draft_rubrics", rubrics={"small_models": ["writer"]})
    warnings = mill.last.context.store.index("draft_rubrics").warnings
    assert any("too small" in warning for warning in warnings) == warns
