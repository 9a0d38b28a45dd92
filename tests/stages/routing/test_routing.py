import json
import re

import pytest

from rubricmill.verifiers import answers
from testbed.builds import build_of, served_by
from testbed.model_server import ModelServer

TASKS = {
    "number": {"prompt": "Ann has 3 plums and buys 4 more. How many has she?", "answer": "7"},
    "expression": {"prompt": "Expand the square of x plus one.", "answer": "x^2+2x+1"},
    "choice": {"prompt": "Which enzyme copies DNA?", "choices": ["Lipase", "Polymerase"], "answer": "B"},
    "text": {"prompt": "Which empire built Machu Picchu?", "answer": "the Inca"},
    "own format": {"prompt": "Add 20 and 22. Put the result in \\boxed{}.", "answer": "42"},
    "yes": {"prompt": "Is a whale a mammal?", "answer": "Yes"},
    "in prompt": {"prompt": "Is Oslo or Rome further north?", "answer": "Oslo"},
    "tests": {"prompt": "Give me f that doubles.", "test_list": ["assert f(2) == 4"]},
    "checks": {
        "prompt": "Describe rain. No commas.",
        "instruction_id_list": ["punctuation:no_comma"],
        "kwargs": [{}],
    },
    "open": {"prompt": "Write a poem about a lighthouse."},
    "proof": {"prompt": "Prove that there are infinitely many prime numbers.", "answer": "proof"},
    "long": {
        "prompt": "Why does a patient with a fever shiver?",
        "answer": "The body raises its set point, so it feels cold and makes heat with its muscles.",
    },
    "unknown": {"prompt": "What should I do on Sunday?"},
    "given": {"prompt": "Name a good opening move.", "domain": "chess"},
}


def routed(folder, tasks, answer=None, **keys):
    with ModelServer(answer) as server:
        build = build_of(folder, list(tasks.values()), models=served_by(server), **keys)
        build.run(until="routed_prompts")
    rows = build.context.table("routed_prompts").scan().collect().to_dicts()
    for row in rows:
        compared = [json.loads(entry["arguments"]) for entry in row["verifiers"] if entry["name"] == "answer"]
        row |= (
            {"answer_kind": None}
            if not compared
            else {"answer_kind": compared[0]["kind"], "choices": compared[0]["choices"]}
        )
    return {list(tasks)[row["source_row"]]: row for row in rows}, build, server.requests


@pytest.fixture(scope="module")
def by_rules(tmp_path_factory):
    rows, _, requests = routed(tmp_path_factory.mktemp("routing"), TASKS)
    assert not requests
    return rows


@pytest.mark.parametrize(
    ("task", "kind", "answer_kind", "domain", "flags"),
    [
        ("number", "verifiable", "number", "math", []),
        ("expression", "verifiable", "expression", "math", []),
        ("choice", "verifiable", "choice", "science", ["guessable"]),
        ("text", "verifiable", "text", "humanities", []),
        ("yes", "verifiable", "text", "general", ["guessable"]),
        ("in prompt", "verifiable", "text", "general", ["answer_in_prompt"]),
        ("tests", "verifiable", None, "code", []),
        ("checks", "verifiable", None, "instructions", []),
        ("open", "open_ended", None, "writing", []),
        ("proof", "open_ended", None, "math", []),
        ("long", "open_ended", None, "medicine", []),
        ("unknown", "open_ended", None, "general", []),
        ("given", "open_ended", None, "chess", []),
    ],
)
def test_rules_route_without_a_call(by_rules, task, kind, answer_kind, domain, flags):
    row = by_rules[task]
    assert (row["kind"], row["answer_kind"], row["domain"], row["flags"]) == (
        kind,
        answer_kind,
        domain,
        flags,
    )


def test_the_format_is_added_only_where_one_is_needed_and_missing(by_rules):
    added = {task for task, row in by_rules.items() if row["rendered"] != row["messages"]}
    assert added == {"number", "expression", "choice", "text", "yes", "in prompt", "tests"}
    assert by_rules["text"]["rendered"][-1]["content"].endswith("followed by your final answer alone.")


def test_a_long_answer_serves_as_the_reference_and_a_placeholder_does_not(by_rules):
    assert by_rules["long"]["reference"] == TASKS["long"]["answer"]
    assert by_rules["proof"]["reference"] is None


def test_a_system_prompt_changes_what_is_rendered_and_not_the_id(tmp_path, by_rules):
    sources = [{"path": "prompts.jsonl", "system": "Be brief."}]
    rows, _, _ = routed(tmp_path, {"open": TASKS["open"]}, sources=sources)
    assert rows["open"]["id"] == by_rules["open"]["id"]
    assert rows["open"]["rendered"] == [{"role": "system", "content": "Be brief."}, *rows["open"]["messages"]]


@pytest.mark.parametrize(
    ("review", "calls", "title", "domain"),
    [
        ("never", 0, "open_ended", "general"),
        (None, 2, "verifiable", "general"),
        ("all", 3, "verifiable", "law"),
    ],
)
def test_the_writer_is_asked_only_what_rules_cannot_tell(tmp_path, review, calls, title, domain):
    tasks = {
        "title": {"prompt": "Which book has Bilbo's name last?", "answer": "The Return of the King"},
        "sentence": {"prompt": "Why is ice slippery?", "answer": "A thin film of water forms on it"},
        **{name: TASKS[name] for name in ("unknown", "number", "open")},
    }

    def writer(body):
        return {"domain": "law", "exact": "Bilbo" in json.dumps(body)}

    rows, _, requests = routed(tmp_path, tasks, writer, routing={"review": review})
    assert len(requests) == calls
    assert (rows["title"]["kind"], rows["sentence"]["kind"]) == (title, "open_ended")
    assert rows["unknown"]["domain"] == domain


def test_only_a_consistent_teacher_disputes_an_answer_and_flags_can_drop(tmp_path):
    replies = {"agreed": ["7"], "disputed": ["9", "9.0", "9"], "wavering": ["9", "8"], "late": ["9", "7"]}
    replies = {name: [f"\\boxed{{{value}}}" for value in values] for name, values in replies.items()}
    replies["refused"] = ["I cannot help with 5 of these."]
    tasks = {name: {"prompt": f"{name} {name[::-1]}: count them.", "answer": "7"} for name in replies}
    tasks["yes"], replies["Is"] = TASKS["yes"], ["Answer: yes"]

    def teacher(body):
        return replies[re.match(r"\w+", body["messages"][-1]["content"])[0]].pop(0)

    settings = {"check_answers": 3, "drop": ["answer_disputed", "guessable"]}
    rows, build, _ = routed(tmp_path, tasks, teacher, routing=settings)
    assert set(rows) == {"agreed", "wavering", "late", "refused"}
    assert not any(replies.values())
    left = build.ledger().filter(status="dropped").sort("source_row")
    assert left["reason"].to_list() == ["answer_disputed", "guessable"]
    assert "`9` in 3 solutions" in left["detail"][0]


def test_a_flag_drops_without_a_model(tmp_path):
    rows, build, _ = routed(tmp_path, TASKS, routing={"drop": ["guessable"]})
    assert set(TASKS) - set(rows) == {"choice", "yes"}
    assert build.ledger().filter(status="dropped")["reason"].to_list() == ["guessable"] * 2


def test_an_answer_is_compared_only_in_a_way_that_a_right_response_can_pass(tmp_path):
    tasks = {
        "by text": {"prompt": "Capital of France?\nA) Rome\nB) Paris\nC) Oslo", "answer": "Paris"},
        "by both": {"prompt": "Longest river?\nA. Po\nB. Nile\nC. Elbe", "answer": "B. Nile"},
        "parts": {"prompt": "Ann has 3 plums.\n(a) Double them.\n(b) Add one.", "answer": "7"},
        "sentence": {"prompt": "Why does it rise?", "answer": r"It grows because $\frac{1}{x}$ falls"},
        "solution": {**TASKS["tests"], "answer": "f = lambda x: x*2"},
        "missing": {"prompt": "Name the colour of the door.", "answer": "N/A"},
    }
    rows, _, _ = routed(tmp_path, tasks)
    kinds = {name: row["answer_kind"] for name, row in rows.items()}
    assert kinds == dict.fromkeys(tasks) | {"by text": "choice", "by both": "choice", "parts": "number"}
    for row in (rows["by text"], rows["by both"]):
        compared = {"answer": row["answer"], "kind": "choice", "choices": row["choices"]}
        assert [answers.matches(rf"\boxed{{{letter}}}", **compared) for letter in "AB"] == [False, True]


def test_tests_that_import_what_the_sandbox_lacks_are_dropped_until_the_recipe_adds_it(tmp_path):
    def task(number, opening):
        return {"prompt": f"Write f, which adds {number}.", "test": f"{opening}\nassert f(0) == {number}"}

    tasks = {
        "lacking": task(1, "import os.path, yaml"),
        "provided": task(2, "from solution import f\nfrom numpy.linalg import norm"),
        "optional": task(3, "try:\n    import yaml\nexcept ImportError:\n    pass"),
    }
    rows, build, _ = routed(tmp_path, tasks)
    assert set(rows) == {"provided", "optional"}
    assert build.ledger().row(0, named=True)["reason"] == "untestable"
    assert "import yaml, which" in build.context.store.built("routed_prompts").warnings[0]
    rows, _, _ = routed(tmp_path, tasks, reward={"sandbox": {"packages": ["numpy", "yaml"]}})
    assert set(rows) == set(tasks)
