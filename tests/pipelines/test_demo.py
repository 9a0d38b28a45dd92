"""`rubricmill demo`. But for the last test, the simulated model stands in for the embedded one."""

import json
import re
import shlex

import pytest
import yaml

from rubricmill import Pipeline
from rubricmill.workbench.demo import edited_files, prepare
from testbed.model_server import ModelServer
from testbed.simulated_model import FACETS, SimulatedModel, criterion

KEY = "sk-not-a-real-key-0123456789"
ECHO = "A good response is one that starts with 'A good response'."
NOTES = ['{"room": 14, "urgent": false, "name": null}', '{"room": 12, "urgent": true, "name": null}']


class Policy:
    """Solves the plain sums, every other try at Lena's pears and at a chain, and nothing else."""

    def __init__(self):
        self.tries = {}
        self.simulated = SimulatedModel()

    def __call__(self, body):
        asked = body["messages"][-1]["content"]
        turn = self.tries[asked] = self.tries.get(asked, 0) + 1
        if "JSON" in asked:
            return NOTES[turn % 2]
        if len(body["messages"]) == 1:
            return self.simulated(body)
        if terms := re.match(r"What is (\d) \+ (\d)\?", asked):
            return f"The answer is {int(terms[1]) + int(terms[2])}."
        if terms := re.match(r"Step 1: What is 1 \+ 4\?\nStep 2: What is \(.*step 1\) \+ (\d)", asked):
            return f"The answer is {(10 + int(terms[1])) * (turn % 2)}."
        return f"The answer is {7 * (turn % 2) if 'Lena' in asked else 0}."


@pytest.fixture
def policy():
    with ModelServer(Policy()) as running:
        yield running


@pytest.fixture
def folder(tmp_path, policy):
    """The demo's folder, as a user would leave it who had put in a policy of their own."""
    prepare(folder := tmp_path / "the demo", None, None, None)
    for name in ("recipe.yaml", "server.yaml"):
        own = f'base_url: "{policy.url}", model: my-policy'
        text = re.sub(r"local: [\w/-]+", own, (folder / name).read_text("utf-8"))
        # Beside a policy on a server, the embedded model no longer stands in for the other roles.
        text = text.replace("models:\n  policy", f"models:\n  default: {{{own}}}\n  policy")
        text = text.replace("\nrubrics:\n", "\nrubrics:\n  small_models: [writer, judge]\n")
        (folder / name).write_text(text + "decontaminate: {semantic: false}  # mine\n", "utf-8")
    return folder


def scenes_in(ran):
    assert ran.status == 0, ran.err
    _, *scenes = re.split(r"^\d\. ", ran.out.partition("\nNext:")[0], flags=re.M)
    return [" ".join(scene.split()) for scene in scenes]


def rewards_in(scene):
    return [float(each) for each in re.search(r"(\S+) (\S+) Reward", scene).groups()]


def require_scenes_of_code(scenes):
    assert "beekeeper's 14 hives" in scenes[0] and "A beekeeper has 14 hives" in scenes[0]
    assert "A jacket costs" in scenes[1] and "the probe `reference` fails" in scenes[1]
    assert "model-written" in scenes[4] and "Tests passed" in scenes[4]
    good, lazy = rewards_in(scenes[4])
    assert good == 1 and lazy <= 0.25


def test_five_scenes_come_from_the_build_and_again_for_nothing(folder, policy, rubricmill):
    ran = rubricmill("demo", folder)
    require_scenes_of_code(scenes := scenes_in(ran))
    assert len(scenes) == 5 and "Not in this run" not in ran.out
    assert "6 of 6 dropped, too easy What is 1 + 4?" in scenes[2]
    assert "3 of 6 kept Lena" in scenes[2] and "0 of 6 dropped, too hard" in scenes[2]
    assert "Parent What is 1 + 4? Solved 6 of 6" in scenes[3] and scenes[3].endswith("Solved 3 of 6")
    assert "used as they are: recipe.yaml\n" in ran.out

    calls = len(policy.requests)
    assert scenes_in(rubricmill("demo", folder)) == scenes
    assert len(policy.requests) == calls
    explain = shlex.split(ran.out.partition("Next:\n")[2].splitlines()[0], comments=True)
    assert "room 14" in rubricmill(*explain[1:]).out


def test_a_scene_that_does_not_come_about_is_said_not_to(folder, rubricmill):
    lines = (folder / "prompts.jsonl").read_text("utf-8").splitlines()
    (folder / "prompts.jsonl").write_text(next(line for line in lines if "Lena" in line), "utf-8")
    (folder / "responses.jsonl").write_text("{broken", "utf-8")
    keys = yaml.safe_load((folder / "recipe.yaml").read_text("utf-8"))
    (folder / "recipe.yaml").write_text(yaml.safe_dump(keys | {"benchmarks": [], "grow": {}}), "utf-8")
    scenes = scenes_in(rubricmill("demo", folder))
    assert ["Not in this run" in scene for scene in scenes] == [True, True, False, True, True]
    assert "none of these prompts was dropped, too easy" in scenes[2]
    assert "responses.jsonl, line 1" in scenes[4]


def test_a_users_responses_stay_text_and_a_wrong_ranking_is_not_hidden(folder, rubricmill):
    prompt = json.loads((folder / "responses.jsonl").read_text("utf-8").splitlines()[0])["prompt"]
    given = {"good": "[/bold] \x1b[2J", "lazy": NOTES[0], "[red]mine": NOTES[1]}
    lines = [
        json.dumps({"prompt": prompt, "label": label, "response": text}) for label, text in given.items()
    ]
    (folder / "responses.jsonl").write_text("\n".join(lines), "utf-8")
    scene = scenes_in(rubricmill("demo", folder))[4]
    assert r"good [/bold] \x1b[2J" in scene and "good lazy [red]mine By" in scene
    assert "0.00 1.00 0.25 Reward The reward got this wrong" in scene


def test_with_a_server_a_rubric_is_written_tested_and_used(folder, policy, rubricmill, monkeypatch):
    monkeypatch.setenv("DEMO_KEY", KEY)
    model = SimulatedModel(criteria=[*map(criterion, [ECHO, *FACETS])])
    with ModelServer(model, key=KEY) as server:
        flags = ("--base-url", server.url, "--model", "large", "--api-key-env", "DEMO_KEY")
        ran = rubricmill("demo", folder, *flags)
        scenes, calls = scenes_in(ran), len(server.requests) + len(policy.requests)
        assert scenes_in(rubricmill("demo", folder, *flags)) == scenes
        assert len(server.requests) + len(policy.requests) == calls
    assert "code" in scenes[4] and "judge Really does the task" in scenes[4]
    assert "had large write it" in scenes[5] and "Tests passed" in scenes[5]
    assert f"judge {next(iter(FACETS))}" in scenes[5] and "1 echoes_instructions" in scenes[5]
    good, lazy = rewards_in(scenes[5])
    assert good > lazy and "good response is one" not in ran.out
    assert not [path for path in folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert len(scenes_in(rubricmill("demo", folder))) == 5


def test_the_budget_stops_a_demo_with_a_server(folder, server, policy, rubricmill):
    recipe = folder / "server.yaml"
    recipe.write_text(re.sub(r"calls: \d+", "calls: 90", recipe.read_text("utf-8")), "utf-8")
    ran = rubricmill("demo", folder, "--base-url", server.url, "--model", "large")
    assert ran.status == 3 and "the budget is spent" in ran.out
    assert len(server.requests) + len(policy.requests) <= 90


def test_a_file_that_is_already_there_is_kept_and_named(tmp_path):
    (tmp_path / "prompts.jsonl").write_text("mine", "utf-8")
    prepare(tmp_path, None, None, None)
    assert edited_files(tmp_path) == ["prompts.jsonl"]


def test_other_flags_change_the_server_and_keep_the_users_edits(folder):
    recipe = prepare(folder, "https://one.example/v1", "first", "ONE_KEY")
    edited = recipe.read_text("utf-8").replace('"first"\n', '"first"  # né\n    concurrency: 2\n')
    recipe.write_text(edited.replace('"https://one.example/v1"', ""), "utf-8")
    text = prepare(folder, "https://two.example/v1", "a: b", None).read_text("utf-8")
    default = {"base_url": "https://two.example/v1", "model": "a: b", "concurrency": 2, "api_key_env": None}
    assert yaml.safe_load(text)["models"]["default"] == default
    assert "# né" in text and "# mine" in text


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--model", "large"], "both --base-url and --model"),
        (["--base-url", "http://localhost:8000/v1"], "both --base-url and --model"),
        (["--api-key-env", "MY_KEY"], "both --base-url and --model"),
        (["--base-url", "localhost", "--model", "large"], "must look like"),
        (["--base-url", "http://localhost:8000/v1", "--model", "large", "--api-key-env", KEY], "not the key"),
    ],
)
def test_flags_that_cannot_be_used_write_nothing(tmp_path, rubricmill, flags, said):
    ran = rubricmill("demo", tmp_path / "demo", *flags)
    assert ran.status == 2 and said in ran.err and KEY not in ran.err
    assert not (tmp_path / "demo").exists()


def test_a_server_that_is_down_is_named_before_any_rollout(folder, policy, rubricmill):
    with ModelServer(SimulatedModel()) as stopped:
        url = stopped.url
    ran = rubricmill("demo", folder, "--base-url", url, "--model", "large")
    assert ran.status == 2 and "Start the server" in ran.err
    assert not policy.requests


@pytest.mark.integration
def test_the_demo_runs_on_the_embedded_model(tmp_path, rubricmill):
    scenes = scenes_in(rubricmill("demo", tmp_path))
    require_scenes_of_code(scenes)
    assert "dropped, too easy" in scenes[2] and "dropped, too hard" in scenes[2]
    pipeline = Pipeline(tmp_path / "recipe.yaml")
    assert pipeline.table("grown_prompts").height
    assert pipeline.table("rubric_results")["failed"].list.len().sum() == 0
    again = rubricmill("demo", tmp_path)
    assert scenes_in(again) == scenes and "Spent:   no model calls" in again.out
